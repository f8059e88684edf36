/** Admission control: a queued run starts, waits or is denied. Only the files of this machine decide. */
import type { ReadyRun } from "../mail/commands/agents/await_supervisor_work.ts";
import { type AgentPause, formatPause, getPauseEffect } from "../mail/model/agent_pause.ts";
import { getDenialReason } from "../mail/model/agent_policy.ts";
import { hashSha256 } from "../util/hash.ts";
import { arePathsNested, isPathWithin } from "../util/paths.ts";
import { type AgentDefinition, type AgentLimits, createAgentDeclaration, getAgentClient } from "./definitions.ts";
import type { LoggedRun } from "./run_log.ts";
import { hasFreeSlot } from "./run_slots.ts";
import { findSenderDirectory, getWriteDenialReason, resolveRealDirectory } from "./working_directory.ts";

import { findRepository } from "../util/git_repository.ts";
import { findWorktreeKey } from "./editing/worktree_paths.ts";

export interface RunCandidate {
  readonly readyRun: ReadyRun;
  readonly address: string;
  readonly definition: AgentDefinition;
}

export interface MachinePaths {
  readonly home: string;
  /** Paths that no run may read or write: the definitions, the tokens and the mailbox. */
  readonly hiddenPaths: readonly string[];
  /** The installation directory of mcpmessage, which no run may write to. */
  readonly programDirectory: string;
}

export interface RunAdmission {
  readonly run: LoggedRun;
  /** The latest run of the same conversation. */
  readonly previousRun?: LoggedRun;
}

/** The state of the machine that admission depends on. */
export interface AdmissionState {
  readonly limits: AgentLimits;
  /** The run log. */
  readonly runs: readonly LoggedRun[];
  /** The active pause of the candidate's agent. */
  readonly pause?: AgentPause;
  readonly waitingRunIds: readonly string[];
  readonly now: number;
}

export interface RunDenial {
  /** Completes "… because". */
  readonly denialReason: string;
  /** Set if the agent's account is at a usage limit, so that the run counts as failed and another agent could do it. */
  readonly isAtUsageLimit?: boolean;
}

/** Undefined means that the run stays queued. */
export type AdmissionDecision = RunAdmission | RunDenial | undefined;

export function checkAdmission(
  { readyRun: queuedRun, address, definition }: RunCandidate,
  { limits, runs, pause, waitingRunIds, now }: AdmissionState,
  machine: MachinePaths,
): AdmissionDecision {
  const readyRun = redirectFromWorktree(queuedRun, definition, runs, machine);
  const { agent, message, thread, threadAt, origin, trigger, parentId } = readyRun;
  // `key` includes the token, so that a token never resumes a conversation that contains other senders' messages.
  const key = hashSha256(JSON.stringify([agent, definition.client, thread, threadAt, origin.token])).slice(0, 24);
  const earlierRuns = runs.filter((run) => run.key === key && canResumeInDirectory(definition, readyRun, run, machine));
  const previousRun = earlierRuns.findLast(({ conversation }) => conversation);
  if (
    earlierRuns.length === 0 && readyRun.workspace.isLocal && readyRun.workspace.cwd &&
    !resolveRealDirectory(readyRun.workspace.cwd)
  ) {
    return { denialReason: "the directory that it was asked from is gone. Send it again from the right one" };
  }
  const directory = (previousRun ?? earlierRuns.at(-1))?.directory ??
    findSenderDirectory(definition, readyRun, machine.home) ??
    resolveRealDirectory(definition.directory);
  if (!directory) {
    return { denialReason: `its directory ${definition.directory} is gone. Its owner has to add it again` };
  }
  const isIsolated = definition.edits && findRepository(directory, machine.home) !== undefined;
  const editsInPlace = definition.edits && !isIsolated;
  const denialReason = getDenialReason(createAgentDeclaration(definition, limits), origin) ??
    getDirectoryDenialReason(directory, definition, readyRun, machine) ??
    (editsInPlace ? getInPlaceDenialReason(definition) : undefined);
  if (denialReason) return { denialReason };
  const pauseEffect = getPauseEffect(pause, trigger, origin.depth);
  if (pause && pauseEffect === "fails") {
    return { denialReason: `it is ${formatPause(pause, now)}`, isAtUsageLimit: pause.cause === "usage_limit" };
  }
  if (pauseEffect) return undefined;

  const activeRuns = runs.filter(({ outcome }) => !outcome);
  if (activeRuns.some((run) => run.key === key)) return undefined;
  // This wait cannot deadlock, because no editing run waits for this run: see `isBlockedBySender`.
  if (editsInPlace && activeRuns.some((run) => run.edits && arePathsNested(run.directory, directory))) {
    return undefined;
  }
  const slotRequest = { address, maxParallel: definition.maxParallel, parentId, waitingRunIds };
  if (!hasFreeSlot(activeRuns, slotRequest, limits)) return undefined;
  const run = {
    id: crypto.randomUUID(),
    agent: address,
    client: definition.client,
    message,
    key,
    directory,
    edits: editsInPlace,
    isIsolated: isIsolated || undefined,
    parentId,
    startedAt: now,
  };
  return { run, previousRun };
}

