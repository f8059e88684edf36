/** Keeps the requests of a conversation consistent with its pending changes when a later run ends. */
import type { StoreReader } from "../../../kv/types.ts";
import type { Run } from "../../model/agent.ts";
import { NO_DISPATCH_ORIGIN } from "../../model/agent_policy.ts";
import { getWorkers } from "../../model/request_state.ts";
import { type ChangeReport, listChangeReports } from "../../storage/changes.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getRequest } from "../../storage/requests.ts";
import { replyAsAgent } from "../agents/reply_as_agent.ts";
import type { RunChanges } from "./report_changes.ts";

const FORWARDED_RESULTS = {
  applied: { status: "done", outcome: "are applied" },
  pending: { status: "needs_input", outcome: "are not applied yet" },
  discarded: { status: "failed", outcome: "were not applied" },
  none: { status: "failed", outcome: "were withdrawn" },
} as const;

/**
 * Gives the result of `run` to each other request whose pending changes it has taken over, since no run is left to
 * close that request. The text is fixed, because the requesters may differ.
 */
export async function forwardTakenOverResult(mailbox: Mailbox, run: Run, changes: RunChanges): Promise<void> {
  if (changes.takesOver === undefined) return;
  const reports = await mailbox.store.read((reader) => listChangeReports(reader, run.thread));
  const { status, outcome } = FORWARDED_RESULTS[changes.summary.state];
  const text = `The run for #${run.message} has taken over the changes for this request. They ${outcome}.`;
  const takenOver = reports.filter((report) => report.changes.id === changes.takesOver);
  for (const id of await mailbox.store.read((reader) => listWaitingRequestIds(reader, takenOver))) {
    if (id === run.request) continue;
    const draft = { text, status, changes: changes.summary, replyTo: id, key: `${run.id} ${id}` };
    await replyAsAgent(mailbox, { ...run, origin: NO_DISPATCH_ORIGIN }, draft);
  }
}

/** Returns the ids of the requests that wait for the pending changes of `reports`. */
export async function listWaitingRequestIds(reader: StoreReader, reports: readonly ChangeReport[]): Promise<number[]> {
  const ids = new Set<number>();
  for (const { answers, from, changes } of reports) {
    const request = changes.state === "pending" ? await getRequest(reader, answers) : undefined;
    if (request && getWorkers(request).includes(from)) ids.add(request.id);
  }
  return [...ids];
}

/** Returns the report of pending changes for the request of `run` that the run has not taken over. */
export async function findUntakenReport(
  reader: StoreReader,
  { agent, thread, request }: Run,
  takenOverId: string | undefined,
): Promise<ChangeReport | undefined> {
  if (request === undefined) return undefined;
  return (await listChangeReports(reader, thread)).find(({ from, answers, changes }) =>
    from === agent && answers === request && changes.state === "pending" && changes.id !== takenOverId
  );
}
