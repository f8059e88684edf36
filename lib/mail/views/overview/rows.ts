/** Builds the overview's row for one request or thread. */
import type { StoreReader } from "../../../kv/types.ts";
import { omitIfEmpty } from "../../../util/arrays.ts";
import { canReadMessage } from "../../model/access.ts";
import type { Run, RunUsage } from "../../model/agent.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest, type Message, type RequestMessage } from "../../model/message.ts";
import { filterCompletionReplies } from "../../model/message_kinds.ts";
import type { MailGroup } from "../../model/questions.ts";
import type { Stage } from "../../model/request_stage.ts";
import { getAssignees, isOpenRequest, listAllowedStatuses, type RequestState } from "../../model/request_state.ts";
import { sumRunUsage } from "../../model/run_record.ts";
import { getSubject } from "../../model/subject.ts";
import { truncateText } from "../../model/text.ts";
import { listOpenQuestions } from "../../services/requests/open_questions.ts";
import { getRequestVersion } from "../../services/requests/request_version.ts";
import { getDeliveries } from "../../storage/deliveries.ts";
import { getRequest } from "../../storage/requests.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessage, getMessages } from "../../storage/messages.ts";
import type { AddressFormatter } from "../address_formatter.ts";
import { buildChangeViews, type ChangeView } from "../change_view.ts";
import { formatAddressees } from "../message_view.ts";
import { type AssignmentGroupView, readRequestViews, type RequestProgress } from "../request_view.ts";
import { buildRunView, type RunView } from "../run_view.ts";
import { LISTED_NAMES } from "../tracked_message_view.ts";
import type { OverviewItem } from "./items.ts";
import { findRunDirectory } from "./run_directory.ts";

/** Number of a thread's latest messages that are scanned to build a row. */
const MAX_SCANNED_REPLIES = 30;
const MAX_NOTES = 3;
const MAX_ADDITIONS = 5;
const MAX_QUESTION_CHARS = 2_000;

/** A message that a row quotes. */
export interface MessageExcerpt {
  readonly id: number;
  readonly from: string;
  readonly sent_at: string;
  readonly status?: string;
  readonly text: string;
  /** The full length, if `text` is truncated. */
  readonly text_chars?: number;
  /** Set if the message has data or files. */
  readonly attached?: true;
}

export interface OverviewRow
  extends Partial<Pick<RequestProgress, "state" | "claimed_by" | "held_by" | "blocked_by" | "queued" | "paused">> {
  readonly id: number;
  readonly stage: Stage;
  readonly subject: string;
  readonly from: string;
  /** The first `LISTED_NAMES` recipients. */
  readonly to: readonly string[];
  readonly sent_at: string;
  /** The assignees, grouped by state. Set for a request. */
  readonly parts?: readonly AssignmentGroupView[];
  /** The message that is waiting for an answer. */
  readonly question?: MessageExcerpt;
  /** Set if a request cannot proceed until `question` is answered. */
  readonly blocking?: true;
  /** The latest messages that the sender of `question` added for the user, oldest first. */
  readonly additions?: readonly MessageExcerpt[];
  /** The number of earlier additions that are not in `additions`. */
  readonly omitted_additions?: number;
  /** The first line of the reply that closed or failed the request. */
  readonly outcome?: MessageExcerpt;
  /** The first lines of the request's latest `working` replies, oldest first. */
  readonly notes?: readonly MessageExcerpt[];
  /** The agent run that is currently processing the item. `other_runs` holds those of further assignees. */
  readonly run?: RunView;
  readonly other_runs?: readonly RunView[];
  /** The changes that `question`, `additions` and `outcome` report. */
  readonly reports?: readonly ChangeView[];
  /** The total usage of the finished agent runs, to the extent that their clients report it. */
  readonly spent?: RunUsage;
  /** The statuses that the user may reply with. The first is the default; "" is a reply without a status. */
  readonly statuses?: readonly (RequestState | "")[];
  /** The version of the request. An action that passes it applies only to the state in this row. */
  readonly version?: string;
  /** The directory in which an agent that serves every project works on the item. */
  readonly directory?: string;
  /** The ids of the unread messages that this row shows. */
  readonly unread: readonly number[];
}

export interface OverviewContext {
  readonly context: CallContext;
  readonly userId: ChatId | undefined;
  readonly formatter: AddressFormatter;
  /** The active runs. */
  readonly runs: readonly Run[];
}

/** Fields of a row, and the messages that they show. */
interface RowSection {
  readonly fields: Partial<OverviewRow>;
  readonly shown: readonly Message[];
}

