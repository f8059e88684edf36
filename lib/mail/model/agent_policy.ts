/**
 * Authorization to start an agent. A send checks the stored policy, and the supervisor checks the user's definitions
 * file again.
 */
import { AppError } from "../../util/app_error.ts";
import type { AgentPolicy, DispatchContext, RunOrigin } from "./agent.ts";
import { type CallContext, findRunIdentity, findToken } from "./call_context.ts";
import type { Envelope } from "./message.ts";
import { isSameName, isSameProject } from "./names.ts";

/** The origin of mail that must start no agent, such as a reply that explains why no run starts. */
export const NO_DISPATCH_ORIGIN: RunOrigin = { depth: Number.MAX_SAFE_INTEGER };

/**
 * Returns the origin of the caller's messages. Runs inherit it, so a chain of agents keeps the restrictions of a token
 * or a read-only agent.
 */
export function getRunOrigin(context: CallContext): RunOrigin {
  return findRunIdentity(context)?.origin ?? { depth: 0, token: findToken(context)?.name };
}

/**
 * Returns the reason why `origin` may not start the agent, as a clause that follows "because", or `undefined` if it
 * may.
 */
export function getDenialReason({ edits, tokens, maxDepth }: AgentPolicy, origin: RunOrigin): string | undefined {
  const { depth, token, readOnly } = origin;
  if (token !== undefined && !tokens.some((allowed) => isSameName(allowed, token))) {
    return `its owner has not allowed the token "${token}" to start it`;
  }
  if (edits && readOnly) return "it may edit, and a read-only agent starts no editing agent";
  if (depth >= maxDepth) return `a chain of agents ends after ${maxDepth}. Do the work yourself`;
}

/**
 * Whether waiting for the agent would deadlock: `origin` is a run that edits in place, which has to end before the agent starts.
 */
export function isBlockedBySender(
  { edits }: AgentPolicy,
  { workingDirectory, readOnly, isIsolated }: RunOrigin,
): boolean {
  return edits && workingDirectory !== undefined && !readOnly && !isIsolated;
}

/** `reason` is a clause that follows "because". */
export function createAgentDeniedError(agentName: string, reason: string): AppError {
  return new AppError(
    "agent_refused",
    `Nothing was sent: the agent "${agentName}" cannot be started, because ${reason}.`,
  );
}

/** `availableAgents` is the sentence that names the other agents. */
export function createAgentPausedError(agentName: string, pauseText: string, availableAgents: string): AppError {
  return new AppError(
    "agent_refused",
    `Nothing was sent: the agent "${agentName}" is ${pauseText}. ${availableAgents}`,
  );
}

/**
 * `getDenialReason` for a job. Also denies an `everywhere` agent another project's job, because the agent runs in the
 * sender's directory.
 */
export function getJobDenialReason(
  policy: AgentPolicy,
  { groups = [] }: Envelope,
  { origin, workspace }: DispatchContext,
): string | undefined {
  const isForeign = policy.everywhere &&
    !groups.some(({ project }) => !project || isSameProject(project, workspace.project));
  return getDenialReason(policy, origin) ??
    (isForeign ? "it works in its sender's directory, and the job is for another project" : undefined);
}

/** Whether both policies accept the same requests. */
export function isSameDispatchPolicy(a: AgentPolicy, b: AgentPolicy): boolean {
  const serialize = ({ edits, everywhere, groups, tokens, maxDepth }: AgentPolicy): string =>
    JSON.stringify([edits, everywhere, groups, tokens, maxDepth]);
  return serialize(a) === serialize(b);
}
