/** Reads a thread without marking its messages read. */
import { paginateList } from "../../../kv/pagination.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import type { CallContext } from "../../model/call_context.ts";
import { readAsCaller } from "../../services/identity/actor.ts";
import { filterReadable, requireMessage } from "../../services/message_access.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessages } from "../../storage/messages.ts";
import { type MessagePage, paginateViews } from "../../views/message_page.ts";
import { buildMessageViews, type MessageView } from "../../views/message_view.ts";
import { resolveViewContext, type Viewer } from "../../views/view_context.ts";

/** Number of messages loaded per read while filling a page. */
const BATCH_SIZE = 50;

export interface ThreadResult extends MessagePage, Viewer {
  readonly thread_id: number;
}

/** Returns a page of the thread that contains message `id`, oldest first. */
export function readThread(
  mailbox: Mailbox,
  context: CallContext,
  { id, after = 0, chat }: { id: number; after?: number; chat?: string },
): Promise<ThreadResult> {
  return readAsCaller(mailbox, context, async (reader) => {
    const [{ viewer, formatter }, { thread }] = await Promise.all([
      resolveViewContext(reader, mailbox, context, chat),
      requireMessage(reader, context, id),
    ]);
    const buildVisibleViews = async (ids: readonly (string | number)[]): Promise<MessageView[]> => {
      return await buildMessageViews(formatter, await filterReadable(reader, context, await getMessages(reader, ids)));
    };
    const views = await buildVisibleViews(thread > after ? [thread] : []);
    for await (
      const replies of paginateList((range) => reader.list(keys.thread(thread), range), { after, limit: BATCH_SIZE })
    ) {
      views.push(...await buildVisibleViews(replies.map(({ id }) => id)));
      if (paginateViews(views, MAX_PAGE_SIZE).more) break;
    }
    return { thread_id: thread, ...paginateViews(views, MAX_PAGE_SIZE), ...viewer };
  });
}
