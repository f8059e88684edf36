import type { StoreKey, Transaction } from "../../kv/types.ts";
import { encodeUtf8 } from "../../util/utf8.ts";
import type { Chat } from "../model/chat.ts";
import { isMembershipExpired } from "../model/groups.ts";
import { isRequest } from "../model/message.ts";
import { listRequestEffects } from "../model/request_effects.ts";
import { indexChatName } from "../storage/chat_names.ts";
import { chatCodec, saveChat } from "../storage/chats.ts";
import { indexMemberships } from "../storage/groups.ts";
import { encodeNameKey } from "../storage/key_encoding.ts";
import { keys } from "../storage/keys.ts";
import { assignProvisionalProject } from "../storage/legacy_chats.ts";
import { getMessage } from "../storage/messages.ts";
import { indexRequest } from "../storage/requests.ts";
import type { Migration } from "./migration.ts";

const FORMAT_1_IMPORTING: StoreKey = ["mcpmessage", "importing"];

export const format2Migration: Migration = {
  begin: stopFormat1Readers,
  passes: [{ over: keys.chats, change: (tx, { value }) => migrateChat(tx, chatCodec.decode(value as object)) }, {
    over: keys.openRequests,
    change: (tx, { id }) => indexForSender(tx, Number(id)),
  }],
};

/**
 * Adds the requester's index entries, since format 1 indexes only assignees. Format 1 jobs have no group, so they keep
 * their recipients.
 */
async function indexForSender(tx: Transaction, id: number): Promise<void> {
  const message = await getMessage(tx, id);
  if (!isRequest(message)) return;
  const effects = listRequestEffects(undefined, message).filter(({ type }) => type !== "pending_changed");
  await indexRequest(tx, message, effects, message.at);
}

/** Assigns a provisional project to `chat`. The id is unchanged, so no message or message index is rewritten. */
async function migrateChat(tx: Transaction, chat: Chat): Promise<void> {
  for (const group of chat.groups) tx.delete([...keys.members(group), encodeNameKey(chat.id)]);
  await assignProvisionalProject(tx, chat);
  indexChatName(tx, chat);
  indexMemberships(tx, chat, !isMembershipExpired(chat, Date.now()));
  saveChat(tx, chat);
}

/**
 * Blocks reads by running 0.1.0 processes, which check the format only at startup. The head key's marker blocks their
 * writes. They parse `FORMAT_1_IMPORTING` before each read, so a non-JSON value fails the read, and the parser's error
 * quotes up to 20 characters of the value.
 */
async function stopFormat1Readers(tx: Transaction): Promise<void> {
  const importing = await tx.get(FORMAT_1_IMPORTING);
  if (importing !== undefined) tx.set(keys.importing, importing);
  tx.setBytes(FORMAT_1_IMPORTING, encodeUtf8("Upgrade and restart"));
}
