/** Run records, keyed by start time, so that a period is one key range. */
import { scanPages } from "../../kv/pagination.ts";
import type { Store, StoreKey, StoreReader, Transaction } from "../../kv/types.ts";
import type { RunRecord } from "../model/run_record.ts";
import { keys } from "./keys.ts";

/** The digits of the greatest time that a `Date` holds. */
const TIME_DIGITS = 16;

export function getRunRecord(reader: StoreReader, id: string, startedAt: number): Promise<RunRecord | undefined> {
  return reader.get(getRecordKey({ id, startedAt }));
}

export function saveRunRecord(tx: Transaction, record: RunRecord): void {
  tx.set(getRecordKey(record), record);
}

/** Yields the records of the runs that started at or after `startedAt`, newest first. */
export async function* iterateRunRecords(store: Store, startedAt: number = 0): AsyncGenerator<RunRecord> {
  for await (
    const page of scanPages<RunRecord>(store, keys.runRecords, { after: encodeTime(startedAt), reverse: true })
  ) {
    yield* page.map(({ value }) => value);
  }
}

function getRecordKey({ id, startedAt }: Pick<RunRecord, "id" | "startedAt">): StoreKey {
  return [...keys.runRecords, `${encodeTime(startedAt)} ${id}`];
}

function encodeTime(ms: number): string {
  return String(Math.max(0, Math.floor(ms))).padStart(TIME_DIGITS, "0");
}
