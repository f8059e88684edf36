/** The long poll that accompanies a waiting call: where the caller's requests stand, and what their runs are doing. */
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_AWAITED_REQUESTS } from "../../../limits.ts";
import { hashSha256 } from "../../../util/hash.ts";
import { canSeeRun, findRestrictedRun } from "../../model/access.ts";
import type { Call, CallContext } from "../../model/call_context.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest } from "../../model/message.ts";
import {
  getDependencyState,
  getRequestState,
  isHeldRequest,
  isOpenRequest,
  type RequestSummary,
} from "../../model/request_state.ts";
import { findActor, readAsCaller } from "../../services/identity/actor.ts";
import { listLiveRuns } from "../../services/liveness/agent_liveness.ts";
import { longPoll } from "../../services/long_poll.ts";
import { getCounters } from "../../storage/counters.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { getOpenRequests } from "../../storage/requests.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { buildRunView, type RunView } from "../../views/run_view.ts";

export type ProgressStage = "done" | "failed" | "cancelled" | "needs_input" | "running" | "queued" | "held";

export interface ProgressQuery {
  /** The ids of messages that the caller has sent. Other ids are ignored. */
  readonly ids: readonly number[];
  /** Adds the caller's open requests to `ids`. */
  readonly all?: boolean;
  readonly chat?: string;
  /** The `version` of the previous result. The call waits until it changes. */
  readonly seen?: string;
  readonly wait?: number;
}

export interface WaitProgress {
  readonly requests: readonly { readonly id: number; readonly stage: ProgressStage }[];
  /** With `all`: the number of open requests beyond those in `requests`. */
  readonly unlisted: number;
  /** Oldest first. */
  readonly runs: readonly RunView[];
  readonly version: string;
}

export function awaitProgress(mailbox: Mailbox, call: Call, query: ProgressQuery): Promise<WaitProgress> {
  const { context, signal } = call;
  return longPoll(mailbox, query.wait, signal, () =>
    readAsCaller(mailbox, context, async (reader) => {
      // All runs of an agent share its name, so a run would see the requests of other threads.
      const actorId = findRestrictedRun(context) ? undefined : await findActor(reader, mailbox, context, query.chat);
      const progress = actorId === undefined
        ? { requests: [], unlisted: 0, runs: [] }
        : await readProgress(reader, mailbox, context, actorId, query);
      // `ms` changes with the clock, which the caller has too.
      const version = hashSha256(JSON.stringify(progress, (key, value) => key === "ms" ? undefined : value));
      const watchedTopics = actorId === undefined ? [] : [topics.progress(actorId), topics.chat(actorId)];
      return { value: { ...progress, version }, topics: version === query.seen ? watchedTopics : undefined };
    }, false));
}

async function readProgress(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  actorId: ChatId,
  { ids, all }: ProgressQuery,
): Promise<Omit<WaitProgress, "version">> {
  const [awaitedIds, counters, liveRuns] = await Promise.all([
    all ? listIds(reader, keys.awaited(actorId), { limit: MAX_AWAITED_REQUESTS }) : [],
    all ? getCounters(reader, actorId) : undefined,
    listLiveRuns(reader, mailbox),
  ]);
  const watchedIds = [...new Set([...ids, ...awaitedIds])].sort((a, b) => a - b);
  // The index of open requests holds no content, so only the other messages are read.
  const openRequests = await getOpenRequests(reader, watchedIds);
  const others = await getMessages(reader, watchedIds.filter((id) => !openRequests.some((open) => open.id === id)));
  const isOwn = ({ from }: { readonly from: ChatId }): boolean => from === actorId;
  const ownIds = new Set([...openRequests, ...others].filter(isOwn).map(({ id }) => id));
  const runs = liveRuns.filter((run) =>
    canSeeRun(context, run) && (ownIds.has(run.message) || ownIds.has(run.request ?? run.message))
  );
  const formatter = new AddressFormatter(reader, context, actorId);
  const ownOpenRequests = openRequests.filter(isOwn);
  return {
    requests: [...ownOpenRequests, ...others.filter(isOwn).filter(isRequest)]
      .map((request) => ({ id: request.id, stage: getProgressStage(request) })),
    unlisted: Math.max(0, (counters?.awaited ?? 0) - ownOpenRequests.length),
    runs: await Promise.all(
      runs.sort((a, b) => a.since - b.since).map((run) => buildRunView(context, formatter, run, mailbox.now())),
    ),
  };
}

function getProgressStage(request: RequestSummary): ProgressStage {
  if (!isOpenRequest(request)) {
    const state = getDependencyState(request);
    return state === "done" || state === "cancelled" ? state : "failed";
  }
  if (isHeldRequest(request)) return "held";
  const state = getRequestState(request);
  return state === "needs_input" ? state : state === "working" ? "running" : "queued";
}