export async function buildOverviewRow(
  reader: StoreReader,
  mailbox: Mailbox,
  overviewContext: OverviewContext,
  item: OverviewItem,
): Promise<OverviewRow | undefined> {
  const [{ context, userId, formatter }, { id, stage }] = [overviewContext, item];
  const message = await getMessage(reader, id);
  if (!message) return undefined;
  const { thread } = message;
  const latestIds = await listIds(reader, keys.thread(thread), { limit: MAX_SCANNED_REPLIES, reverse: true });
  const others = (await getMessages(reader, thread === id ? latestIds : [...latestIds, thread])).filter((other) =>
    other.id !== id && canReadMessage(context, other)
  );
  const replies = isRequest(message) ? others.filter(({ answers, request }) => answers === id && !request) : [];
  const mail = item.mail ?? await findRequestQuestion(reader, overviewContext, item, message);
  const sections = await Promise.all([
    ...isRequest(message) ? [buildRequestSection(reader, mailbox, overviewContext, message, replies)] : [],
    ...mail ? [buildMailSection(reader, mailbox, overviewContext, mail, replies)] : [],
  ]);
  const shown = sections.flatMap(({ shown }) => shown);
  const shownIds = new Set([id, ...shown.map(({ id }) => id)]);
  const unread = userId ? await getDeliveries(reader, keys.unread(userId), [...shownIds].sort((a, b) => b - a)) : [];
  const [run, ...otherRuns] = await Promise.all(
    overviewContext.runs.filter(({ request, message }) => (request ?? message) === id)
      .map((run) => buildRunView(context, formatter, run, mailbox.now())),
  );
  const root = others.find((other) => other.id === thread) ?? message;
  const related = [message, ...isRequest(message) ? replies : mail?.additions ?? []];
  const usages = related.flatMap(({ run }) => run ?? []);
  return {
    id,
    stage,
    subject: getSubject((isRequest(message) ? message : others.find(({ id }) => id === message.answers) ?? root).text),
    from: await formatter.formatAddress(message.from),
    to: (await formatAddressees(formatter, message)).slice(0, LISTED_NAMES),
    sent_at: new Date(message.at).toISOString(),
    unread: unread.map(({ id }) => Number(id)),
    run,
    other_runs: omitIfEmpty(otherRuns),
    reports: omitIfEmpty(await buildChangeViews(reader, shown)),
    spent: usages.length > 0 ? sumRunUsage(usages) : undefined,
    directory: context.principal.kind === "owner" ? await findRunDirectory(reader, root, related) : undefined,
    ...Object.assign({}, ...sections.map(({ fields }) => fields)),
  };
}

/** Returns the question of a request that has none among the user's mail, such as one for its requester. */
async function findRequestQuestion(
  reader: StoreReader,
  { context }: OverviewContext,
  { stage }: OverviewItem,
  message: Message,
): Promise<MailGroup | undefined> {
  if (!isRequest(message)) return undefined;
  const question = (await listOpenQuestions(reader, message)).find((question) => canReadMessage(context, question)) ??
    (stage === "needs_you" ? message : undefined);
  return question && { message: question, priority: "blocking", additions: [] };
}

/** `replies` supplies the additions to a blocking question that the user has already read. */
async function buildMailSection(
  reader: StoreReader,
  mailbox: Mailbox,
  { userId, formatter }: OverviewContext,
  { message, priority, additions: unreadAdditions }: MailGroup,
  replies: readonly Message[],
): Promise<RowSection> {
  const laterReplies = replies.filter(({ id, from, status }) => id > message.id && from === message.from && !status);
  const read = userId ? await getDeliveries(reader, keys.read(userId), laterReplies.map(({ id }) => id)) : [];
  const allAdditions = [...unreadAdditions, ...laterReplies.filter((reply) => read.some(({ id }) => id === reply.id))]
    .sort((a, b) => a.id - b.id);
  const additions = allAdditions.slice(-MAX_ADDITIONS);
  const request = priority === "blocking" && !message.request ? await getRequest(reader, message.answers) : undefined;
  const fields = {
    question: await buildMessageExcerpt(formatter, message),
    blocking: priority === "blocking" || undefined,
    additions: omitIfEmpty(await Promise.all(additions.map((addition) => buildMessageExcerpt(formatter, addition)))),
    omitted_additions: allAdditions.length - additions.length || undefined,
    ...request && { version: await getRequestVersion(reader, mailbox, request) },
  };
  return { fields, shown: [message, ...additions] };
}

async function buildRequestSection(
  reader: StoreReader,
  mailbox: Mailbox,
  { userId, formatter }: OverviewContext,
  request: RequestMessage,
  newestFirst: readonly Message[],
): Promise<RowSection> {
  const [[{ progress, assignmentGroups: parts }], version] = await Promise.all([
    readRequestViews(reader, mailbox, formatter, [request], LISTED_NAMES),
    getRequestVersion(reader, mailbox, request),
  ]);
  const { state, claimed_by, held_by, blocked_by, queued, paused } = progress;
  const failedAssignees = getAssignees(request, (state) => state === "failed");
  const completionReplies = filterCompletionReplies(newestFirst);
  const outcome = completionReplies.find(({ from }) => failedAssignees.includes(from)) ??
    (isOpenRequest(request)
      ? undefined
      : completionReplies.find(({ status }) => status === state) ?? completionReplies.at(0));
  const notes = newestFirst.filter(({ status, text }) => status === "working" && text.trim()).slice(0, MAX_NOTES)
    .reverse();
  const quoteFirstLine = (message: Message): Promise<MessageExcerpt> =>
    buildMessageExcerpt(formatter, message, getSubject(message.text));
  const fields = {
    state,
    claimed_by,
    held_by,
    blocked_by,
    queued,
    paused,
    parts,
    outcome: outcome && await quoteFirstLine(outcome),
    notes: notes.length > 0 ? await Promise.all(notes.map(quoteFirstLine)) : undefined,
    statuses: userId && listAllowedStatuses(request, userId),
    version,
  };
  // The row's state says all that a system message or a reply without content says.
  const stateReports = newestFirst.filter(({ notice, text, data, files }) => notice || !(text.trim() || data || files));
  return { fields, shown: [...outcome ? [outcome] : [], ...notes, ...stateReports] };
}

async function buildMessageExcerpt(
  formatter: AddressFormatter,
  message: Message,
  displayedText = truncateText(message.text, MAX_QUESTION_CHARS),
): Promise<MessageExcerpt> {
  const { id, from, at, status, stopped, text, long, data, files } = message;
  return {
    id,
    from: await formatter.formatAddress(from),
    sent_at: new Date(at).toISOString(),
    status: stopped ? "stopped" : status,
    text: displayedText,
    text_chars: long?.chars ?? (displayedText === text ? undefined : text.length),
    attached: data || files ? true : undefined,
  };
}
