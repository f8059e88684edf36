/** Lists the messages of a thread that the user can reply to, with the effect of each reply. */
import type { StoreReader } from "../../../kv/types.ts";
import { isRequest, type Message, type RequestMessage } from "../../model/message.ts";
import { getClaimer, isOpenRequest, listAllowedStatuses, type RequestState } from "../../model/request_state.ts";
import { getUnreadPriority } from "../../model/questions.ts";
import { getSubject } from "../../model/subject.ts";
import { HUMAN } from "../../model/users.ts";
import { listBlockingQuestions } from "../../services/requests/open_questions.ts";
import { getRequestVersion } from "../../services/requests/request_version.ts";
import { getDeliveries } from "../../storage/deliveries.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { createUserFormatter } from "../../views/address_formatter.ts";
import { formatAddressees } from "../../views/message_view.ts";

/** Number of a thread's latest replies that are searched for a question, and number that are always listed. */
const REPLY_LIMITS = { searched: 100, offered: 5 } as const;

export interface ReplyTarget {
  readonly id: number;
  readonly from: string;
  readonly subject: string;
  /** The recipients of a reply. */
  readonly to: readonly string[];
  /** The recipients of a new request: the groups of the job that the message belongs to. */
  readonly groups: readonly string[];
  /** Whether a chat is waiting for the user's reply to this message. */
  readonly waits: boolean;
  /** The statuses that a reply may set on the request that the message belongs to. */
  readonly statuses: readonly (RequestState | "")[];
  /** The version of that request. */
  readonly version?: string;
}

/** Returns the thread's unanswered questions to the user, its latest messages and `extraIds`, newest first. */
export function listReplyTargets(
  mailbox: Mailbox,
  thread: number,
  extraIds: readonly number[],
): Promise<ReplyTarget[]> {
  return mailbox.store.read(async (reader) => {
    const latestIds = await listIds(reader, keys.thread(thread), { limit: REPLY_LIMITS.searched, reverse: true });
    const messages = await getMessages(reader, [...new Set([...latestIds, thread, ...extraIds])].sort((a, b) => b - a));
    const newestFirst = messages.filter((message) => message.thread === thread);
    const requests = (await getMessages(reader, [...new Set(newestFirst.flatMap((it) => getRequestId(it) ?? []))]))
      .filter(isRequest);
    const questions = await listQuestions(reader, newestFirst, requests);
    const offered = newestFirst.filter(({ id }, index) =>
      index < REPLY_LIMITS.offered || id === thread || extraIds.includes(id)
    );
    const targets = [...new Map([...offered, ...questions].map((message) => [message.id, message])).values()];
    return await Promise.all(
      targets.sort((a, b) => b.id - a.id).map(async (message) => ({
        ...await buildReplyTarget(reader, mailbox, message, requests.find(({ id }) => id === getRequestId(message))),
        waits: questions.some(({ id }) => id === message.id),
      })),
    );
  });
}

/** Returns the questions that the overview shows for the thread. */
async function listQuestions(
  reader: StoreReader,
  messages: readonly Message[],
  requests: readonly RequestMessage[],
): Promise<Message[]> {
  const [blocking, deliveries] = await Promise.all([
    Promise.all(requests.map((request) => listBlockingQuestions(reader, request, HUMAN))),
    getDeliveries(reader, keys.unread(HUMAN), messages.map(({ id }) => id)),
  ]);
  const closedIds = requests.filter((request) => !isOpenRequest(request)).map(({ id }) => id);
  const unreadQuestions = messages.filter((message) => {
    const { id, request, notice, supersedes, answers = 0 } = message;
    const delivery = deliveries.find((delivery) => delivery.id === id);
    const isObsolete = supersedes !== undefined && closedIds.includes(answers);
    return delivery && !request && !notice && !isObsolete && getUnreadPriority(message, delivery.value) === "question";
  });
  return [...blocking.flat(), ...unreadQuestions];
}

async function buildReplyTarget(
  reader: StoreReader,
  mailbox: Mailbox,
  message: Message,
  request: RequestMessage | undefined,
): Promise<Omit<ReplyTarget, "waits">> {
  const { id, from, text } = message;
  const formatter = createUserFormatter(reader);
  const sender = await formatter.formatAddress(from);
  const worker = request?.id === id && getClaimer(request);
  const recipients = from !== HUMAN
    ? [sender]
    : worker
    ? [await formatter.formatAddress(worker)]
    : await formatAddressees(formatter, message);
  return {
    id,
    from: sender,
    subject: getSubject(text),
    to: recipients,
    groups: await Promise.all(request?.groups?.map((group) => formatter.formatGroupAddress(group)) ?? []),
    statuses: request ? listAllowedStatuses(request, HUMAN) : [""],
    version: request && await getRequestVersion(reader, mailbox, request),
  };
}

function getRequestId({ id, request, answers }: Message): number | undefined {
  return request ? id : answers;
}
