import type { StoreReader } from "../../../kv/types.ts";
import type { Run, RunUsage } from "../../model/agent.ts";
import { type ChatId, createChatId } from "../../model/ids.ts";
import { parseFullName } from "../../model/names.ts";
import { getRecipientState } from "../../model/request_state.ts";
import {
  type CHANGE_STATES,
  type ChangeCounts,
  createRunRecord,
  getRunOutcome,
  type SUPERVISOR_OUTCOMES,
} from "../../model/run_record.ts";
import { getRun } from "../../storage/agents.ts";
import { findChat, getChatProject } from "../../storage/chat_names.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getRequest } from "../../storage/requests.ts";
import { getRunRecord, saveRunRecord } from "../../storage/run_records.ts";
import { findClaimedJob, type RequeueOptions } from "../agents/requeue_job.ts";

export interface RunEnd {
  /** The run's id. */
  readonly id: string;
  readonly status: "done" | "failed";
  /** Takes precedence over `status`. */
  readonly outcome?: typeof SUPERVISOR_OUTCOMES[number];
  /** Set if `endRun` returns the run's job, if it has one, to its queue. */
  readonly requeue?: RequeueOptions;
  readonly usage: RunUsage;
  readonly changes?: ChangeCounts & { readonly state: typeof CHANGE_STATES[number] | "none" };
  /** `agent` is the reviewer's name or address. */
  readonly reviewRuns?: readonly { readonly agent: string; readonly usage: RunUsage }[];
}

/** Stores the final record of a run. Call it before the run is deleted. A repeated call has no effect. */
export function recordRunEnd(mailbox: Mailbox, { id, status, usage, ...end }: RunEnd): Promise<void> {
  return mailbox.store.transact(async (tx) => {
    const run = await getRun(tx, id);
    if (!run || (await getRunRecord(tx, id, run.since))?.outcome) return;
    const request = await getRequest(tx, run.request);
    const isRequeued = end.requeue && !run.stop && await findClaimedJob(tx, run);
    const outcome = isRequeued
      ? "requeued"
      : end.outcome ?? getRunOutcome(run, status, request && getRecipientState(request, run.agent));
    const { state, files = 0, insertions = 0, deletions = 0 } = end.changes ?? { state: "none" };
    saveRunRecord(tx, {
      ...createRunRecord(run, usage, mailbox.now()),
      outcome: outcome === "done" && state === "pending" ? "needs_input" : outcome,
      changes: state === "none" ? undefined : { state, files, insertions, deletions },
      reviewRuns: end.reviewRuns && await Promise.all(
        end.reviewRuns.map(async ({ agent, usage }) => ({ agent: await resolveReviewerId(tx, run, agent), usage })),
      ),
    });
  });
}

/** A name without a project denotes the agent in the project of the run's agent, or else the one for every project. */
async function resolveReviewerId(reader: StoreReader, { agent }: Run, address: string): Promise<ChatId> {
  const { name, project } = parseFullName(address);
  const chat = await findChat(reader, { name, project: project ?? await getChatProject(reader, agent) });
  return chat?.id ?? createChatId(name, project || undefined);
}
