import type { StoreReader } from "../../../kv/types.ts";
import { STALL_GRACE_MS } from "../../../limits.ts";
import { type Call, type CallContext, findToken, namespaceId } from "../../model/call_context.ts";
import type { ChatId } from "../../model/ids.ts";
import { readAsCaller } from "../../services/identity/actor.ts";
import { getCallerConversation } from "../../services/identity/conversations.ts";
import { updateSession } from "../../services/identity/sessions.ts";
import { longPoll, type PollResult } from "../../services/long_poll.ts";
import { mergeSupervision, superviseRequests } from "../../services/requests/supervision.ts";
import { getWakeDelayMs, listWakeStates } from "../../services/wake/wake_scheduler.ts";
import { topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getQueueTopics } from "../../storage/queues.ts";
import { getSession } from "../../storage/sessions.ts";
import { getTurnRemainingMs } from "../../storage/turns.ts";

/** Enables or disables change notifications for the caller's inboxes. Returns the id of their newest message. */
export function setInboxSubscription(mailbox: Mailbox, context: CallContext, subscribed: boolean): Promise<number> {
  return mailbox.store.transact(async (tx) => {
    const newest = Math.max(
      0,
      ...(await listWakeStates(tx, context, mailbox.now())).map(({ counters }) => counters.newest),
    );
    await updateSession(tx, mailbox, context, (session) => session.subscribedAt = subscribed ? newest : undefined);
    return newest;
  });
}

export interface WatchState {
  /** With a subscription: the id of the newest message in the caller's inboxes, if it arrived after subscribing. */
  readonly newest?: number;
  /** Delay in ms until a wake is due. Absent if no wake is scheduled. */
  readonly wakeIn?: number;
  /** Whether the session record exists. An HTTP session without a record has been closed. */
  readonly known: boolean;
}

/** Waits until the session's watch state differs from `previousState`. Counts as a heartbeat, not as a call. */
export function watchSession(
  mailbox: Mailbox,
  { context, signal }: Call,
  previousState: WatchState | undefined,
  wait: number,
): Promise<WatchState> {
  const poll = async (reader: StoreReader): Promise<PollResult<WatchState> & { readonly requesterIds?: ChatId[] }> => {
    const session = await getSession(reader, context.session.id);
    const subscribedAt = session?.subscribedAt;
    const inboxes = context.client.canWake || subscribedAt !== undefined
      ? await listWakeStates(reader, context, mailbox.now())
      : [];
    const conversation = context.client.canWake ? await getCallerConversation(reader, context) : undefined;
    const wakeDelayMs = Math.min(...inboxes.map((wakeState) => getWakeDelayMs(wakeState, context, mailbox.now())));
    const effectiveDelayMs = wakeDelayMs === Infinity
      ? wakeDelayMs
      : Math.max(wakeDelayMs, await getTurnRemainingMs(reader, conversation, mailbox.now()));
    const newest = Math.max(0, ...inboxes.map(({ counters }) => counters.newest));
    const value = {
      newest: subscribedAt !== undefined && newest > subscribedAt ? newest : undefined,
      wakeIn: effectiveDelayMs === Infinity ? undefined : effectiveDelayMs,
      known: session !== undefined,
    };
    const getUrgency = ({ wakeIn }: WatchState): number => wakeIn === undefined ? -1 : Math.sign(wakeIn);
    if (
      !previousState || value.newest !== previousState.newest || value.known !== previousState.known ||
      getUrgency(value) !== getUrgency(previousState)
    ) {
      return { value };
    }
    return {
      value,
      retryAfterMs: effectiveDelayMs || undefined,
      requesterIds: inboxes.filter(({ counters }) => context.client.canWake && counters.awaited).map(({ chat }) =>
        chat.id
      ),
      topics: [
        topics.session(context.session.id),
        ...inboxes.flatMap(({ chat }) => [topics.chat(chat.id), ...context.client.canWake ? getQueueTopics(chat) : []]),
        ...context.client.processId === undefined
          ? []
          : [topics.clientProcess(namespaceId(context.principal, context.client.processId))],
        ...conversation === undefined ? [] : [topics.clientProcess(conversation)],
        ...findToken(context) ? [topics.tokens] : [],
      ],
    };
  };
  return longPoll(mailbox, wait, signal, async () => {
    const { requesterIds = [], ...pollResult } = await readAsCaller(mailbox, context, poll, false);
    return mergeSupervision(
      pollResult,
      await Promise.all(requesterIds.map((requester) => superviseRequests(mailbox, requester, STALL_GRACE_MS.wakes))),
    );
  }, { background: true });
}
