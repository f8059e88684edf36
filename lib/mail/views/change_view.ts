/** Builds the views of the changes that editing runs have reported. */
import type { StoreReader } from "../../kv/types.ts";
import { isChangeReportFile } from "../model/changes.ts";
import type { Message } from "../model/message.ts";
import { type ChangeReport, isChangeReport, listChangeReports } from "../storage/changes.ts";

export interface ChangeView extends Readonly<Pick<ChangeReport, "id" | "changes">> {
  /** The names of the diff, the check's log and the review, as far as reply `id` has them attached. */
  readonly attachments: readonly string[];
  /** For discarded changes: the id of the agent's later report for the same request. */
  readonly replaced_by?: number;
}

/**
 * Returns one view for each change that `messages` report. They must be of one thread. A view's `id` is that of the
 * change's first report, since only that one has the attachments.
 */
export async function buildChangeViews(reader: StoreReader, messages: readonly Message[]): Promise<ChangeView[]> {
  const requested = messages.filter(isChangeReport);
  if (requested.length === 0) return [];
  const oldestFirst = [...requested, ...await listChangeReports(reader, requested[0].thread)]
    .sort((a, b) => a.id - b.id);
  const firstReports = [...Map.groupBy(oldestFirst, ({ changes }) => changes.id).values()].map(([first]) => first);
  return firstReports.filter((report) => requested.some(({ changes }) => changes.id === report.changes.id))
    .map(({ id, from, answers, changes, files = [] }) => ({
      id,
      changes,
      attachments: files.map(({ name }) => name).filter(isChangeReportFile),
      replaced_by: changes.state === "discarded" && answers !== undefined
        ? firstReports.findLast((later) => later.id > id && later.from === from && later.answers === answers)?.id
        : undefined,
    }));
}
