import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { MAX_RECIPIENTS } from "../../../limits.ts";
import type { Chat } from "../../model/chat.ts";
import { type Group, isMembershipExpired } from "../../model/groups.ts";
import type { ChatId } from "../../model/ids.ts";
import { getChats } from "../../storage/chats.ts";
import { listMembersInRange, setMember } from "../../storage/groups.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { isSessionAlive } from "../liveness/session_liveness.ts";

/** Maximum number of members that one joining chat evicts from a group. Bounds the size of the commit. */
const MAX_EVICTED_MEMBERS = 3;

/** Returns the members of `group` that currently receive its mail: those that are running or not expired. */
export async function listActiveMembers(reader: StoreReader, mailbox: Mailbox, group: Group): Promise<Chat[]> {
  const members = await listMembersInRange(reader, group, keys.membersRange(group.project, true));
  return members.filter((chat) => !isMembershipExpired(chat, mailbox.now()) || isSessionAlive(mailbox, chat.session));
}

/** Marks `chat` active in its groups. In a full group, evicts the least recently seen stopped members. */
export async function reactivateMemberships(tx: Transaction, mailbox: Mailbox, chat: Chat): Promise<void> {
  await Promise.all(chat.groups.map(async (name) => {
    if (await tx.get(keys.member(name, chat, true))) return;
    const range = { ...keys.membersRange(chat.project, true), limit: 2 * MAX_RECIPIENTS };
    const others = await tx.list<ChatId>(keys.members(name), range);
    setMember(tx, name, chat, true);
    const excess = Math.min(others.length + 1 - MAX_RECIPIENTS, MAX_EVICTED_MEMBERS);
    if (excess <= 0) return;
    const members = await getChats(tx, others.map(({ value }) => value));
    for (const evicted of sortByLastSeen(mailbox, members).slice(0, excess)) setMember(tx, name, evicted, false);
  }));
}

/** Returns the `chats` that are neither running nor agents, least recently seen first. */
export function sortByLastSeen(mailbox: Mailbox, chats: readonly Chat[]): Chat[] {
  return chats.filter(({ session, agent }) => !agent && !isSessionAlive(mailbox, session)).sort((a, b) =>
    a.calledAt - b.calledAt
  );
}

/** Returns the active members of `groups`, without duplicates. */
export async function listGroupMembers(
  reader: StoreReader,
  mailbox: Mailbox,
  groups: readonly Group[] = [],
): Promise<Chat[]> {
  const members = await Promise.all(groups.map((group) => listActiveMembers(reader, mailbox, group)));
  return [...new Map(members.flat().map((chat) => [chat.id, chat])).values()];
}
