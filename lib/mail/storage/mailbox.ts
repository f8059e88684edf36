import type { Store, StoreReader } from "../../kv/types.ts";
import { AppError } from "../../util/app_error.ts";
import { createFormatChangedError, FORMAT } from "./format.ts";
import { keys } from "./keys.ts";
import { MemoryLimiter } from "./memory_limiter.ts";

export interface Mailbox {
  readonly store: Store;
  /** Returns the Unix time in milliseconds. */
  now(): number;
  /** Aborting this controller ends every long poll as if it had timed out. */
  readonly closing: AbortController;
  /** Limits the memory that large payloads use. */
  readonly limiter: MemoryLimiter;

  /**
   * The time at which this process first observed each worker as stopped. An entry is valid only for its
   * `lastActiveAt`.
   */
  readonly stopObservations: Map<string, { readonly lastActiveAt: number; readonly since: number }>;
  /**
   * Starts a supervisor for agents with queued runs. Set only in a process under the owner's account. Never rejects.
   */
  ensureSupervisor?: () => Promise<void>;
  /** Starts the supervisor before a send to `recipientNames`, if one of them is an agent that has none. */
  prestartSupervisor?: (recipientNames: readonly string[]) => void;
  /** The pending background update of the bulk indexes in this process, if any. */
  indexing?: Promise<void>;
}

export async function requireReady(reader: StoreReader): Promise<void> {
  const [format, importing] = await Promise.all([reader.get(keys.format), reader.get(keys.importing)]);
  if (format !== FORMAT) throw createFormatChangedError();
  if (importing === undefined) return;
  throw new AppError("importing", 'An import into this mailbox is incomplete. Wait for it, or run "import" again.');
}
