import { wrapLocalStoreError } from "./errors.ts";

/** A connection to a local or hosted KV database. */
export interface KvConnection {
  /** Executes `call`, possibly twice, so a commit must include a check that makes a duplicate fail. */
  execute<T>(kind: "read" | "commit", call: (kv: Deno.Kv) => Promise<T>): Promise<T>;
  watch(key: Deno.KvKey): ReadableStream<Deno.KvEntryMaybe<unknown>[]>;
  close(): void;
}

/** Creates a connection to an in-process database, which needs no timeouts or retries. */
export function createDirectConnection(kv: Deno.Kv): KvConnection {
  return {
    execute: (kind, call) =>
      kind === "read" ? call(kv).catch((error) => Promise.reject(wrapLocalStoreError(error))) : call(kv),
    watch: (key) => kv.watch([key]),
    close: () => kv.close(),
  };
}
