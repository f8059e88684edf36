import type { KvConnection } from "../../connection.ts";
import { parseStoredValue } from "../../direct_reader.ts";
import type { ReadCache } from "../../read_cache.ts";
import { serializeKey } from "../../store_key.ts";
import type { KeyRange, StoreKey, StoreReader } from "../../types.ts";

class StaleCacheError extends Error {}

/**
 * Saves round trips to a hosted database: runs `work` against `cache` while concurrently validating the head, and
 * reruns `work` against `directReader` if the head has changed.
 */
export async function readWithSpeculativeCache<T>(
  connection: KvConnection,
  directReader: StoreReader,
  cache: ReadCache,
  work: (reader: StoreReader) => Promise<T>,
): Promise<T> {
  const cacheValidation = connection.execute("read", (kv) => cache.isCurrent(kv)).then((isCurrent) => {
    if (!isCurrent) throw new StaleCacheError();
  });
  const awaitValidation = async <V>(pendingRead: Promise<V>): Promise<V> =>
    (await Promise.all([pendingRead, cacheValidation]))[0];
  const [validation, outcome] = await Promise.allSettled([
    cacheValidation,
    work({
      get: async <V>(key: StoreKey) =>
        cache.has(serializeKey(key))
          ? parseStoredValue<V>(await cache.get(serializeKey(key)))
          : await awaitValidation(directReader.get<V>(key)),
      list: <V>(prefix: StoreKey, range?: KeyRange) => awaitValidation(directReader.list<V>(prefix, range)),
    }),
  ]);
  if (validation.status === "rejected") {
    if (validation.reason instanceof StaleCacheError) return await work(directReader);
    throw validation.reason;
  }
  if (outcome.status === "rejected") throw outcome.reason;
  return outcome.value;
}
