/** Executes one turn of an agent's client, from its prompt to the text of its answer. */
import { MAX_CONFIGURABLE_WAIT_SECONDS, MAX_DATA_BYTES } from "../limits.ts";
import type { RunInput } from "../mail/commands/agents/start_run.ts";
import { REMOVED_BY_USER_TEXT, STOPPED_BY_USER_TEXT } from "../mail/commands/agents/stop_agents.ts";
import type { RunIdentity } from "../mail/model/call_context.ts";
import { formatByteSize } from "../util/format.ts";
import { toAppError } from "../util/app_error.ts";
import type { RunActivity } from "./activity/run_activity.ts";
import type { MachinePaths, RunAdmission, RunCandidate } from "./admission.ts";
import { findVersionProblem } from "./client_check.ts";
import { type FinalClientResult, runClientWithRestarts } from "./client_restarts.ts";
import type { ClientRunContext } from "./client_run.ts";
import { type AgentDefinition, getAgentClient } from "./definitions.ts";
import { formatDirectoryNote } from "./directory_note.ts";
import { formatRunFailure, formatTimeoutFailure, getFailureCause } from "./failure_messages.ts";
import type { LoggedRun } from "./run_log.ts";
import { OutageTracker } from "./outage_tracker.ts";
import { writeScratchFile } from "./state_files.ts";
import { findRunFault } from "./run_fault.ts";

import { createRunOptions } from "./run_options.ts";
import { createRunReport } from "./run_report.ts";
import { calculateRunUsage } from "./run_usage.ts";
import { redactSecrets, type SecretSource } from "./secrets.ts";

/** The failure text for each reason for which the supervisor aborts a run. */
export const STOP_REASON_MESSAGES = {
  cancelled: "Its sender has cancelled it.",
  stopped: STOPPED_BY_USER_TEXT,
  removed: REMOVED_BY_USER_TEXT,
  shutdown: "The process that runs the agents was told to stop. Send it again.",
} as const;

export type StopReason = keyof typeof STOP_REASON_MESSAGES;

/** The maximum attachment size, minus space reserved for a failure message. */
const MAX_ANSWER_BYTES = MAX_DATA_BYTES - 16_384;
/** Added to the maximum wait, so that the client's tool timeout does not expire before a long poll returns. */
const CALL_MARGIN_SECONDS = 60;

/** The configuration that the run's MCP server reads at startup. The model cannot modify it. */
export interface RunServerConfig {
  readonly identity: RunIdentity;
  readonly directory: string;
  readonly mailbox: TurnConfig["mailbox"];
  readonly secrets: SecretSource;
  /** Set for a reviewer, which sends no mail. */
  readonly isReview?: boolean;
}

export interface TurnConfig extends MachinePaths {
  /** The command line of the run's MCP server. The path of its `RunServerConfig` file is appended. */
  readonly toolsCommand: readonly string[];

  readonly mailbox: { readonly location: unknown; readonly env: Readonly<Record<string, string | undefined>> };
}

export interface RunAssignment extends RunCandidate, RunAdmission {
  readonly runInput: RunInput;
  readonly scratchDirectory: string;
  readonly conversationDirectory: string;
}

export interface TurnAssignment extends Omit<RunAssignment, "previousRun"> {
  /** The latest turn of the same conversation. */
  readonly previousRun?: Pick<LoggedRun, "conversation" | "totals">;
  readonly secrets: ClientRunContext["secrets"];
  readonly activity: RunActivity;
  /** Where the client works, if not in the run's directory. */
  readonly worktree?: { readonly directory: string; readonly checkoutRoot: string };
  readonly isReview?: boolean;
  buildPrompt(isResumed: boolean): Promise<string>;
}

export type TurnResult =
  & Required<Pick<LoggedRun, "outcome" | "usage">>
  & Pick<LoggedRun, "conversation" | "totals" | "failure" | "fault">
  & {
    readonly text: string;
    /** Names the run's directory if that is not the sender's. */
    readonly directoryNote?: string;
    readonly isTimedOut?: boolean;
  };

export function getSecretSource(
  { env, explicitVariables }: AgentDefinition,
  { mailbox }: TurnConfig,
): TurnAssignment["secrets"] {
  return { env: { ...mailbox.env, ...env }, explicitVariables };
}

export function createRunIdentity(
  { readyRun: { agent, thread, origin }, definition, run }: RunCandidate & Pick<RunAdmission, "run">,
  workingDirectory: string = run.directory,
): RunIdentity {
  const childOrigin = {
    depth: origin.depth + 1,
    token: origin.token,
    readOnly: !definition.edits,
    workingDirectory,
    isIsolated: run.isIsolated,
  };
  return { agent, thread, origin: childOrigin };
}

