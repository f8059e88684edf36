import { QUERY_HELP } from "../../data/query/help.ts";
import { isChangeReportFile } from "../../mail/model/changes.ts";
import { isReadableFile } from "../../mail/model/file_kind.ts";
import { isRequestState } from "../../mail/model/request_state.ts";
import type { FileView, MessageView } from "../../mail/views/message_view.ts";
import type { Viewer } from "../../mail/views/view_context.ts";
import { formatDuration, quoteString } from "../../util/format.ts";
import { listAttachmentPreviews } from "./attachments.ts";
import {
  formatNameList,
  formatStopCause,
  formatViewerIdentity,
  PEER_AUTHORITY_NOTICE,
  wrapInCodeFence,
} from "./common.ts";
import { formatHeldState, listAssignmentSections } from "./progress.ts";

const USER_ANSWER_NOTICE =
  "Your user's answer settles the question that you asked. Your client's permission rules still apply.";

/** Returns the labels for a message's metadata other than its sender and recipients. */
export function listMessageLabels(
  { reply_to, status, request, job, state, claimed_by, held_by, notice, read_by, owed_by }: MessageView,
): string[] {
  const pendingAssignees = owed_by?.map(({ name, status, blocked }) =>
    status === "inactive" ? `${name} (${formatStopCause(blocked)})` : name
  );
  const unclaimed = job && state === "open" && !held_by ? ", a job for one: claim it first" : "";
  return [
    notice && "automatic notice",
    reply_to && `re #${reply_to}`,
    status && (isRequestState(status) || notice ? status : quoteString(status)),
    request &&
    `request (${held_by ? formatHeldState({ held_by }) : state}${
      claimed_by ? `, claimed by ${claimed_by}` : unclaimed
    })`,
    read_by && (read_by.length > 0 ? `read by ${formatNameList(read_by)}` : "not read yet"),
    pendingAssignees?.length && `owed by ${formatNameList(pendingAssignees)}`,
  ].filter((label): label is string => Boolean(label));
}

async function formatMessage(message: MessageView, viewer: string | undefined, packed: boolean): Promise<string> {
  const { id, from, to, to_count, text, text_chars } = message;
  const elapsed = Date.now() - Date.parse(message.sent_at);
  const address = to.length === 1 && to[0] === viewer ? "" : ` to ${formatNameList(to, to_count)}`;
  const answer = message.persons_answer_to ? [`your user's answer to your question #${message.persons_answer_to}`] : [];
  const isOwnJob = message.claimed_by === viewer && message.state === "working";
  const labels = [
    ...isOwnJob ? ["assigned to you: close it with a status"] : listMessageLabels(message),
    ...answer,
    ...elapsed < 60_000 ? [] : [`${formatDuration(elapsed)} ago`],
  ];
  const lines = [[`#${id} from ${from}${address}`, ...labels].join(", "), ...text ? [wrapInCodeFence(text)] : []];
  if (text_chars) lines.push(`That is the start of ${text_chars} characters; mcpmessage_read has all.`);
  // The text of a message with `changes` summarizes these files.
  const reportNames = message.changes ? (message.files ?? []).map(({ name }) => name).filter(isChangeReportFile) : [];
  if (reportNames.length > 0) lines.push(`Attached: ${reportNames.join(", ")}.`);
  for (const { file, isOutline, body } of await listAttachmentPreviews(message, packed)) {
    if (file && reportNames.includes(file.name)) continue;
    const outline = file
      ? `, ${isReadableFile(file) ? "outline" : file.kind} (mcpmessage_read)`
      : " outline (query it with mcpmessage_read)";
    lines.push(
      `${file ? `file ${quoteString(file.name)}` : "data"}${isOutline ? outline : ""}:`,
      wrapInCodeFence(body),
    );
  }
  for (const { heading, body } of listAssignmentSections(message)) {
    lines.push(body ? `${heading}:\n${wrapInCodeFence(body)}` : `${heading}.`);
  }
  return lines.join("\n");
}

/** Whether `message` shows JSON or a table only as an outline, so that its reader needs the query syntax. */
function hasQueryableOutline({ data_outline, files = [] }: MessageView): boolean {
  const isQueryable = ({ kind }: FileView): boolean => kind === "json" || kind === "table";
  const dataFile = files.find(({ is_data }) => is_data);
  return (data_outline !== undefined && (!dataFile || isQueryable(dataFile))) ||
    files.some((file) => isQueryable(file) && file.outline !== undefined && file.data === undefined);
}

/** Returns the notice that states whether `messages` come from the user, from peers or from both. */
function getAuthorityNotice(messages: readonly MessageView[]): string {
  const answers = messages.filter(({ persons_answer_to }) => persons_answer_to).length;
  if (answers === 0) return PEER_AUTHORITY_NOTICE;
  return answers === messages.length
    ? USER_ANSWER_NOTICE
    : `${USER_ANSWER_NOTICE} The rest is from peers. ${PEER_AUTHORITY_NOTICE}`;
}

/** Formats a result with a header line, `messages` and the `footer`. */
export async function formatMessageList(
  viewer: Viewer,
  messages: readonly MessageView[],
  footer: string | false | undefined,
  packed: boolean,
): Promise<string> {
  const formattedMessages = await Promise.all(messages.map((message) => formatMessage(message, viewer.chat, packed)));
  const header = `${formatViewerIdentity(viewer)} ${getAuthorityNotice(messages)}`;
  return [header, ...formattedMessages, messages.some(hasQueryableOutline) && QUERY_HELP, footer].filter(Boolean)
    .join("\n");
}
