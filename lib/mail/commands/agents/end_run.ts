/** Ends a run. Every run produces a reply unless the requester has withdrawn the request. */
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import { omitIfEmpty } from "../../../util/arrays.ts";
import type { Run, RunOrigin, RunUsage } from "../../model/agent.ts";
import { findActivePause } from "../../model/agent_pause.ts";
import { NO_DISPATCH_ORIGIN } from "../../model/agent_policy.ts";
import type { Draft } from "../../model/draft.ts";
import { getChatName } from "../../model/ids.ts";
import { isRequest, type Message } from "../../model/message.ts";
import { getRecipientState, getRequestState, getWorkers, isJob } from "../../model/request_state.ts";
import { formatAvailableAgents } from "../../services/dispatch/available_agents.ts";
import { isRunLive } from "../../services/liveness/agent_liveness.ts";
import { deleteRun, getRun, listRuns, saveRun } from "../../storage/agents.ts";
import { discardPendingChanges } from "../../storage/changes.ts";
import { getChat } from "../../storage/chats.ts";
import { getDeliveries } from "../../storage/deliveries.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessage, getMessages } from "../../storage/messages.ts";
import { getRequest } from "../../storage/requests.ts";
import { findReservingToken } from "../../storage/tokens.ts";
import { addChangesToReply, reportChanges, type RunChanges } from "../changes/report_changes.ts";
import { findUntakenReport, forwardTakenOverResult } from "../changes/take_over_changes.ts";
import type { SendResult } from "../send/send_result.ts";
import { createAnswerContent } from "./answer_content.ts";
import { closeContinuedRequests } from "./close_continued_requests.ts";
import { replyAsAgent } from "./reply_as_agent.ts";
import { requeueJob, type RequeueOptions } from "./requeue_job.ts";

export interface RunResult {
  readonly id: string;
  readonly status: "done" | "failed";
  readonly text: string;
  /** Appended to the reply: the run's working directory, if it differs from the sender's. */
  readonly directoryNote?: string;
  readonly usage?: RunUsage;
  /** The origin inherited by any run that the reply starts. */
  readonly origin?: RunOrigin;
  /** For a run in a worktree. With `done`, pending changes make the reply `needs_input`, and the user gets it too. */
  readonly changes?: RunChanges;
  /** With `failed`: if the run has claimed a job, that job goes back to its queue instead of failing. */
  readonly requeue?: RequeueOptions;
}

/**
 * Sends the run's final text as its reply, unless the agent has already replied, and marks the run ended. Returns the
 * result of sending that reply.
 */
export async function endRun(mailbox: Mailbox, result: RunResult): Promise<SendResult | undefined> {
  const { id, status, directoryNote, usage, changes, requeue } = result;
  const { store } = mailbox;
  const run = await store.read((reader) => getRun(reader, id));
  if (!run || run.ended) return;
  if (requeue && await requeueJob(mailbox, run, { ...result, requeue })) {
    return void await cancelRunRequests(mailbox, run);
  }
  const [lastReply, isPending, conclusion] = await store.read((reader) =>
    Promise.all([findLastReply(reader, run), hasPendingAssignment(reader, run), findOwnConclusion(reader, run)])
  );
  const hasChanges = changes !== undefined && changes.summary.state !== "none";
  const mustCloseRequest = isPending && (conclusion !== "asking" || status === "failed");
  const shouldReply = mustCloseRequest ||
    (run.request === undefined && (!lastReply || status === "failed" || (hasChanges && !conclusion)));
  const sent = shouldReply ? await sendRunReply(mailbox, run, result, mustCloseRequest) : undefined;
  if (!shouldReply && directoryNote && lastReply?.status === "done") {
    const draft = { text: directoryNote, key: `${id} directory`, replyTo: run.message };
    await replyAsAgent(mailbox, { ...run, origin: NO_DISPATCH_ORIGIN }, draft);
  }
  if (hasChanges && !sent && !(conclusion && lastReply && await addChangesToReply(mailbox, lastReply, changes))) {
    await reportChanges(mailbox, run, changes);
  }
  if (changes) await forwardTakenOverResult(mailbox, run, changes);
  await closeContinuedRequests(mailbox, run);
  if (run.stop || await store.read((reader) => isRunWithdrawn(reader, run))) await cancelRunRequests(mailbox, run);
  await store.transact(async (tx) => {
    const answer = !shouldReply && lastReply && await getMessage(tx, lastReply.id);
    if (answer) tx.set(keys.message(answer.id), { ...answer, run: usage });
    const takenOverId = changes?.takesOver;
    if (takenOverId) await discardPendingChanges(tx, run.thread, (report) => report.changes.id === takenOverId);
    if (await hasPendingAssignment(tx, run)) saveRun(tx, { ...run, ended: true });
    else deleteRun(tx, id);
    tx.publishTopic(topics.agents);
  });
  return sent;
}

