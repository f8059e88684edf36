/** Totals the runs of a period, for each agent and overall. Reads run records and no mail. */
import { MAX_RUN_SECONDS, MAX_TOTALLED_RUNS } from "../../../limits.ts";
import { canSeeRun, getUserId } from "../../model/access.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { ChatId } from "../../model/ids.ts";
import { isSameProject } from "../../model/names.ts";
import type { RunRecord } from "../../model/run_record.ts";
import { type CountedRun, listCountedRuns, type RunTotals, sumCountedRuns } from "../../model/run_totals.ts";
import { readAsCaller } from "../../services/identity/actor.ts";
import { listLiveRuns } from "../../services/liveness/agent_liveness.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { iterateRunRecords } from "../../storage/run_records.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";

/** How long before the period a run that ends in it can have started: its timeout, and an hour for its cleanup. */
const MAX_RUN_DURATION_MS = (MAX_RUN_SECONDS + 60 * 60) * 1000;

export interface PeriodTotals {
  /** The start of the period, which ends now. */
  readonly since: string;
  /** The project that the totals are filtered to. */
  readonly project?: string;
  /** Sorted by address. */
  readonly agents: readonly (RunTotals & { readonly agent: string })[];
  readonly total: RunTotals;
  /** Set if only the latest `MAX_TOTALLED_RUNS` runs were read. */
  readonly incomplete?: true;
}

/** Counts, in full, each run that has ended in the last `seconds` or is still running. */
export async function readRunTotals(mailbox: Mailbox, context: CallContext, seconds: number): Promise<PeriodTotals> {
  const now = mailbox.now();
  const since = Math.max(0, now - seconds * 1000);
  const listLiveIds = async (): Promise<string[]> =>
    (await readAsCaller(mailbox, context, (reader) => listLiveRuns(reader, mailbox))).map(({ id }) => id);
  // Read before and after the records, so that a run that ends or starts meanwhile is not counted as killed.
  const earlierLiveIds = await listLiveIds();
  const { records, incomplete } = await listRecords(mailbox, since - MAX_RUN_DURATION_MS);
  const liveIds = new Set([...earlierLiveIds, ...await listLiveIds()]);
  const periodRecords = records.filter((record) =>
    canSeeRun(context, record) && (record.updatedAt >= since || liveIds.has(record.id))
  );
  return await mailbox.store.read(async (reader) => {
    const formatter = new AddressFormatter(reader, context, getUserId(context));
    const project = await formatter.getProjectFilter();
    const runs: CountedRun[] = [];
    for (const record of periodRecords) {
      const isInProject = project === undefined ||
        isSameProject(await formatter.getChatProject(record.agent) ?? record.project, project);
      if (isInProject) runs.push(...listCountedRuns(record, liveIds.has(record.id), now));
    }
    const agents = await Promise.all(
      Array.from(Map.groupBy(runs, ({ agent }): ChatId => agent), async ([id, agentRuns]) => (
        { agent: await formatter.formatAddress(id), ...sumCountedRuns(agentRuns) }
      )),
    );
    agents.sort((a, b) => a.agent.localeCompare(b.agent));
    return { since: new Date(since).toISOString(), project, agents, total: sumCountedRuns(runs), incomplete };
  });
}

async function listRecords(
  { store }: Mailbox,
  startedAt: number,
): Promise<{ records: RunRecord[]; incomplete?: true }> {
  const records: RunRecord[] = [];
  for await (const record of iterateRunRecords(store, startedAt)) {
    if (records.length === MAX_TOTALLED_RUNS) return { records, incomplete: true };
    records.push(record);
  }
  return { records };
}
