/** Cleans up after editing runs whose supervisor was killed, and deletes expired changes. */
import { existsSync, readdirSync } from "node:fs";
import { writeFileAtomically } from "../../clients/settings/settings_file.ts";
import { MAX_DATA_BYTES } from "../../limits.ts";
import type { Run } from "../../mail/model/agent.ts";
import { NO_DISPATCH_ORIGIN } from "../../mail/model/agent_policy.ts";
import { operations } from "../../operations/operations.ts";
import { logInternalError } from "../../util/app_error.ts";
import { createPrivateDirectory } from "../../util/files.ts";
import type { ExecutionResult } from "../execution_result.ts";
import { type EditingConfig, getRecordDirectory } from "./editing_config.ts";
import type { LoggedRun } from "../run_log.ts";
import type { SecretSource } from "../secrets.ts";
import { readJsonFile } from "../state_files.ts";
import { applyChange, getApplyState, withMergeLock } from "../worktree/apply.ts";
import type { Change } from "../worktree/change.ts";
import { deleteChange, listChangeIds, loadChange, saveChange } from "../worktree/change_store.ts";
import { removeAbandonedWorktrees } from "../worktree/worktree.ts";
import { buildChangeReport } from "./change_report.ts";

/** How long applied and discarded changes can be reverted or applied. */
const CHANGE_RETENTION_MS = 30 * 24 * 60 * 60_000;

/** Exists from the start of an editing run until its reply is stored. */
export interface RecoveryRecord {
  readonly run: Pick<Run, "id" | "agent" | "thread" | "message">;
  /** The JSON of the mailbox's location. */
  readonly mailbox: string;
  readonly secrets: SecretSource;
  /** The run's result if its changes turn out to be applied. Written before the merge. */
  readonly appliedResult?: Pick<ExecutionResult, "text" | "directoryNote" | "usage" | "changes">;
}

export function saveRecoveryRecord(stateDirectory: string, record: RecoveryRecord): void {
  createPrivateDirectory(getRecordDirectory(stateDirectory));
  writeFileAtomically(`${getRecordDirectory(stateDirectory)}/${record.run.id}.json`, JSON.stringify(record), 0o600);
}

export function deleteRecoveryRecord(stateDirectory: string, runId: string): void {
  const file = `${getRecordDirectory(stateDirectory)}/${runId}.json`;
  if (existsSync(file)) Deno.removeSync(file);
}

/** Removes the worktrees of killed runs. Ends a run whose changes were applied, and reports the changes of any other. */
export async function recoverEditingRuns(config: EditingConfig, readRuns: () => readonly LoggedRun[]): Promise<void> {
  const { stateDirectory, env } = config;
  const mailbox = JSON.stringify(config.mailbox.location);
  await removeAbandonedWorktrees({
    stateDirectory,
    env,
    // A stored change predates a check, whose output files the worktree may hold.
    onChange(runId, change): void {
      if (runId && !loadChange(stateDirectory, runId)) saveChange(stateDirectory, runId, change);
    },
  });
  // Files are listed before the log is read, so that each belongs to a run that the log has.
  const directory = getRecordDirectory(stateDirectory);
  const [names, changeIds] = [readdirSync(directory), listChangeIds(stateDirectory)];
  const runs = new Map(readRuns().map((run) => [run.id, run]));
  for (const name of names.filter((name) => name.endsWith(".json"))) {
    const record = readJsonFile(`${directory}/${name}`) as RecoveryRecord | undefined;
    const run = record && runs.get(record.run.id);
    if (!record || (run && (!run.outcome || record.mailbox !== mailbox))) continue;
    try {
      if (record.mailbox === mailbox) await reportKilledRun(config, record);
      deleteRecoveryRecord(stateDirectory, record.run.id);
    } catch (error) {
      // The record stays for the next supervisor, and does not keep the other runs from being reported.
      logInternalError(error);
    }
  }
  for (const id of changeIds) if (isExpired(runs.get(id))) deleteChange(stateDirectory, id);
}

function isExpired(run: LoggedRun | undefined): boolean {
  return !run || (run.changes?.state !== "pending" && Date.now() - run.startedAt > CHANGE_RETENTION_MS);
}

async function reportKilledRun(config: EditingConfig, { run, secrets, appliedResult }: RecoveryRecord): Promise<void> {
  const { mailboxClient, stateDirectory } = config;
  const change = loadChange(stateDirectory, run.id);
  if (!change?.files.length) return;
  if (appliedResult?.changes && await keepAppliedChange(config, run, change)) {
    await mailboxClient.call(operations.endRun, {
      ...appliedResult,
      id: run.id,
      status: "done",
      origin: NO_DISPATCH_ORIGIN,
    });
    // This has an effect only if the mailbox has dropped the run.
    return await mailboxClient.call(operations.reportChanges, { ...run, changes: appliedResult.changes });
  }
  const changes = buildChangeReport({ ...run, change, state: "discarded" }, secrets, MAX_DATA_BYTES);
  await mailboxClient.call(operations.reportChanges, {
    ...run,
    changes: { ...changes, text: `This agent's run was killed. ${changes.text}` },
  });
}

/**
 * Returns whether the killed run `id` has applied `change`, and it stays applied. It is reverted if the sender has
 * since cancelled or reopened the request, which has then not been reported as done.
 */
async function keepAppliedChange(
  { mailboxClient, stateDirectory, env }: EditingConfig,
  { id, thread }: RecoveryRecord["run"],
  change: Change,
): Promise<boolean> {
  const { checkoutRoot } = change;
  if (await getApplyState({ stateDirectory, id, checkoutRoot, env }) !== "applied") return false;
  const query = { id, thread, checkout: { root: checkoutRoot, fingerprints: [] }, paths: [] };
  const { interruption, isReported } = await mailboxClient.call(operations.checkMerge, query);
  if (!interruption || isReported) return true;
  const revert = () => applyChange(change, { stateDirectory, id, env, reverse: true });
  return (await withMergeLock(stateDirectory, checkoutRoot, revert)).conflicts.length > 0;
}
