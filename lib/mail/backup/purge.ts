/** Deletes the data of a revoked token. Unlike `prune`, this includes unread messages and open requests. */
import { scanPages } from "../../kv/pagination.ts";
import type { CompactionResult, Transaction } from "../../kv/types.ts";
import { AppError } from "../../util/app_error.ts";
import { forgetChat } from "../commands/chats/forget_chat.ts";
import { isInNamespace } from "../model/access.ts";
import { getChatName } from "../model/ids.ts";
import { isRequest, type Message } from "../model/message.ts";
import { isSameName, parseName } from "../model/names.ts";
import { isOpenRequest } from "../model/request_state.ts";
import type { RunRecord } from "../model/run_record.ts";
import { isSessionAlive } from "../services/liveness/session_liveness.ts";
import { resolveDependencyBatch } from "../services/requests/dependencies.ts";
import { applyStatus } from "../services/requests/request_status.ts";
import { invalidateIndexers } from "../storage/bulk_indexes.ts";
import { markReadIfUnread } from "../storage/deliveries.ts";
import { keys } from "../storage/keys.ts";
import { type Mailbox, requireReady } from "../storage/mailbox.ts";
import { getMessage } from "../storage/messages.ts";
import { pruneIndex } from "../storage/search_index.ts";
import { findReservingToken, listNamespaceChats } from "../storage/tokens.ts";
import { createUserFormatter } from "../views/address_formatter.ts";
import { clearExpired } from "./kind.ts";
import { removeMessage, removeUnreferencedBlobs } from "./kinds/messages/prune.ts";

export interface PurgeResult {
  readonly name: string;
  /** False for a dry run. */
  readonly deleted: boolean;
  readonly messages: number;
  readonly chats: number;
  readonly file?: CompactionResult;
}

/**
 * Deletes the chats in the namespace `input` and all messages that they sent. Keeps the messages that they received.
 */
export async function purgeNamespace(mailbox: Mailbox, input: string, confirmed: boolean): Promise<PurgeResult> {
  const { store } = mailbox;
  const name = parseName(input);
  const tokenPrincipal = await store.read((reader) => findReservingToken(reader, name));
  if (tokenPrincipal) {
    throw new AppError("token_exists", `The token for "${tokenPrincipal.name}" is still valid. Revoke it first.`);
  }
  const purge = (): Promise<PurgeResult> => purgeRecords(mailbox, name, confirmed);
  return await (confirmed ? store.deleteAndCompact(purge) : purge());
}

async function purgeRecords(mailbox: Mailbox, name: string, confirmed: boolean): Promise<PurgeResult> {
  const { store } = mailbox;
  let messages = 0;
  for await (const page of scanPages<Message>(store, keys.messages, { before: await store.getLastId() + 1 })) {
    const sent = page.filter(({ value }) => isInNamespace(getChatName(value.from), name));
    messages += sent.length;
    if (confirmed) {
      await Promise.all(sent.map(({ value }) => store.transact((tx) => purgeMessage(tx, mailbox, value.id))));
    }
  }
  const chats = (await listNamespaceChats(mailbox, name)).filter(({ session }) => !isSessionAlive(mailbox, session));
  if (confirmed) {
    for (const chat of chats) await forgetChat(mailbox, chat.id);
    while (await resolveDependencyBatch(mailbox));
    await clearExpired<RunRecord>(mailbox, keys.runRecords, ({ token }) => isSameName(token ?? "", name));
    await removeUnreferencedBlobs(store, 0);
    await pruneIndex(mailbox);
  }
  return { name, deleted: confirmed, messages, chats: chats.length };
}

async function purgeMessage(tx: Transaction, mailbox: Mailbox, id: number): Promise<void> {
  const [message] = await Promise.all([getMessage(tx, id), requireReady(tx)]);
  if (!message) return;
  const actor = { id: message.from, formatter: createUserFormatter(tx) };
  const closed = isRequest(message) && isOpenRequest(message)
    ? await applyStatus(tx, mailbox, message, actor, "cancelled")
    : message;
  await Promise.all(message.to.map((chat) => markReadIfUnread(tx, chat, [id])));
  await removeMessage(tx, closed);
  await invalidateIndexers(tx, id);
}
