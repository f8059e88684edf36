import type { StoreEntry, StoreKey, Transaction } from "../../kv/types.ts";

/** Converts a mailbox from one format to the next, with exclusive access. */
export interface Migration {
  /** Runs in the commit that blocks access by older versions. */
  begin?(tx: Transaction): void | Promise<void>;
  readonly passes: readonly MigrationPass[];
}

/** An iteration, in ascending key order, over the entries whose key is `over` plus one part. */
export interface MigrationPass<T = unknown> {
  readonly over: StoreKey;
  /**
   * Commits exactly once for each entry, even after a crash or with concurrent processes. An entry that `change` adds
   * under `over` may or may not be visited.
   */
  change(tx: Transaction, entry: StoreEntry<T>): void | Promise<void>;
}