async function sendRunReply(
  mailbox: Mailbox,
  run: Run,
  { id, text, directoryNote, usage, changes, origin = NO_DISPATCH_ORIGIN, ...result }: RunResult,
  closesRequest: boolean,
): Promise<SendResult | undefined> {
  // A run that could not take the request's pending changes over must not close it as done without them.
  const untaken = result.status === "done" && changes?.summary.state === "none" &&
    await mailbox.store.read((reader) => findUntakenReport(reader, run, changes.takesOver));
  const untakenNote = untaken && `The changes of #${untaken.id} still wait for the user.`;
  const waitsForUser = Boolean(untaken) || (result.status === "done" && changes?.summary.state === "pending");
  const status = waitsForUser ? "needs_input" : result.status;
  const alternatives = status === "failed" &&
    await mailbox.store.read((reader) => findAlternatives(reader, mailbox, run));
  const notes = [alternatives, changes?.text, untakenNote, directoryNote];
  const answer = createAnswerContent(text, notes.filter(Boolean).join("\n"));
  const content = { ...answer, files: omitIfEmpty([...answer.files ?? [], ...changes?.files ?? []]) };
  const sendReply = (draft: Partial<Draft>): Promise<SendResult | undefined> =>
    // A requester that is an agent cannot apply changes, so a report of pending ones starts no run.
    replyAsAgent(mailbox, { ...run, origin: waitsForUser ? NO_DISPATCH_ORIGIN : origin }, {
      ...content,
      isStoppedByUser: run.stop && status === "failed",
      ...draft,
    });
  const report = { usage, changes: changes?.summary, copiesUser: waitsForUser };
  const closingTargetId = closesRequest && await mailbox.store.read((reader) => findClosingTarget(reader, run));
  const closingReply = closingTargetId && await sendReply({ ...report, key: id, replyTo: closingTargetId, status });
  if (closingTargetId === run.message) return closingReply || undefined;
  const reply = await sendReply({
    key: `${id} answer`,
    replyTo: run.message,
    statusLabel: status,
    ...!closingTargetId && report,
  });
  return closingTargetId ? closingReply || undefined : reply;
}

/** Returns the sentence that names the available agents, if the account of the run's agent is at a usage limit. */
async function findAlternatives(reader: StoreReader, mailbox: Mailbox, run: Run): Promise<string | undefined> {
  const [chat, trigger] = await Promise.all([getChat(reader, run.agent), getMessage(reader, run.message)]);
  if (!trigger || findActivePause(chat?.agent, mailbox.now())?.cause !== "usage_limit") return undefined;
  const dispatch = trigger.dispatch ?? { origin: { depth: 0, token: run.token }, workspace: run.workspace ?? {} };
  return await formatAvailableAgents(reader, mailbox, trigger.from, dispatch);
}

/** Returns how the agent has concluded its work before its run ends: by giving up, or with an unanswered question. */
export async function findOwnConclusion(reader: StoreReader, run: Run): Promise<"gave_up" | "asking" | undefined> {
  const lastReply = await findLastReply(reader, run);
  if (lastReply?.status === "needs_input") return await hasReadAnswer(reader, lastReply) ? undefined : "asking";
  const state = run.request === undefined ? undefined : await getRequest(reader, run.request)
    .then((request) => request && getRecipientState(request, run.agent));
  return [lastReply?.status, state].some((status) => status === "failed" || status === "rejected")
    ? "gave_up"
    : undefined;
}

