/** Returns a job to its queue when its run has failed through a fault of the agent, such as a usage limit. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { omitIfEmpty } from "../../../util/arrays.ts";
import type { Run, RunUsage } from "../../model/agent.ts";
import type { ContentInput } from "../../model/draft.ts";
import { isGroupAgent } from "../../model/groups.ts";
import type { RequestMessage } from "../../model/message.ts";
import { getClaimer, getRecipientState, hasQueue } from "../../model/request_state.ts";
import { enqueueMissingRun } from "../../services/dispatch/reconcile_runs.ts";
import { assessRequest } from "../../services/liveness/request_snapshots.ts";
import { deleteRun, getRun, listAgents, signalSupervisor } from "../../storage/agents.ts";
import { discardContent, storeContent } from "../../storage/content.ts";
import { insertMessage } from "../../storage/insert_message.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage } from "../../storage/messages.ts";
import { applyRequestEvent, getRequest } from "../../storage/requests.ts";
import { acknowledgeUnstartedRequest } from "../../storage/watches.ts";
import type { RunChanges } from "../changes/report_changes.ts";
import { createAnswerContent } from "./answer_content.ts";

export interface RequeueOptions {
  /** What the run did, for the job's next worker. Absent if the run never reached the model. */
  readonly note?: string;
  /** Whether this agent has returned the job before. */
  readonly isRepeated: boolean;
}

interface RequeuedResult {
  readonly requeue: RequeueOptions;
  readonly usage?: RunUsage;
  readonly changes?: RunChanges;
}

/** Requeues the job of `run` and deletes the run. Returns false, and changes nothing, if the run holds no such job. */
export async function requeueJob(mailbox: Mailbox, run: Run, result: RequeuedResult): Promise<boolean> {
  const noteInput = await mailbox.store.read(async (reader) =>
    await isTriggeredByRequester(reader, run) ? createNoteContent(result) : undefined
  );
  const note = noteInput && await storeContent(mailbox, noteInput);
  const isRequeued = await mailbox.store.transact(async (tx) => {
    const [job, storedRun] = await Promise.all([findClaimedJob(tx, run), getRun(tx, run.id)]);
    if (!job || !storedRun || storedRun.stop) return false;
    const now = mailbox.now();
    const { request } = await applyRequestEvent(tx, job, { type: "requeue" }, now);
    deleteRun(tx, run.id);
    await enqueueMissingRun(tx, run.agent, job.id);
    if (note) {
      const { id: jobId, thread, groups, request: supersedes } = job;
      const reply = { thread, replyTo: jobId, answers: jobId, status: "open", supersedes, run: result.usage };
      await insertMessage(tx, { id: tx.allocateId(), from: run.agent, to: [], groups, at: now, ...reply }, note);
    }
    await signalJobAgents(tx, job);
    if (result.requeue.isRepeated) await acknowledgeRenewedPause(tx, mailbox, run, request);
    return true;
  });
  if (note && !isRequeued) await discardContent(mailbox, note);
  return isRequeued;
}

export async function findClaimedJob(
  reader: StoreReader,
  { request: id, agent }: Run,
): Promise<RequestMessage | undefined> {
  const job = await getRequest(reader, id);
  const isClaimed = job && hasQueue(job) && getClaimer(job) === agent && getRecipientState(job, agent) === "working";
  return isClaimed ? job : undefined;
}

/** A run that another chat's mail started had that chat's permissions, so its output must not reach the next worker. */
async function isTriggeredByRequester(reader: StoreReader, { message, request }: Run): Promise<boolean> {
  const [trigger, job] = await Promise.all([getMessage(reader, message), getRequest(reader, request)]);
  return job !== undefined && trigger?.from === job.from;
}

function createNoteContent({ requeue: { note }, changes }: RequeuedResult): ContentInput | undefined {
  if (note === undefined) return undefined;
  const answer = createAnswerContent(note, changes?.text);
  return { ...answer, files: omitIfEmpty([...answer.files ?? [], ...changes?.files ?? []]) };
}

/** Signals the supervisors of the group's agents, which may have exited while the job was claimed. */
async function signalJobAgents(tx: Transaction, job: RequestMessage): Promise<void> {
  for (const chat of await listAgents(tx)) if (isGroupAgent(chat, job)) signalSupervisor(tx, chat);
}

/** Suppresses another system message about a pause that began before `run`, since each one starts a turn. */
async function acknowledgeRenewedPause(
  tx: Transaction,
  mailbox: Mailbox,
  run: Run,
  job: RequestMessage,
): Promise<void> {
  const { health: { pause, candidates = [] } } = await assessRequest(tx, mailbox, job);
  const isRenewed = pause && candidates.every(({ lastActiveAt }) => lastActiveAt < run.since);
  if (isRenewed) await acknowledgeUnstartedRequest(tx, job, mailbox.now());
}
