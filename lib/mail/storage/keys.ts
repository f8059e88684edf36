import type { KeyRange, StoreKey } from "../../kv/types.ts";
import type { Chat } from "../model/chat.ts";
import { type ChatId, getChatName } from "../model/ids.ts";
import type { FullName } from "../model/names.ts";
import { encodeChatKey, encodeNameKey, encodeProjectKey } from "./key_encoding.ts";

/** The key layout. Each function returns a key, a prefix to list or a key range. */
export const keys = {
  format: ["mcpmessage", "format"] as StoreKey,
  /** Present while an import is incomplete. */
  importing: ["mcpmessage", "import"] as StoreKey,

  chats: ["chat"] as StoreKey,
  chat: (chat: ChatId): StoreKey => ["chat", encodeChatKey(chat)],
  allCounters: ["box"] as StoreKey,
  counters: (chat: ChatId): StoreKey => ["box", encodeChatKey(chat)],
  readRecords: (chat: ChatId): StoreKey => ["receipts", encodeChatKey(chat)],
  /** The key range of `chats` for the chats that were registered in `project`. */
  chatsRange: (project: string): KeyRange => getPrefixRange(`${encodeProjectKey(project)}/`),
  /** The index of the projects that have a chat named `name`. */
  projectsByChatName: (name: string): StoreKey => ["named", encodeNameKey(name)],
  projectByChatName: (
    name: string,
    project: string,
  ): StoreKey => ["named", encodeNameKey(name), encodeProjectKey(project)],
  /** The members of all groups named `group`, ordered by project, with expired members first. */
  members: (group: string): StoreKey => ["group", encodeNameKey(group)],
  member: (group: string, { id, project }: Chat, present: boolean): StoreKey => [
    "group",
    encodeNameKey(group),
    `${encodeProjectKey(project)}/${Number(present)}${encodeNameKey(getChatName(id))}`,
  ],
  membersRange: (project: string | undefined, presentOnly?: boolean): KeyRange =>
    getPrefixRange(`${encodeProjectKey(project)}/${presentOnly ? 1 : ""}`),

  projects: ["project"] as StoreKey,
  project: (name: string): StoreKey => ["project", encodeProjectKey(name)],
  /** Maps a repository fingerprint to a project name. */
  fingerprint: (fingerprint: string): StoreKey => ["mark", fingerprint],
  moves: ["move"] as StoreKey,
  move: (name: string): StoreKey => ["move", encodeNameKey(name)],

  messages: ["m"] as StoreKey,
  message: (id: number): StoreKey => ["m", id],
  /** The indexes below hold one entry for each message id. */
  unread: (chat: ChatId): StoreKey => ["u", encodeChatKey(chat)],
  read: (chat: ChatId): StoreKey => ["r", encodeChatKey(chat)],
  /** Covers only the messages up to the id in `indexed`. */
  sent: (chat: ChatId): StoreKey => ["s", encodeChatKey(chat)],
  owed: (chat: ChatId): StoreKey => ["owed", encodeChatKey(chat)],
  /** A thread's messages after its first. */
  thread: (id: number): StoreKey => ["t", id],
  openRequests: ["open"] as StoreKey,
  /** The replies that failed or rejected a request. `completions` holds all other completion replies. */
  failures: ["failed"] as StoreKey,
  completions: ["ended"] as StoreKey,
  /** The open requests that `chat` sent. `inProgress` holds those that an assignee has started. */
  awaited: (chat: ChatId): StoreKey => ["awaited", encodeChatKey(chat)],
  inProgress: (chat: ChatId): StoreKey => ["under way", encodeChatKey(chat)],
  /** A requester's watches, and the requests in each watch. */
  watches: (chat: ChatId): StoreKey => ["watch", encodeChatKey(chat)],
  watchedRequests: (chat: ChatId, watchId: string): StoreKey => ["watched", encodeChatKey(chat), watchId],
  /** The chats whose requests may have a problem that the user has not been told of. */
  requesters: ["requester"] as StoreKey,
  requester: (chat: ChatId): StoreKey => ["requester", encodeChatKey(chat)],
  /** The jobs that a group's members can claim. */
  queue: ({ project, name }: FullName): StoreKey => ["queue", encodeProjectKey(project), encodeNameKey(name)],
  /** The group's jobs that are blocked by a dependency. */
  heldJobs: ({ project, name }: FullName): StoreKey => ["held", encodeProjectKey(project), encodeNameKey(name)],
  /** The open requests that depend on request `id`. */
  dependents: (id: number): StoreKey => ["needed", id],
  /** The closed requests whose dependents are still being updated. Absent if there are none. */
  dependencyResolutions: ["releases"] as StoreKey,

  /** The ids of the chats that are agents, in one value. */
  agents: ["agents"] as StoreKey,
  /** The queued runs, keyed by message id. */
  queuedRuns: ["summons"] as StoreKey,
  runs: ["run"] as StoreKey,
  runRecords: ["run record"] as StoreKey,

  idempotencyRecords: ["key"] as StoreKey,
  idempotencyRecord: (digest: string): StoreKey => ["key", digest],

  edits: ["edits"] as StoreKey,
  chatEdits: (
    { id, project }: Chat,
  ): StoreKey => ["edits", `${encodeProjectKey(project)}/${encodeChatKey(id)}`],
  editsRange: (project: string | undefined): KeyRange => getPrefixRange(`${encodeProjectKey(project)}/`),

  sessions: ["holder"] as StoreKey,
  session: (id: string): StoreKey => ["holder", id],
  clientProcesses: ["seat"] as StoreKey,
  clientProcess: (id: string): StoreKey => ["seat", id],
  conversation: (id: string): StoreKey => ["conversation", id],

  tokens: ["token"] as StoreKey,
  token: (hash: string): StoreKey => ["token", hash],
  tokenChats: (hash: string): StoreKey => ["owned", hash],
  tokenChat: (hash: string, chat: ChatId): StoreKey => ["owned", hash, encodeChatKey(chat)],
  oauthGrants: (tokenHash: string): StoreKey => ["grant", tokenHash],
  oauthGrant: (tokenHash: string, grantId: string): StoreKey => ["grant", tokenHash, grantId],
  reservation: (name: string): StoreKey => ["reserved", encodeNameKey(name)],
  /** The dashboard's one-time codes and logins, by hash. */
  dashboardCredentials: ["dashboard"] as StoreKey,
  /** A salted hash of the owner token with which a server last started. */
  dashboardOwnerToken: ["dashboard_owner"] as StoreKey,

  /** The search index segments, each keyed by its last message id. */
  segments: ["segment"] as StoreKey,
  /** The id of the last message in the search index and the sender index. */
  indexed: ["indexed"] as StoreKey,
  /** The last message that was pruned before it had been indexed. */
  prunedAhead: ["pruned"] as StoreKey,
} as const;

export const topics = {
  chat: (chat: ChatId): string => `@${encodeChatKey(chat)}`,
  session: (id: string): string => `h${id.slice(-12)}`,
  clientProcess: (id: string): string => `s${id.slice(-24)}`,
  queue: ({ project, name }: FullName): string => `#${encodeProjectKey(project)}/${encodeNameKey(name)}`,
  /** A request of `chat` has changed its state, or a run on a message of `chat` its activity. */
  progress: (chat: ChatId): string => `p${encodeChatKey(chat)}`,
  tokens: "tokens",
  agents: "agents",
} as const;

/** Returns the range of keys whose last part extends `prefix`. */
function getPrefixRange(prefix: string): KeyRange {
  return { after: prefix, before: prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1) };
}
