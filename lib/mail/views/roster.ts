/** Builds chat listings. Counters cost one read per chat, so they are loaded only for the chats that are displayed. */
import type { StoreReader } from "../../kv/types.ts";
import { stringifyAddress } from "../model/addresses.ts";
import { type Chat, formatFullAddress, hasOwnName } from "../model/chat.ts";
import { findCurrentActivity } from "../model/chat_activity.ts";
import type { ChatId } from "../model/ids.ts";
import { canBeWoken } from "../model/wake_budget.ts";
import { listLiveRuns } from "../services/liveness/agent_liveness.ts";
import { type ChatStatus, getChatStatus } from "../services/liveness/session_liveness.ts";
import { listAllChats } from "../storage/chats.ts";
import { getCounters } from "../storage/counters.ts";
import type { Mailbox } from "../storage/mailbox.ts";

const STATUS_ORDER = { active: 0, idle: 1, inactive: 2 } as const;

export interface RosterChat extends Omit<Chat, "name"> {
  readonly id: ChatId;
  /** The chat's address. */
  readonly name: string;
  readonly status: ChatStatus;
}

/** A listed chat with its unread and pending request counts, and whether new mail would wake it. */
export interface CountedChat extends RosterChat {
  readonly unread: number;
  readonly owed: number;
  readonly wakes: boolean;
}

/** Returns all chats for the user: running chats first, in a stable order, then the rest, most recently seen first. */
export async function readRoster(mailbox: Mailbox): Promise<RosterChat[]> {
  const chats = await buildRosterChats(mailbox, (await listAllChats(mailbox)).filter(hasOwnName));
  return chats.sort((a, b) =>
    STATUS_ORDER[a.status] - STATUS_ORDER[b.status] || (a.status === "inactive" ? b.calledAt - a.calledAt : 0)
  );
}

/** Gives each of `chats` its full address. An agent is active while it has a run. */
export async function buildRosterChats(mailbox: Mailbox, chats: readonly Chat[]): Promise<RosterChat[]> {
  const runs = await mailbox.store.read((reader) => listLiveRuns(reader, mailbox));
  return chats.map((chat) => buildRosterChat(mailbox, chat, formatFullAddress(chat)))
    .map((chat) => runs.some(({ agent }) => agent === chat.id) ? { ...chat, status: "active" } : chat);
}

export function buildRosterChat(mailbox: Mailbox, chat: Chat, address: string): RosterChat {
  const status = getChatStatus(mailbox, chat);
  const activity = status === "inactive" ? undefined : findCurrentActivity(chat, mailbox.now());
  return { ...chat, id: chat.id, name: address, status, activity };
}

export function addChatCounts(mailbox: Mailbox, chats: readonly RosterChat[]): Promise<CountedChat[]> {
  return mailbox.store.read((reader) => Promise.all(chats.map((chat) => buildCountedChat(reader, mailbox, chat))));
}

export async function buildCountedChat(reader: StoreReader, { now }: Mailbox, chat: RosterChat): Promise<CountedChat> {
  const counters = await getCounters(reader, chat.id);
  const wakes = chat.status !== "inactive" && !chat.activity?.error && canBeWoken(chat, counters, now());
  return { ...chat, unread: counters.unread, owed: counters.owed, wakes };
}

/** Returns the addresses of a chat's groups, qualified with the project. */
export function formatGroupAddresses({ project, groups }: Pick<Chat, "project" | "groups">): string[] {
  return groups.map((name) => stringifyAddress({ kind: "group", name, project }));
}
