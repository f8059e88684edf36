/** A queued job wakes one idle group member, and wakes the next member only if it is still unclaimed after a delay. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { JOB_WAKE_DELAY_MS } from "../../../limits.ts";
import type { Chat } from "../../model/chat.ts";
import type { Counters } from "../../model/counters.ts";
import { updateCounters } from "../../storage/counters.ts";
import { listReadyJobs, type ReadyJob, saveQueueEntry } from "../../storage/queues.ts";

/** Number of jobs at the head of a queue that can each wake a member concurrently. */
const MAX_CONCURRENT_JOB_WAKES = 50;

export interface JobWake {
  readonly job: ReadyJob;
  /** Delay in ms until this member may be woken for `job`. */
  readonly delayMs: number;
}

/**
 * Finds the job whose wake is due first for `chat`. After a wake without a claim, only jobs newer than `jobWakeAt`
 * count.
 */
export async function findNextJobWake(
  reader: StoreReader,
  chat: Chat,
  { claimed, jobWakeAt = -Infinity }: Counters,
  now: number,
  initialDelayMs: number = JOB_WAKE_DELAY_MS.first,
): Promise<JobWake | undefined> {
  // The wake of a blocked member would delay that of the next member.
  if (claimed || chat.activity?.error) return undefined;
  const getRemainingMs = (at: number, ms: number): number => Math.max(0, ms - Math.abs(now - at));
  const wakes = (await listReadyJobs(reader, chat, MAX_CONCURRENT_JOB_WAKES)).filter(({ since }) => since > jobWakeAt)
    .map((job) => {
      const lastWake = Math.max(jobWakeAt, job.wokeAt ?? -Infinity);
      return {
        job,
        delayMs: Math.max(getRemainingMs(job.since, initialDelayMs), getRemainingMs(lastWake, JOB_WAKE_DELAY_MS.next)),
      };
    });
  return wakes.sort((a, b) => a.delayMs - b.delayMs).at(0);
}

export async function recordJobWake(tx: Transaction, chat: Chat, job: ReadyJob, now: number): Promise<void> {
  const { id, group, since, excludedWorkers } = job;
  saveQueueEntry(tx, group, id, { since, excludedWorkers, wokeAt: now });
  await updateCounters(tx, chat.id, (counters) => counters.jobWakeAt = now);
}
