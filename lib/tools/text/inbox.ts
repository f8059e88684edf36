import type { InboxResult } from "../../mail/commands/inbox/read_inbox.ts";
import type { SearchResult } from "../../mail/commands/history/search_messages.ts";
import { getSubject } from "../../mail/model/subject.ts";
import type { MessageView } from "../../mail/views/message_view.ts";
import { isPendingState } from "../../mail/model/request_state.ts";
import { formatPendingRequestCount } from "./common.ts";
import { formatAwaitedCount, formatIdList, formatProgressLine, formatReadyJobCount } from "./progress.ts";
import { formatClaimResult } from "./send_result.ts";

export const EMPTY_INBOX_MESSAGES = {
  unread: "No unread mail.",
  all: "No mail.",
  open: "You owe no request.",
  sent: "Nothing sent.",
  claim: "No job is ready.",
  for: "You await no request.",
} as const;

/** Formats an inbox result that has no messages, excluding the viewer's identity. */
export function formatEmptyInbox(inbox: InboxResult): string {
  const { view, owed, awaited, jobs, requests, last_delivered = [] } = inbox;
  if (view === "claim") return formatClaimResult(false, inbox).trim();
  if (view === "for" && requests?.length) return formatInboxFooter(inbox);
  const replay = last_delivered.length > 0
    ? ` Last delivered: ${formatIdList(last_delivered)} (to see again, pass after ${Math.min(...last_delivered) - 1}).`
    : "";
  const summary = EMPTY_INBOX_MESSAGES[view] + replay + formatPendingRequestCount(owed) + formatReadyJobCount(jobs) +
    formatAwaitedCount(awaited);
  return [summary, ...requests?.map(formatProgressLine) ?? []].join("\n");
}

/** Formats the lines that follow the messages of an inbox result. */
export function formatInboxFooter(inbox: InboxResult): string {
  const { view, awaited, jobs, requests = [], timed_out, wakes } = inbox;
  if (view === "claim") return formatClaimResult(true, inbox).trim();
  const unlisted = (awaited ?? 0) > requests.filter(({ state }) => isPendingState(state)).length;
  const summary = formatReadyJobCount(jobs) +
    (view === "open" || (view === "for" && unlisted) ? formatAwaitedCount(awaited) : "");
  const nextStep = timed_out &&
    `Not all are closed: ${wakes ? "end your turn, and you will be woken once" : "wait again"}.`;
  return [summary.trim(), ...requests.map(formatProgressLine), formatInboxPagingHint(inbox), nextStep].filter(Boolean)
    .join(
      "\n",
    );
}

export function formatInboxPagingHint({ more, marked, latest, messages, unread }: InboxResult): string | undefined {
  if (!more) return undefined;
  if (marked) return unread > 0 ? "More is unread: read the inbox again." : undefined;
  return latest ? "There are older ones: after 0 starts at the first." : `More: pass after ${messages.at(-1)?.id}.`;
}

/** Reduces `message` to its subject, for the `sent` view, where the chat already knows the content. */
export function summarizeMessage(message: MessageView): MessageView {
  const omittedAttachments = { data: undefined, data_outline: undefined, files: undefined };
  return { ...message, ...omittedAttachments, text: getSubject(message.text), text_chars: undefined };
}

export function formatSearchPagingHint({ more, next, stopped_early }: SearchResult): string | undefined {
  if (!more) return undefined;
  return `${stopped_early ? "The search stopped early" : "There are older matches"}: go on with after ${next}.`;
}
