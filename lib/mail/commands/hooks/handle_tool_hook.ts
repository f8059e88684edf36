/** Notifies a chat of new mail during a turn, after a tool call. */
import type { StoreReader } from "../../../kv/types.ts";
import type { CallContext } from "../../model/call_context.ts";
import { advanceWakeId, hasUrgentMailSince } from "../../model/wake_policy.ts";
import { type EditConflict, hasEditWarning, takeEditWarning } from "../../services/edits/check_edit.ts";
import { findConversationChat } from "../../services/identity/conversations.ts";
import { getCounters, updateCounters } from "../../storage/counters.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { requireValidPrincipal } from "../../storage/tokens.ts";
import { beginTurn, isTurnRenewalDue } from "../../storage/turns.ts";
import { buildInboxSummary, type InboxSummary } from "../../views/inbox_summary.ts";
import { getNextActivity, updatePresence } from "./presence_hooks.ts";

/** The result of a hook: an inbox summary, a conflict with another chat's edits (`clash`), or both. */
export type HookResult = (InboxSummary | { readonly name?: undefined }) & { readonly clash?: EditConflict };

/**
 * Returns the inbox summary once for each new urgent message. The summary counts as the message's wake, but starts no
 * turn and so consumes no wake budget. If the chat stops with the message unread, the stop hook still reports it.
 */
export async function handleToolHook(
  mailbox: Mailbox,
  { principal }: CallContext,
  conversation: string,
  warnsLater: boolean | undefined,
): Promise<HookResult | undefined> {
  const { store, now } = mailbox;
  async function readHookState(reader: StoreReader) {
    const [chat, shouldRenewTurn] = await Promise.all([
      findConversationChat(reader, conversation),
      isTurnRenewalDue(reader, conversation, now()),
      requireValidPrincipal(reader, principal),
    ]);
    const counters = chat && await getCounters(reader, chat.id);
    const shouldWarn = chat && warnsLater && await hasEditWarning(reader, mailbox, chat);
    return {
      chat,
      shouldRenewTurn,
      shouldWarn,
      shouldUpdateActivity: chat && getNextActivity(chat, { event: "tool" }, now()),
      shouldNotify: counters && hasUrgentMailSince(counters, counters.lastWakeId),
    };
  }

  // This function runs after every tool call and rarely writes, so read the state before acquiring the write lock.
  const { chat: _, ...requiredWrites } = await store.read(readHookState);
  if (!Object.values(requiredWrites).some(Boolean)) return undefined;
  return await store.transact(async (tx) => {
    const { chat, shouldRenewTurn, shouldWarn, shouldNotify } = await readHookState(tx);
    if (shouldRenewTurn) beginTurn(tx, conversation, now());
    if (!chat) return undefined;
    await updatePresence(tx, chat, { event: "tool" }, now());
    const editConflict = shouldWarn ? await takeEditWarning(tx, mailbox, chat) : undefined;
    return shouldNotify
      ? { ...await buildInboxSummary(tx, chat, await updateCounters(tx, chat.id, advanceWakeId)), clash: editConflict }
      : { clash: editConflict };
  });
}
