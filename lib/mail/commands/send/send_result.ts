import { omitIfEmpty } from "../../../util/arrays.ts";
import type { Envelope } from "../../model/message.ts";
import type { DispatchOutcome } from "../../services/dispatch/enqueue_runs.ts";
import { getCounters } from "../../storage/counters.ts";
import { getMessage } from "../../storage/messages.ts";
import { type FileView, formatAddressees } from "../../views/message_view.ts";
import type { RequestProgress } from "../../views/request_view.ts";
import type { DeliveryOutcome, DeliveryReport, Route, SendState } from "./send_state.ts";

/** The result of a send. Includes the request's progress for a new job or held request. */
export interface SendResult extends Pick<RequestProgress, "queued" | "held_by" | "blocked_by"> {
  readonly id: number;
  readonly thread_id: number;
  readonly to: readonly string[];
  readonly chat: string;
  readonly unread: number;
  /** The recipients in which the message starts a turn. */
  readonly woken: readonly string[];
  /** The recipients that are not running. */
  readonly inactive: readonly string[];
  /** The recipients whose wake budget is exhausted. */
  readonly over_budget: readonly string[];
  /** The recipients whose last turn ended with an API error. Absent if there are none. */
  readonly blocked?: readonly string[];
  /** The dispatch outcome for each agent among the recipients or in the job's groups. */
  readonly agents?: readonly DispatchOutcome[];
  /** The request that this message replies to, after the reply. */
  readonly answers?: AnsweredRequest;
  /** After closing a job: the number of further jobs that the sender can claim, capped at one page. */
  readonly jobs?: number;
  readonly files?: readonly FileView[];
  /** Set if the idempotency key was already used, in which case no message was stored. */
  readonly repeated?: boolean;
}

/**
 * The request that a reply updated. After a closing status, lists the pending assignees, the queue or the unmet
 * dependencies.
 */
export interface AnsweredRequest
  extends Pick<RequestProgress, "id" | "state" | "owed_by" | "queued" | "held_by" | "blocked_by"> {
  readonly still_owed: boolean;
}

export async function buildSendResult(
  { sender: { id: senderId, formatter } }: SendState,
  message: Envelope,
  { unreadCount }: Route,
  { outcomes, unreadChange }: DeliveryReport,
): Promise<SendResult> {
  const [chat, to, names] = await Promise.all([
    formatter.formatOwnName(senderId),
    formatAddressees(formatter, message),
    formatter.formatAddresses(message.to),
  ]);
  const filterNames = (outcome: DeliveryOutcome): string[] =>
    names.filter((name, index) => outcomes[index] === outcome && to.includes(name));
  return {
    id: message.id,
    thread_id: message.thread,
    to,
    chat,
    unread: unreadCount + unreadChange,
    woken: filterNames("woken"),
    inactive: filterNames("inactive"),
    over_budget: filterNames("over_budget"),
    blocked: omitIfEmpty(filterNames("blocked")),
  };
}

/** Returns the result for a send whose idempotency key has already stored message `id`. */
export async function buildRepeatedResult(
  { tx, sender: { id: senderId, formatter } }: SendState,
  id: number,
): Promise<SendResult> {
  const [message, { unread }] = await Promise.all([getMessage(tx, id), getCounters(tx, senderId)]);
  const [chat, to] = await Promise.all([
    formatter.formatOwnName(senderId),
    message ? formatAddressees(formatter, message) : [],
  ]);
  return {
    id,
    thread_id: message?.thread ?? id,
    to,
    chat,
    unread,
    woken: [],
    inactive: [],
    over_budget: [],
    repeated: true,
  };
}
