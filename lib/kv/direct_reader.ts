import { decodeUtf8 } from "../util/utf8.ts";
import type { BatchingReader } from "./batching_reader.ts";
import type { KeyRange, StoreKey, StoreReader } from "./types.ts";

export function parseStoredValue<T>(text: string | undefined): T {
  return text === undefined ? undefined as T : JSON.parse(text);
}

export function createDirectReader(reader: BatchingReader): StoreReader {
  return {
    get: async <T>(key: StoreKey) => parseStoredValue<T>(decodeUtf8(await reader.get(key))),
    list: async <T>(prefix: StoreKey, range?: KeyRange) =>
      (await reader.list(prefix, range)).map(({ id, value }) => ({
        id,
        value: parseStoredValue<T>(decodeUtf8(value)),
      })),
  };
}