/**
 * Returns the id of the message that the run's result replies to in order to close the request. If someone other than
 * the requester triggered the run, that is the request itself, unless the requester is a token: a token must not
 * receive the output of a run that had another principal's permissions.
 */
async function findClosingTarget(reader: StoreReader, run: Run): Promise<number> {
  const [trigger, request] = await getMessages(reader, [run.message, run.request ?? run.message]);
  const repliesToRequest = request && request.from !== trigger.from &&
    !await findReservingToken(reader, getChatName(request.from));
  return repliesToRequest ? request.id : run.message;
}

/** Whether the run's request has been cancelled or reopened, or is a job that was requeued for its group. */
export async function isRunWithdrawn(reader: StoreReader, { request: id, agent }: Run): Promise<boolean> {
  const request = id === undefined ? undefined : await getMessage(reader, id);
  if (!isRequest(request)) return false;
  const state = getRecipientState(request, agent);
  return getRequestState(request) === "cancelled" || state === "open" || (state === "rejected" && isJob(request));
}

/**
 * Cancels the open requests sent by the stopped `run` or by earlier runs of its conversation, since no run will read
 * the replies.
 */
async function cancelRunRequests(mailbox: Mailbox, run: Run): Promise<void> {
  const sentRequests = await mailbox.store.read(async (reader) =>
    getMessages(reader, await listIds(reader, keys.awaited(run.agent), { after: run.thread, limit: MAX_PAGE_SIZE }))
  );
  for (const { id } of sentRequests.filter(({ thread, askedFor = thread }) => askedFor === run.thread)) {
    await replyAsAgent(mailbox, { ...run, origin: NO_DISPATCH_ORIGIN }, { text: "", replyTo: id, status: "cancelled" });
  }
}

/**
 * Deletes dead runs that have no pending assignment. A killed run without a request cannot be reported as stalled, so
 * it ends as `failed`.
 */
export async function sweepRuns(mailbox: Mailbox): Promise<void> {
  const { store } = mailbox;
  for (const run of await store.read(listRuns)) {
    if (
      await store.read(async (reader) =>
        await isRunLive(reader, mailbox, run) || await hasPendingAssignment(reader, run)
      )
    ) continue;
    if (run.request !== undefined) await store.transact((tx) => deleteRun(tx, run.id));
    else await endRun(mailbox, { id: run.id, status: "failed", text: "This agent's run was killed. Send it again." });
  }
}

async function hasPendingAssignment(reader: StoreReader, { request: id, agent }: Run): Promise<boolean> {
  const request = id === undefined ? undefined : await getMessage(reader, id);
  // A reopened request belongs to the next run.
  return isRequest(request) && getWorkers(request).includes(agent);
}

async function findLastReply(reader: StoreReader, { agent, message, after }: Run): Promise<Message | undefined> {
  const trigger = await getMessage(reader, message);
  const ids = trigger
    ? await listIds(reader, keys.thread(trigger.thread), { after, limit: MAX_PAGE_SIZE, reverse: true })
    : [];
  return (await getMessages(reader, ids))
    .find(({ from, to, status, notice }) =>
      from === agent && (to.includes(trigger!.from) || status === "needs_input") && status !== "working" && !notice
    );
}

/** Whether the agent has read an answer to its question. An unread answer starts the next run. */
async function hasReadAnswer(reader: StoreReader, { id, from, to, thread }: Message): Promise<boolean> {
  const laterMessages = await getMessages(
    reader,
    await listIds(reader, keys.thread(thread), { after: id, limit: MAX_PAGE_SIZE }),
  );
  const answers = laterMessages.filter((message) => to.includes(message.from)).map(({ id }) => id);
  return (await getDeliveries(reader, keys.read(from), answers)).length > 0;
}
