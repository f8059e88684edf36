/** The text of a `failed` reply: the cause, and the next step. */
import { stripVTControlCharacters } from "node:util";
import { formatResetTime } from "../mail/model/agent_pause.ts";
import { quoteString } from "../util/format.ts";
import type { ClientResult } from "./client_run.ts";
import { type AgentDefinition, getAgentClient } from "./definitions.ts";
import { classifyMessage, type ErrorCause, getErrorCause } from "./error_cause.ts";

const MAX_QUOTED_CHARS = 400;

export interface FailureFormatOptions {
  /** Omits the client's own error text, for a reader with a chat token. */
  readonly hidesClientOutput: boolean;
  /** Epoch milliseconds. */
  readonly now: number;
}

/** Returns undefined if the client completed its turn without an error. */
export function getFailureCause({ isCompleted, error, stderr }: ClientResult): ErrorCause | undefined {
  if (error) return getErrorCause(error);
  return isCompleted ? undefined : classifyMessage(removeStackTrace(stderr));
}

/** Returns undefined for a complete answer. `result` must be redacted already, since a cut could split a secret. */
export function formatRunFailure(
  definition: AgentDefinition,
  result: ClientResult,
  { hidesClientOutput, now }: FailureFormatOptions,
): string | undefined {
  const { title } = getAgentClient(definition);
  const { error, incompleteReason, stderr, text } = result;
  const cause = getFailureCause(result);
  if (!cause) {
    if (incompleteReason) {
      return `${title} did not finish its answer: ${incompleteReason}. Reply with a request to continue.`;
    }
    return text.trim() ? undefined : `${title} ended without an answer. Send the request again, and ask for a summary.`;
  }
  const [problem, defaultStep] = describeCause(cause, definition, result, now);
  const step = error?.type === "failed" && error.remediation || defaultStep;
  const lacksVariableStep = (cause === "authentication" || cause === "missing_variable") && !step.includes("--env");
  const clientText = hidesClientOutput ? "" : formatClientText(error?.message ?? stderr);
  return [
    `${title} ${problem}.`,
    step,
    lacksVariableStep &&
    `To pass a key or another variable, run "mcpmessage agent renew ${definition.name} --env NAME" where it is set.`,
    clientText && `It said: ${quoteString(clientText)}`,
  ].filter(Boolean).join(" ");
}

export function formatTimeoutFailure(definition: AgentDefinition): string {
  return `${getAgentClient(definition).title} was stopped at its deadline of ${definition.timeoutSeconds} s. ` +
    `Ask for less at a time, or have the user raise --timeout with "mcpmessage agent set ${definition.name}".`;
}

/** Returns the problem, worded to follow the client's title, and the default next step. */
function describeCause(
  cause: ErrorCause,
  definition: AgentDefinition,
  { error, status }: ClientResult,
  now: number,
): [problem: string, step: string] {
  const { program, runAdapter } = getAgentClient(definition);
  const resetTime = error?.type === "rate_limited" && error.resetsAt && formatResetTime(error.resetsAt, now);
  const afterReset = resetTime && `It resets at ${resetTime}. Ask another agent, or send it again after that.`;
  switch (cause) {
    case "usage_limit":
      return ["has hit its usage limit", afterReset || "Ask another agent, or wait until the limit resets."];
    case "rate_limit":
      return ["has hit a rate limit", afterReset || "Send it again later, or ask another agent."];
    case "billing":
      return ["has no credit left", "The user has to add credit or change the plan. Until then, ask another agent."];
    case "authentication":
      return ["is not logged in, or its login or key is not valid", `The user has to ${runAdapter.loginStep}.`];
    case "missing_variable":
      return ["lacks an environment variable", "A run gets only the variables that were stored with its agent."];
    case "network":
      return [
        "could not reach its model's provider",
        "The user has to check the network. After a change of proxy or certificates, they run " +
        `"mcpmessage agent renew ${definition.name}".`,
      ];
    case "provider_unavailable":
      return ["found its model's provider overloaded or unavailable", "Ask another agent, or send it again later."];
    case "sandbox_unavailable":
      return ["could not start its sandbox", 'The user has to run "mcpmessage doctor", which gives the remedy.'];
    case "unsupported_version":
      return ["has an unsupported version", `The user has to update "${program}" and mcpmessage.`];
    case "conversation_not_found":
    case "unknown":
      return [
        error ? "failed" : formatExit(status),
        `Send it again; if that fails too, the user has to check that "${program}" works.`,
      ];
  }
}

function formatExit(status: Deno.CommandStatus | undefined): string {
  if (!status || status.success) return "exited before it finished its answer";
  return `crashed (${status.signal ?? `exit code ${status.code}`})`;
}

/** Returns the end of `text` on one line. */
function formatClientText(text: string): string {
  return removeStackTrace(text).replace(/\s+/g, " ").trim().slice(-MAX_QUOTED_CHARS);
}

function removeStackTrace(text: string): string {
  return stripVTControlCharacters(text).replace(/^\s+at .*$/gm, "");
}
