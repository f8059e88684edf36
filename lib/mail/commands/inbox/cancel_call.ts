import type { StoreReader } from "../../../kv/types.ts";
import { requireUserId } from "../../model/access.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { ChatId } from "../../model/ids.ts";
import { updateSession } from "../../services/identity/sessions.ts";
import { findReplayedIds, getReadRecords, markUnread, MAX_CALL_RECORDS } from "../../services/read_transaction.ts";
import { isTokenHttpSession } from "../../services/tokens/sessions.ts";
import { topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getSession, listSessionChats } from "../../storage/sessions.ts";

/** Returns the session's chat ids. A CLI command keeps its chat even while another command's session holds the name. */
async function listSessionNames(reader: StoreReader, { session }: CallContext): Promise<ChatId[]> {
  if (session.kind === "command") return (await getSession(reader, session.id))?.names ?? [];
  return (await listSessionChats(reader, session.id)).map(({ id }) => id);
}

/**
 * Cancels call `id`, which may be waiting on another server instance. With `unanswered`, also marks the mail that the
 * call read as unread.
 */
export function cancelCall(mailbox: Mailbox, context: CallContext, id: string, unanswered: boolean): Promise<void> {
  return mailbox.store.transact(async (tx) => {
    const names = context.session.user ? [requireUserId(context)] : await listSessionNames(tx, context);
    if (names.length === 0 && !isTokenHttpSession(context)) return;
    await updateSession(tx, mailbox, context, (session) => {
      session.cancelled = [...session.cancelled?.slice(1 - MAX_CALL_RECORDS) ?? [], { call: id, at: mailbox.now() }];
    });
    for (const chatId of names) {
      tx.publishTopic(topics.chat(chatId));
      const readIds = unanswered &&
        findReplayedIds(await getReadRecords(tx, chatId), { context, id, repeatable: true });
      if (readIds) await markUnread(tx, chatId, readIds);
    }
  });
}
