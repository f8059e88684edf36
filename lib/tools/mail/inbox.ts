import * as z from "zod";
import { createNoActorError } from "../../mail/services/identity/actor.ts";
import type { InboxResult } from "../../mail/commands/inbox/read_inbox.ts";
import type { SearchResult } from "../../mail/commands/history/search_messages.ts";
import { INBOX_INPUT_SCHEMA } from "../../operations/inbox.ts";
import { operations } from "../../operations/operations.ts";
import { formatEmptyInbox, formatInboxFooter, formatSearchPagingHint, summarizeMessage } from "../text/inbox.ts";
import { formatMessageList } from "../text/messages.ts";
import { formatViewerIdentity, formatWaitLimitNote } from "../text/common.ts";
import { defineTool, NON_DESTRUCTIVE_ANNOTATIONS, type Tool, type ToolContext } from "../tool.ts";
import { pollInbox, type WaitLimitInfo } from "../../operations/long_poll.ts";
import { formatNamingNote, runWithName } from "./automatic_name.ts";

type InboxToolResult = (InboxResult & WaitLimitInfo) | SearchResult;

const INBOX_TOOL_SCHEMA = INBOX_INPUT_SCHEMA.extend({
  view: INBOX_INPUT_SCHEMA.shape.view.describe(
    "all: history; open: requests assigned to you; sent: yours, with their state",
  ),
  search: z.string().optional(),
});

export const inboxTool: Tool = defineTool({
  name: "mcpmessage_inbox",
  description: (maxWait) =>
    "Read new mail, and mark it read unless peek. claim: take the oldest job of your groups. " +
    'for: ids of your requests, or "all": wait until they are closed or one needs you, and get the replies. ' +
    `wait: seconds (max ${maxWait}). after: replay from an id. search: find words.`,
  input: INBOX_TOOL_SCHEMA,
  annotations: NON_DESTRUCTIVE_ANNOTATIONS,
  run: (context, args) => runWithName(context, args, (chat) => runInboxCall(context, { ...args, chat })),
  listIgnoredArguments({ search, claim, for: awaited, view }): string[] {
    if (claim || awaited?.length) return ["search", "after", "limit", ...view === "unread" ? [] : ["view"]];
    return search === undefined ? [] : ["wait", ...view === "all" ? [] : ["view"]];
  },
  formatText: async (result, { packed }) => formatNamingNote(result) + await formatInboxResult(result, packed),
});

async function runInboxCall(
  { mailboxClient, call }: ToolContext,
  { search, ...args }: z.output<typeof INBOX_TOOL_SCHEMA>,
): Promise<InboxToolResult> {
  if (args.for?.length) return await pollInbox(mailboxClient, { ...args, wait: args.wait ?? call.maxWait }, call);
  if (search === undefined || args.claim) return await pollInbox(mailboxClient, { ...args, for: undefined }, call);
  const searchResult = await mailboxClient.call(
    operations.search,
    { ...args, after: args.after || undefined, search },
    call,
  );
  if (searchResult.chat === undefined) throw createNoActorError(mailboxClient.context, searchResult.held);
  return searchResult;
}

function formatInboxResult(result: InboxToolResult, packed: boolean): string | Promise<string> {
  if (!("view" in result)) {
    if (result.messages.length > 0) {
      return formatMessageList(result, result.messages, formatSearchPagingHint(result), packed);
    }
    return `${formatViewerIdentity(result)} ${formatSearchPagingHint(result) ?? "No message matches."}`;
  }
  const waitLimitNote = result.timed_out ? formatWaitLimitNote(result) : "";
  const messages = result.view === "sent" ? result.messages.map(summarizeMessage) : result.messages;
  if (messages.length > 0) {
    return formatMessageList(result, messages, formatInboxFooter(result) + waitLimitNote, packed);
  }
  return `${formatViewerIdentity(result)}${result.view === "for" ? "\n" : " "}${
    formatEmptyInbox(result)
  }${waitLimitNote}`;
}
