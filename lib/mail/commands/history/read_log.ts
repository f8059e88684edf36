import { MAX_VALUE_BYTES } from "../../../kv/limits.ts";
import { type KeyRange, WILDCARD_TOPIC } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import { canReadMessage } from "../../model/access.ts";
import { type Call, findToken } from "../../model/call_context.ts";
import type { Message } from "../../model/message.ts";
import { readAsCaller } from "../../services/identity/actor.ts";
import { longPoll } from "../../services/long_poll.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { getPageSize } from "../../views/message_page.ts";
import { buildMessageViews, type MessageView } from "../../views/message_view.ts";

/** Maximum number of pages scanned backwards for a chat token's latest mail. */
const MAX_TOKEN_PAGES = 100;

export interface LogQuery {
  /** Returns the messages after this id. Default: the latest messages. */
  readonly after?: number;
  readonly limit?: number;
  /** Seconds to wait for a message after `after`. */
  readonly wait?: number;
}

export interface LogResult {
  /** Oldest first. */
  readonly messages: MessageView[];
  /** The `after` cursor for the next call. */
  readonly last: number;
}

/** Returns a page of the messages that the caller may read, in id order. */
export async function readLog(mailbox: Mailbox, { context, signal }: Call, query: LogQuery): Promise<LogResult> {
  const [{ after }, limit] = [query, getPageSize(query.limit)];
  /** Reads `range` and returns the ids of all its messages and the views of the visible ones. */
  async function readRange(range: KeyRange & { limit: number }): Promise<{ ids: number[]; views: MessageView[] }> {
    // A log page is not truncated to the result size limit, so reserve memory for it.
    using lease = mailbox.limiter.createLease(context.principal);
    if (findToken(context)) await lease.acquireBytes(range.limit * MAX_VALUE_BYTES, signal);
    return await readAsCaller(mailbox, context, async (reader) => {
      const stored = (await reader.list<Message>(keys.messages, range)).map(({ value }) => value);
      const formatter = new AddressFormatter(reader, context, undefined);
      const visible = await formatter.filterByProject(
        stored.filter((message) => canReadMessage(context, message)),
        await formatter.getProjectFilter(),
      );
      return { views: await buildMessageViews(formatter, visible), ids: stored.map(({ id }) => id) };
    });
  }
  if (after !== undefined) {
    return await longPoll(mailbox, query.wait, signal, async () => {
      const { ids, views } = await readRange({ after, limit });
      const value = { messages: views, last: ids.at(-1) ?? after };
      return { value, topics: ids.length === 0 ? [WILDCARD_TOPIC] : undefined };
    });
  }
  let batch = await readRange({ limit, reverse: true });
  const [messages, last] = [batch.views, batch.ids.at(0) ?? 0];
  // A project's or chat token's latest message may precede the newest page, so several pages are scanned.
  const maxPages = findToken(context) ? MAX_TOKEN_PAGES : Infinity;
  for (let page = 0; messages.length < limit && batch.ids.length >= limit && page < maxPages; page++) {
    batch = await readRange({ before: batch.ids.at(-1), limit: MAX_PAGE_SIZE, reverse: true });
    messages.push(...batch.views);
  }
  return { messages: messages.slice(0, limit).reverse(), last };
}