/**
 * Replaces a sender's directory that is in another run's worktree with that run's own directory, unless the agent only
 * reads and the worktree still exists. Changes that were merged into a worktree would be deleted with it.
 */
function redirectFromWorktree(
  readyRun: ReadyRun,
  { edits }: AgentDefinition,
  runs: readonly LoggedRun[],
  { home }: MachinePaths,
): ReadyRun {
  const { workspace, origin } = readyRun;
  const key = workspace.cwd && findWorktreeKey(home, workspace.cwd);
  const owner = runs.findLast((run) => run.key === key);
  if (!owner || !(edits || owner.outcome)) return readyRun;
  const workingDirectory = origin.workingDirectory === workspace.cwd ? owner.directory : origin.workingDirectory;
  return { ...readyRun, workspace: { ...workspace, cwd: owner.directory }, origin: { ...origin, workingDirectory } };
}

function getInPlaceDenialReason({ check, reviewer, applies }: AgentDefinition): string | undefined {
  const option = check !== undefined ? "--check" : reviewer !== undefined ? "--reviewer" : !applies && "--no-apply";
  return option ? `it was added with ${option}, which needs a git repository. Run "git init" there` : undefined;
}

/** Returns false if the logged run's directory was deleted, or the agent has since been defined for another one. */
function canResumeInDirectory(
  definition: AgentDefinition,
  { origin }: ReadyRun,
  { directory }: LoggedRun,
  { home }: MachinePaths,
): boolean {
  const allowedDirectories = [
    resolveRealDirectory(definition.directory),
    findSenderDirectory(definition, { origin, workspace: { cwd: directory, isLocal: true } }, home),
  ];
  return allowedDirectories.includes(directory);
}

function getDirectoryDenialReason(
  directory: string,
  definition: AgentDefinition,
  { origin }: ReadyRun,
  machine: MachinePaths,
): string | undefined {
  if (
    origin.token !== undefined &&
    (getAgentClient(definition).runAdapter.readsAnywhere || definition.check !== undefined)
  ) {
    return "it can read beyond its directory, so no chat token may start it";
  }
  if (origin.workingDirectory !== undefined && !isPathWithin(directory, origin.workingDirectory)) {
    return "it works in another directory, and an agent gets nothing done beyond its own";
  }
  return definition.edits ? getWriteDenialReason(directory, listProtectedPaths(definition, machine)) : undefined;
}

export function listProtectedPaths(
  definition: Pick<AgentDefinition, "client" | "env">,
  { home, hiddenPaths, programDirectory }: MachinePaths,
): string[] {
  return [...hiddenPaths, programDirectory, getAgentClient(definition).getSettingsDirectory(home, definition.env)];
}
