/** The state of a run's changes, which is stored in each message that reports them. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../limits.ts";
import type { ChangeState, ChangeSummary } from "../model/changes.ts";
import type { Message } from "../model/message.ts";
import { keys } from "./keys.ts";
import { listIds } from "./message_ids.ts";
import { getMessages } from "./messages.ts";

export type ChangeReport = Message & { readonly changes: ChangeSummary & { readonly id: string } };

export function isChangeReport(message: Message | undefined): message is ChangeReport {
  return message?.changes?.id !== undefined;
}

/** Returns the reports among the latest `MAX_PAGE_SIZE` replies in `thread`, newest first. */
export async function listChangeReports(reader: StoreReader, thread: number): Promise<ChangeReport[]> {
  const ids = await listIds(reader, keys.thread(thread), { limit: MAX_PAGE_SIZE, reverse: true });
  return (await getMessages(reader, ids)).filter(isChangeReport);
}

export function saveChangeState(tx: Transaction, report: ChangeReport, state: ChangeState): void {
  tx.set(keys.message(report.id), { ...report, changes: { ...report.changes, state } });
}

/** Discards the pending changes of the reports in `thread` that `predicate` selects. */
export async function discardPendingChanges(
  tx: Transaction,
  thread: number,
  predicate: (report: ChangeReport) => boolean,
): Promise<void> {
  for (const report of await listChangeReports(tx, thread)) {
    if (report.changes.state === "pending" && predicate(report)) saveChangeState(tx, report, "discarded");
  }
}
