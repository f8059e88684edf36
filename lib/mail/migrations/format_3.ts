/**
 * Format 3 adds the indexes of watches and of requesters. In format 2, an `awaited` entry held the time of the last
 * `unattended` message.
 */
import type { Transaction } from "../../kv/types.ts";
import { keys } from "../storage/keys.ts";
import { trackRequester } from "../storage/requesters.ts";
import { getOpenRequest } from "../storage/requests.ts";
import { acknowledgeUnstartedRequest, updateWatches } from "../storage/watches.ts";
import type { Migration } from "./migration.ts";

export const format3Migration: Migration = {
  passes: [{ over: keys.openRequests, change: (tx, { id }) => addToIndexes(tx, Number(id)) }],
};

async function addToIndexes(tx: Transaction, id: number): Promise<void> {
  const request = await getOpenRequest(tx, id);
  const key = request && [...keys.awaited(request.from), id];
  const reportedAt = key && await tx.get(key);
  // Skip entries that the migration from format 1 has already written in format 3.
  if (!request || !key || Array.isArray(reportedAt)) return;
  tx.delete(key);
  trackRequester(tx, request.from, 0);
  await updateWatches(tx, request);
  if (typeof reportedAt === "number" && reportedAt > 0) await acknowledgeUnstartedRequest(tx, request, reportedAt);
}
