import type { AgentRegistration } from "./agent.ts";
import type { ChatActivity } from "./chat_activity.ts";
import { type ChatId, getChatName } from "./ids.ts";
import type { SessionRef } from "./session.ts";

export interface Project {
  readonly name: string;
  /** The fingerprints of the project's repository. Empty if the project was created by name only. */
  readonly fingerprints: readonly string[];
}

/** The project of a chat with a format 1 id, which has no project prefix. */
export interface LegacyProjectAssignment {
  readonly name: string;
  readonly project: string;
}

/** The data that a session stores for the next session that registers the name. */
export interface Handover {
  readonly note?: string;
  /** The id of the session that released the name. That session does not receive the note. */
  readonly by?: string;
  /** The id of the call that returned the handover, if that call can be retried. */
  readonly shownIn?: string;
}

/** Marks a name that the mailbox chose. A later registration by the same caller replaces such a name. */
export interface AutomaticName {
  /** Identifies the call that received the name, so that a retry of that call receives the same name. */
  readonly retryId?: string;
}

export interface Chat {
  id: ChatId;
  project?: string;
  /** Set for a format 1 chat that has not registered or resumed since the migration. */
  hasProvisionalProject?: boolean;
  handover?: Handover;
  automatic?: AutomaticName;
  /** The chat that replaced this automatic name, and that receives the mail addressed to it. */
  renamedTo?: ChatId;
  /** The automatic name that this chat replaced last. */
  formerId?: ChatId;
  /** Set until all mail of `formerId` has been moved to this chat. */
  isMovingMail?: boolean;
  description: string;
  groups: string[];
  cwd?: string;
  /** The git branch at the last hook or registration. */
  branch?: string;
  /** Valid only while `session` is alive. Absent if the client's hooks do not report turns. */
  activity?: ChatActivity;
  calledAt: number;
  session?: SessionRef;
  /** Whether the last session was a CLI command. */
  lastSessionWasCli?: boolean;
  /** The ids of the conversations that resume this chat, oldest first. Clearing a conversation adds an id. */
  conversations: string[];
  /** Set if the conversation has ended, so that a server process that is still running does not reacquire the name. */
  ended?: boolean;
  /** Set if the chat is an agent, which is started on demand. */
  agent?: AgentRegistration;
}

/** Returns the chat's address for a viewer that has no project. */
export function formatFullAddress({ id, project }: Chat): string {
  return project ? `${project}/${getChatName(id)}` : getChatName(id);
}

export type AgentChat = Chat & { agent: AgentRegistration };

export function isAgent(chat: Chat | undefined): chat is AgentChat {
  return chat?.agent !== undefined;
}

/** False for an automatic name that has been replaced, and now only forwards mail. */
export function hasOwnName({ renamedTo, agent }: Chat): boolean {
  return renamedTo === undefined || agent !== undefined;
}
