/** The interface that each record kind implements for export, import and pruning. */
import type * as z from "zod";
import { scanPages } from "../../kv/pagination.ts";
import type { StoreKey, Transaction } from "../../kv/types.ts";
import type { Mailbox } from "../storage/mailbox.ts";

/** Called with the id of the current message and the last id. */
export type ProgressCallback = (id: number, lastId: number) => void;

/** The context of a running export or import. */
export interface Transfer {
  readonly mailbox: Mailbox;
  /** The export's format version, which can be older than `FORMAT` in an import. */
  readonly format: number;
  /** The highest message id that the export covers. */
  readonly lastId: number;
  readonly onProgress?: ProgressCallback;
}

/** Stores one line of an export. */
export type RestoreStep = (tx: Transaction) => void | Promise<void>;

export interface PruneOptions {
  /** The cutoff timestamp: older records are deleted. */
  readonly before: number;
  /** If false, performs a dry run, which counts the expired records without deleting them. */
  readonly confirmed: boolean;
  readonly onProgress?: ProgressCallback;
}

export interface RecordKind<Line extends { type: string }, Pruned = void> {
  /** The schema of the kind's export line, discriminated by `type`. docs/backup.md describes it. */
  readonly line: z.ZodType<Line> & z.core.$ZodTypeDiscriminable;
  export(transfer: Transfer): AsyncIterable<Line>;
  /** Starts an import. The function that it returns is called with each line, in order. */
  import(transfer: Transfer): (line: Line) => RestoreStep | Promise<RestoreStep>;
  /** Deletes all records of this kind that an incomplete import has stored. */
  clear(mailbox: Mailbox): Promise<void>;
  /**
   * Deletes expired records and returns counts for the command's result. Absent for a kind that is only deleted
   * explicitly.
   */
  prune?(mailbox: Mailbox, options: PruneOptions): Promise<Pruned>;
}

/** Deletes each entry under `prefix`, and calls `deleteRelated` in the same transaction. */
export async function deleteEntriesByPrefix<T>(
  { store }: Mailbox,
  prefix: StoreKey,
  deleteRelated?: (tx: Transaction, value: T) => void | Promise<void>,
): Promise<void> {
  for await (const page of scanPages<T>(store, prefix)) {
    await Promise.all(page.map(({ id, value }) =>
      store.transact((tx) => {
        tx.delete([...prefix, id]);
        return deleteRelated?.(tx, value);
      })
    ));
  }
}

/**
 * Deletes the expired entries under `prefix`. Rechecks each entry in its transaction, because the entry can be renewed
 * concurrently.
 */
export async function clearExpired<T>(
  { store }: Mailbox,
  prefix: StoreKey,
  hasExpired: (value: T) => boolean,
): Promise<void> {
  for await (const page of scanPages<T>(store, prefix)) {
    await Promise.all(
      page.filter(({ value }) => hasExpired(value)).map(({ id }) =>
        store.transact(async (tx) => {
          const value = await tx.get<T>([...prefix, id]);
          if (value !== undefined && hasExpired(value)) tx.delete([...prefix, id]);
        })
      ),
    );
  }
}
