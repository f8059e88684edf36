import { openStore } from "../kv/store.ts";
import type { Store } from "../kv/types.ts";
import { createFormatChangedError, FORMAT, requireKnownFormat } from "./storage/format.ts";
import { keys } from "./storage/keys.ts";
import { type Mailbox, requireReady } from "./storage/mailbox.ts";
import { MemoryLimiter } from "./storage/memory_limiter.ts";

export interface OpenMailboxOptions {
  /** Default: the system's clock. */
  readonly now?: () => number;
  /** Whether to allow a mailbox with an incomplete import. Default: false. */
  readonly forImport?: boolean;
  /** Called during a migration, with the number of records that are done. */
  readonly onProgress?: (done: number) => void;
}

/** Opens the mailbox at `location` (see `openStore`). Initializes an empty store, and migrates an older format. */
export async function openMailbox(location: string | undefined, options: OpenMailboxOptions = {}): Promise<Mailbox> {
  const store = await openStore(location);
  try {
    return await openMailboxInStore(store, options);
  } catch (error) {
    store.close();
    throw error;
  }
}

/** `openMailbox` for a `store` that is already open. */
export async function openMailboxInStore(
  store: Store,
  { now = Date.now, forImport, onProgress }: OpenMailboxOptions = {},
): Promise<Mailbox> {
  const format = await findFormat(store);
  requireKnownFormat(format);
  if (format !== FORMAT) await (await import("./migrations/migrate.ts")).migrateStore(store, onProgress);
  await Promise.all([
    store.setPrecondition(keys.format, FORMAT, createFormatChangedError),
    forImport || store.read(requireReady),
  ]);
  return { store, now, closing: new AbortController(), limiter: new MemoryLimiter(), stopObservations: new Map() };
}

/** Returns the value of the format key. Sets it to `FORMAT` first if `store` is empty. */
async function findFormat(store: Store): Promise<unknown> {
  const read = (): Promise<unknown> => store.read((reader) => reader.get(keys.format));
  const format = await read();
  if (format !== undefined) return format;
  if (await store.isEmpty()) {
    await store.transact(async (tx) => await tx.get(keys.format) ?? tx.set(keys.format, FORMAT));
  }
  return await read();
}
