/**
 * The group membership index. Active members are indexed separately from expired ones, so the cost of a send does not
 * depend on the number of expired members.
 */
import type { KeyRange, StoreReader, Transaction } from "../../kv/types.ts";
import type { Chat } from "../model/chat.ts";
import type { Group } from "../model/groups.ts";
import type { ChatId } from "../model/ids.ts";
import { isSameName } from "../model/names.ts";
import { getChats, getRecipient } from "./chats.ts";
import { keys } from "./keys.ts";

/** Returns up to `limit` members of `group`, active or expired. */
export function listAllMembers(reader: StoreReader, group: Group, limit: number): Promise<Chat[]> {
  return listMembersInRange(reader, group, { ...keys.membersRange(group.project), limit });
}

/** Returns up to two projects that have a group named `name`. */
export async function listProjectsWithGroup(reader: StoreReader, name: string): Promise<string[]> {
  const outside = keys.membersRange(undefined);
  // Read the first and last member of the key ranges before and after the members without a project.
  const ends = [{ before: outside.after }, { after: outside.before }].flatMap((side) =>
    [false, true].map((reverse) => listMembersInRange(reader, { name }, { ...side, reverse, limit: 1 }))
  );
  return [...new Set((await Promise.all(ends)).flat().flatMap(({ project }) => project ?? []))].slice(0, 2);
}

/**
 * Replaces the groups of `chat`. New memberships are indexed when a session acquires the name. The caller saves `chat`.
 */
export function setGroups(tx: Transaction, chat: Chat, groups: string[]): void {
  unindexMemberships(tx, {
    ...chat,
    groups: chat.groups.filter((old) => !groups.some((group) => isSameName(group, old))),
  });
  chat.groups = groups;
}

/** Indexes `chat` in each of its groups, as active if `present` is true and otherwise as expired. */
export function indexMemberships(tx: Transaction, chat: Chat, present: boolean): void {
  for (const group of chat.groups) setMember(tx, group, chat, present);
}

export function unindexMemberships(tx: Transaction, chat: Chat): void {
  for (const group of chat.groups) for (const present of [true, false]) tx.delete(keys.member(group, chat, present));
}

export function setMember(tx: Transaction, group: string, chat: Chat, present: boolean): void {
  tx.set(keys.member(group, chat, present), chat.id);
  tx.delete(keys.member(group, chat, !present));
}

export async function listMembersInRange(reader: StoreReader, { name }: Group, range: KeyRange): Promise<Chat[]> {
  const ids = (await reader.list<ChatId>(keys.members(name), range)).map(({ value }) => value);
  return await getChats(reader, ids, getRecipient);
}
