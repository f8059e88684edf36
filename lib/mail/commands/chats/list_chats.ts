import { findRestrictedRun, isInNamespace } from "../../model/access.ts";
import { buildPauseView, findActivePause, type PauseView } from "../../model/agent_pause.ts";
import { type CallContext, findToken } from "../../model/call_context.ts";
import { type Chat, formatFullAddress, hasOwnName } from "../../model/chat.ts";
import type { ApiError, ChatActivity } from "../../model/chat_activity.ts";
import { getChatName } from "../../model/ids.ts";
import { foldName, isSameProject } from "../../model/names.ts";
import { canRunAddressChat } from "../../model/run_access.ts";
import { isUserId } from "../../model/users.ts";
import { readAsCaller } from "../../services/identity/actor.ts";
import { listRunningChats } from "../../services/identity/sessions.ts";
import { listOnDemandAgents } from "../../services/liveness/agent_liveness.ts";
import { type ChatStatus, isSessionAlive } from "../../services/liveness/session_liveness.ts";
import { toAddressee } from "../../services/routing/route_run_message.ts";
import { loadRunAccess } from "../../services/run_access.ts";
import { listAllChats } from "../../storage/chats.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { type EditSummary, summarizeProjectEdits } from "../../views/edit_summary.ts";
import { buildCountedChat, buildRosterChat, type CountedChat } from "../../views/roster.ts";
import { resolveViewContext, type Viewer } from "../../views/view_context.ts";

export interface ChatView extends EditSummary {
  /** The chat's address. */
  readonly name: string;
  readonly project: string | null;
  readonly description: string;
  readonly status: ChatStatus;
  /** Absent if the chat is not running, or its hooks do not report turns. */
  readonly activity?: ChatActivity["state"];
  /** The time at which the chat became idle or blocked. */
  readonly activity_since?: string;
  readonly api_error?: ApiError;
  readonly cwd: string | null;
  /** Absent if the chat has no branch, or `cwd` is hidden from the caller. */
  readonly branch?: string;
  readonly last_seen: string | null;
  readonly groups: readonly string[];
  readonly wakes: boolean;
  /** Set if the chat is an agent that starts on demand. */
  readonly agent?: { readonly edits: boolean; readonly paused?: PauseView };
  /** Absent if the caller may not read the chat's mail. */
  readonly unread?: number;
  readonly owed?: number;
}

export interface ChatsQuery {
  /** Includes inactive chats. Those of other projects also require `everywhere`. */
  readonly include_inactive?: boolean;
  readonly everywhere?: boolean;
  readonly chat?: string;
}

export interface ChatList extends Viewer {
  /** The caller's project. */
  readonly project?: string;
  readonly chats: ChatView[];
}

/** Lists the chats of the caller's project, then chats without a project, then other projects' chats, then the user. */
export function listChats(mailbox: Mailbox, context: CallContext, query: ChatsQuery = {}): Promise<ChatList> {
  return readAsCaller(mailbox, context, async (reader) => {
    const [{ actorId, viewer, formatter }, candidates, agents] = await Promise.all([
      resolveViewContext(reader, mailbox, context, query.chat),
      query.include_inactive ? listAllChats(mailbox) : listRunningChats(reader, mailbox),
      listOnDemandAgents(reader, mailbox),
    ]);
    const chatsById = new Map([...candidates, ...agents].map((chat) => [chat.id, chat]));
    const [project, projectFilter] = await Promise.all([formatter.getViewerProject(), formatter.getProjectFilter()]);
    const editing = await summarizeProjectEdits(reader, mailbox, project, actorId);
    const getProjectRank = (chat: Chat): number => !chat.project ? 1 : isSameProject(chat.project, project) ? 0 : 2;
    const isListed = (chat: Chat): boolean =>
      projectFilter !== undefined
        ? getProjectRank(chat) === 0
        : getProjectRank(chat) < 2 || formatter.seesAllProjects || query.everywhere ||
          isSessionAlive(mailbox, chat.session);
    const run = findRestrictedRun(context);
    const access = run && await loadRunAccess(reader, run);
    const isReachable = (chat: Chat): boolean =>
      !access || canRunAddressChat(access, toAddressee(mailbox, chat.id, chat));
    const userChat: Chat = {
      id: formatter.userId,
      description: "the user",
      groups: [],
      calledAt: 0,
      conversations: [],
    };
    const sorted = [...chatsById.values()].filter(hasOwnName).filter(isListed).filter(isReachable).map((chat) => ({
      chat,
      order: `${getProjectRank(chat)}${foldName(formatFullAddress(chat))}`,
    }))
      .sort((a, b) => a.order < b.order ? -1 : 1).map(({ chat }) => chat);
    const chats = await Promise.all([...sorted, userChat].map(async (chat) => {
      const listed = buildRosterChat(mailbox, chat, await formatter.formatAddress(chat.id));
      const agent = agents.find(({ id }) => id === chat.id)?.agent;
      const view = buildChatView(context, await buildCountedChat(reader, mailbox, listed));
      const pause = findActivePause(agent, mailbox.now());
      const agentView = agent && { agent: { edits: agent.edits, ...pause && { paused: buildPauseView(pause) } } };
      return { ...view, ...agentView, ...editing.get(chat.id) };
    }));
    return { ...viewer, project, chats };
  });
}

function buildChatView(context: CallContext, chat: CountedChat): ChatView {
  const [principal, run] = [findToken(context), findRestrictedRun(context)];
  const { id, name, project = null, description, status, cwd = null, calledAt, groups, wakes, unread, owed } = chat;
  const { activity, branch } = chat;
  const isVisible = !run && (!principal || isInNamespace(getChatName(id), principal.name));
  return {
    name,
    project,
    description,
    status: isUserId(id) ? "idle" : status,
    ...activity && { activity: activity.state },
    ...activity && activity.state !== "busy" && { activity_since: new Date(activity.at).toISOString() },
    ...activity?.error && { api_error: activity.error },
    cwd: isVisible ? cwd : null,
    ...isVisible && branch && { branch },
    last_seen: calledAt ? new Date(calledAt).toISOString() : null,
    groups,
    wakes,
    ...isVisible ? { unread, owed } : {},
  };
}
