/** Fits messages into one result's size limit. Only the messages that fit may be marked read. */
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, MAX_RESULT_BODY_CHARS } from "../../limits.ts";
import { countExtraFenceChars } from "../../util/format.ts";
import { truncateText } from "../model/text.ts";
import type { Excerpt, FileView, MessageView } from "./message_view.ts";

export interface MessagePage {
  readonly messages: MessageView[];
  readonly more: boolean;
}

/** Maximum number of characters by which a message's text rendering exceeds its JSON. */
const MESSAGE_OVERHEAD_CHARS = 160;
const FILE_OVERHEAD_CHARS = 40;
const MAX_TRUNCATED_NAMES = 10;

export function getPageSize(limit: number | undefined): number {
  return Math.max(1, Math.min(limit ?? DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE));
}

/** Returns an upper bound on the length of `view` in a result, as text or JSON. Packing never makes data longer. */
function estimateViewChars(view: MessageView): number {
  const exactJson = typeof view.data === "object" ? view.data.$json : "";
  const json = JSON.stringify(exactJson ? { ...view, data: undefined } : view);
  const fenceChars = countExtraFenceChars(view.text) +
    countExtraFenceChars(exactJson || String(view.data ?? view.data_outline));
  const excerptOverhead = [...view.needs?.map(({ reply }) => reply) ?? [], ...view.notes ?? []]
    .reduce((sum, excerpt) => sum + FILE_OVERHEAD_CHARS + countExtraFenceChars(excerpt?.text ?? ""), 0);
  return json.length + exactJson.length + fenceChars + excerptOverhead +
    (view.files ?? []).reduce((sum, file) => sum + estimateFileOverhead(file), 0) +
    (exactJson || view.data || view.data_outline || view.text_chars ? MESSAGE_OVERHEAD_CHARS : 0);
}

function estimateFileOverhead({ data, outline = "", note = "" }: FileView): number {
  return FILE_OVERHEAD_CHARS +
    countExtraFenceChars(`${typeof data === "object" ? data.$json : data ?? outline}\n${note}`);
}

function clearExcerpt({ id }: Excerpt): Excerpt {
  return { id, text: "", more: true };
}

/** Applies successive truncations to `view`, least lossy first, until it fits `maxChars`. */
export function truncateView(view: MessageView, maxChars: number = MAX_RESULT_BODY_CHARS): MessageView {
  const truncations: ((view: MessageView) => Partial<MessageView>)[] = [
    ({ text, text_chars }) =>
      truncateText(text) === text ? {} : { text: truncateText(text), text_chars: text_chars ?? text.length },
    ({ data }) => data === undefined ? {} : { data: undefined, data_outline: "Too large to show here." },
    ({ files }) => ({ files: files?.map(({ name, bytes, kind, is_data }) => ({ name, bytes, kind, is_data })) }),
    ({ needs, notes }) => ({
      needs: needs?.map((dependency) => ({ ...dependency, reply: dependency.reply && clearExcerpt(dependency.reply) })),
      notes: notes?.map(clearExcerpt),
    }),
    ({ to, read_by, owed_by }) => ({
      to: to.slice(0, MAX_TRUNCATED_NAMES),
      to_count: to.length,
      read_by: read_by?.slice(0, MAX_TRUNCATED_NAMES),
      owed_by: owed_by?.slice(0, MAX_TRUNCATED_NAMES),
    }),
  ];
  return truncations.reduce(
    (current, truncate) => estimateViewChars(current) <= maxChars ? current : { ...current, ...truncate(current) },
    view,
  );
}

/** Returns the leading `views` that fit `maxChars`: at most `limit`, and at least one. */
export function paginateViews(
  views: readonly MessageView[],
  limit: number,
  maxChars: number = MAX_RESULT_BODY_CHARS,
): MessagePage {
  const messages: MessageView[] = [];
  let remainingChars = maxChars;
  for (const fullView of views.slice(0, limit)) {
    const size = estimateViewChars(fullView);
    const view = size <= maxChars ? fullView : truncateView(fullView, maxChars);
    remainingChars -= view === fullView ? size : estimateViewChars(view);
    if (remainingChars < 0 && messages.length > 0) break;
    messages.push(view);
  }
  return { messages, more: messages.length < views.length };
}
