/** Determines the rights and the directory of the runs that a message starts. */
import { AppError } from "../../../util/app_error.ts";
import { isInteractiveOwner } from "../../model/access.ts";
import type { Address } from "../../model/addresses.ts";
import type { DispatchContext, RunOrigin } from "../../model/agent.ts";
import { type AgentChat, isAgent } from "../../model/chat.ts";
import { isGroupAgent } from "../../model/groups.ts";
import { getChatName } from "../../model/ids.ts";
import { isSameName } from "../../model/names.ts";
import { createDispatchContext } from "../../services/dispatch/enqueue_runs.ts";
import { findProjectWorkspace } from "../../services/project_workspace.ts";
import { hasOpenChat } from "../../services/liveness/agent_liveness.ts";
import { listAgents } from "../../storage/agents.ts";
import { listAllMembers } from "../../storage/groups.ts";
import { keys } from "../../storage/keys.ts";
import { getMessage } from "../../storage/messages.ts";
import { findReservingToken } from "../../storage/tokens.ts";
import type { Route, SendState } from "./send_state.ts";

/**
 * Returns the dispatch context to store with the message, if it needs one. The dashboard has no working directory, so
 * the directory for an `everywhere` agent is that of the thread or of the selected project.
 */
export async function resolveDispatchContext(
  send: SendState,
  route: Route,
  addresses: readonly Address[] = [],
): Promise<DispatchContext | undefined> {
  const { tx, context, sender } = send;
  const isFromDashboard = isInteractiveOwner(context) && context.workspace.cwd === undefined;
  if (isFromDashboard && route.isRequest) await requireJobProject(send, route, addresses);
  const agent = isFromDashboard ? await findEverywhereAgent(send, route) : undefined;
  if (!agent) return route.isRequest ? await createDispatchContext(context, sender.formatter) : undefined;

  const dispatch = await createDispatchContext(context, sender.formatter);
  if (route.parent) {
    const inherited = (await getMessage(tx, route.parent.thread))?.dispatch;
    // The workspace that a token reported must not gain the user's origin, under which the supervisor would trust it.
    return inherited && inherited.origin.token === undefined
      ? { ...dispatch, workspace: inherited.workspace }
      : dispatch;
  }
  const project = route.groups?.find(({ project }) => project)?.project ?? dispatch.workspace.project;
  const agentName = getChatName(agent.id);
  if (project === undefined) {
    if (!await hasProjects(send)) return dispatch;
    throw new AppError("project_required", `Nothing was sent: "${agentName}" works in every project. Choose one.`);
  }
  const workspace = await findProjectWorkspace(tx, project, { isAgentLocal: agent.agent.source !== undefined });
  if (workspace) return { ...dispatch, workspace };
  throw new AppError(
    "project_required",
    `Nothing was sent: no directory of project ${project} is known, so "${agentName}" cannot work there. ` +
      'Open a chat in that directory, or run "mcpmessage send" there.',
  );
}

/**
 * Returns the origin of a chat's request that the user reopens. The run reads the requester's text and replies to the
 * requester, so it keeps the requester's restrictions.
 */
export async function findReopenedOrigin(
  { tx, draft }: SendState,
  { answered, overridesRequester }: Route,
): Promise<RunOrigin | undefined> {
  if (!answered || !overridesRequester || draft.status !== "open") return undefined;
  return answered.dispatch?.origin ??
    { depth: 0, token: (await findReservingToken(tx, getChatName(answered.from)))?.name };
}

async function findEverywhereAgent({ tx, mailbox }: SendState, route: Route): Promise<AgentChat | undefined> {
  const named = route.recipients.map(({ chat }) => chat).filter(isAgent).filter((chat) => !hasOpenChat(mailbox, chat));
  const members = route.isRequest && route.groups
    ? (await listAgents(tx)).filter((chat) => isGroupAgent(chat, route))
    : [];
  return [...named, ...members].find(({ agent }) => agent.everywhere);
}

/** Throws for a job whose group has no members and no project, because no chat that joins it in a project could claim. */
async function requireJobProject(
  send: SendState,
  { groups = [] }: Route,
  addresses: readonly Address[],
): Promise<void> {
  for (const { name } of groups.filter(({ project }) => !project)) {
    const isUnqualified = addresses.some((address) =>
      address.kind === "group" && address.project === undefined && isSameName(address.name, name)
    );
    if (isUnqualified && (await listAllMembers(send.tx, { name }, 1)).length === 0 && await hasProjects(send)) {
      throw new AppError(
        "project_required",
        `Nothing was sent: #${name} has no members yet. Choose the project in which to queue the job.`,
      );
    }
  }
}

async function hasProjects({ tx }: SendState): Promise<boolean> {
  return (await tx.list(keys.projects, { limit: 1 })).length > 0;
}
