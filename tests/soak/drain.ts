// Worker processes drain a queue of interdependent jobs and are killed while they work.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connectStdioChat } from "../support/chat.ts";
import { createRange, sendMessages } from "../support/mail.ts";
import { createSeededRandom } from "../support/random.ts";

/** Throws if a job starts early, has two workers, is lost, or stalls unreported. Returns what has happened. */
export async function drainQueue(sandbox, { workers, jobs, killEvery, seed }) {
  const random = createSeededRandom(seed);
  const lead = await connectStdioChat(sandbox, { name: "lead" });
  const needs = new Map(
    createRange(jobs).map((id) => [id, createRange(id > 1 ? random.below(4) : 0).map(() => 1 + random.below(id - 1))]),
  );
  await sendMessages(lead, jobs, (id) => ({ to: "#workers", text: `job ${id}`, request: true, needs: needs.get(id) }));

  const tally = { claims: 0, restarts: 0, stalls: 0 };
  const owners = new Map();
  const finished = new Set();
  /** Jobs whose worker stays dead until the requester has reopened them. */
  const abandoned = new Map();
  const over = new AbortController();

  function startJob(name, { id, text }) {
    assert.equal(text, `job ${id}`);
    assert.deepEqual(needs.get(id).filter((need) => !finished.has(need)), [], `#${id} started early`);
    assert.equal(owners.get(id) ?? name, name, `#${id} was claimed twice`);
    owners.set(id, name);
    tally.claims++;
  }

  /** Runs one worker process from start to exit. */
  async function runWorker(name) {
    const chat = await connectStdioChat(sandbox, { name, register: { groups: ["workers"] } });
    const claimJob = async () =>
      (await chat.inbox({ claim: true, wait: 50 }, { signal: over.signal }).catch(rethrowUnlessAborted))?.messages[0];
    const owed = (await chat.inbox({ view: "open", limit: 200 })).messages;
    for (let job = owed.find(({ claimed_by }) => claimed_by === name); !over.signal.aborted;) {
      job ??= await claimJob();
      if (!job) continue;
      startJob(name, job);
      const death = tally.claims % killEvery === 0 ? ++tally.restarts % 3 : undefined;
      if (death === 0) return await chat.kill();
      if (death === 1) {
        await chat.kill();
        return await new Promise((resolve) => abandoned.set(job.id, resolve));
      }
      finished.add(job.id);
      const closing = chat.send({ reply_to: job.id, status: "done", claim: true });
      // Killed in mid-call, so that the job may or may not be closed and the next one claimed.
      if (death === 2) return await Promise.allSettled([closing, sleep(random.below(4)).then(() => chat.kill())]);
      job = (await closing).next;
    }
  }

  function rethrowUnlessAborted(error) {
    if (!over.signal.aborted) throw error;
  }

  async function superviseJobs() {
    const done = [];
    while (done.length < jobs) {
      for (const { reply_to: id, status } of (await lead.inbox({ for: "all", wait: 50 })).messages) {
        if (status === "done") done.push(id);
        if (status !== "stalled" || !abandoned.has(id)) continue;
        owners.delete(id);
        await lead.send({ reply_to: id, status: "open" });
        tally.stalls++;
        abandoned.get(id)();
        abandoned.delete(id);
      }
    }
    assert.deepEqual(done.sort((a, b) => a - b), createRange(jobs));
    over.abort();
  }

  await Promise.all([
    superviseJobs(),
    ...createRange(workers).map(async (n) => {
      while (!over.signal.aborted) await runWorker(`worker-${n}`);
    }),
  ]);
  return tally;
}