/**
 * Never throws. `stopSignal` aborts with a `StopReason`. The client may still be running when the promise resolves;
 * disposing `cleanup` waits for its exit.
 */
export async function executeTurn(
  assignment: TurnAssignment,
  config: TurnConfig,
  stopSignal: AbortSignal,
  cleanup: AsyncDisposableStack,
): Promise<TurnResult> {
  const { definition, readyRun, previousRun, secrets, activity } = assignment;
  const { title, runAdapter } = getAgentClient(definition);
  const startedAt = performance.now();

  const context: ClientRunContext = {
    adapter: runAdapter,
    outage: new OutageTracker(),
    signal: AbortSignal.any([stopSignal, AbortSignal.timeout(definition.timeoutSeconds * 1000)]),
    cleanup,
    secrets,
    activity,
  };
  let result: FinalClientResult = { ...createRunReport(), stderr: "", isResumed: true };
  let failure: string | undefined;
  try {
    result = await runAssignment(assignment, config, context);
    const error = result.error && { ...result.error, message: redactSecrets(result.error.message, context.secrets) };
    const options = { hidesClientOutput: readyRun.origin.token !== undefined, now: Date.now() };
    failure = formatRunFailure(definition, { ...result, error }, options);
  } catch (error) {
    failure = `${title} could not be started. ${toAppError(error).message}`;
  }
  if (failure && context.signal.aborted) {
    // An error that the client was still retrying explains a timeout better than the size of the task.
    if (stopSignal.aborted) failure = STOP_REASON_MESSAGES[stopSignal.reason as StopReason];
    else if (!result.error) failure = formatTimeoutFailure(definition);
  } else if (["unknown", "unsupported_version"].includes(getFailureCause(result) ?? "")) {
    const programContext = { home: config.home, signal: context.signal };
    failure = await findVersionProblem(definition, programContext).catch(() => undefined) ?? failure;
  }

  const fullAnswer = redactSecrets(result.text, context.secrets);
  const answer = truncateToBytes(fullAnswer, MAX_ANSWER_BYTES);
  if (answer.length < fullAnswer.length) {
    failure ??= `${title} wrote more than ${formatByteSize(MAX_ANSWER_BYTES)}. Ask for a shorter answer.`;
  }
  failure &&= redactSecrets(failure, context.secrets);
  return {
    outcome: !failure ? "done" : stopSignal.reason === "cancelled" ? "cancelled" : "failed",
    text: !failure ? answer : answer.trim() ? `${failure}\n\nIts incomplete answer:\n\n${answer}` : failure,
    directoryNote: result.hasProgress ? formatDirectoryNote(assignment.run.directory, readyRun) : undefined,
    failure,
    isTimedOut: failure !== undefined && context.signal.aborted && !stopSignal.aborted,
    fault: failure && !stopSignal.aborted ? findRunFault(result, context.signal.aborted) : undefined,
    conversation: result.conversationId,
    ...calculateRunUsage(result, result.isResumed ? previousRun?.totals : undefined, performance.now() - startedAt),
  };
}

async function runAssignment(
  assignment: TurnAssignment,
  { home, hiddenPaths, toolsCommand: [command, ...args], mailbox }: TurnConfig,
  context: ClientRunContext,
): Promise<FinalClientResult> {
  const { definition, readyRun, scratchDirectory, previousRun, worktree, isReview } = assignment;
  const { directory } = worktree ?? assignment.run;
  const runFile = `${scratchDirectory}/run.json`;
  const identity = createRunIdentity(assignment, directory);
  const writeRunFile = () =>
    writeScratchFile(
      runFile,
      JSON.stringify({ identity, directory, mailbox, secrets: context.secrets, isReview } satisfies RunServerConfig),
    );
  const { DENO_DIR } = definition.env;
  const resume = previousRun?.conversation;
  const newConversationPrompt = await assignment.buildPrompt(false);
  const run = await createRunOptions(definition, {
    prompt: resume ? await assignment.buildPrompt(true) : newConversationPrompt,
    workingDirectory: directory,
    checkoutRoot: worktree?.checkoutRoot,
    isOwnerRun: readyRun.origin.token === undefined,
    home,
    hiddenPaths,
    resume,
    server: { command, args: [...args, runFile], env: DENO_DIR ? { DENO_DIR } : {} },
    waitSeconds: MAX_CONFIGURABLE_WAIT_SECONDS + CALL_MARGIN_SECONDS,
    scratchDirectory: `${scratchDirectory}/client`,
    conversationDirectory: assignment.conversationDirectory,
  }, context);
  return await runClientWithRestarts(run, newConversationPrompt, { ...context, beforeStart: writeRunFile });
}

function truncateToBytes(text: string, maxBytes: number): string {
  // UTF-8 needs at most three bytes for a UTF-16 code unit.
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(Math.min(maxBytes, text.length * 3))).read);
}
