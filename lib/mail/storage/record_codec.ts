/** Reads and writes records whose stored field names differ from their names in code. */
import { scanPages } from "../../kv/pagination.ts";
import type { KeyRange, Store, StoreEntry, StoreKey, StoreReader, Transaction } from "../../kv/types.ts";
import { createFieldMapper, type FieldMapper, type FieldNames } from "../../util/field_mapper.ts";

export interface RecordCodec<T> extends FieldMapper<T> {
  get(reader: StoreReader, key: StoreKey): Promise<T | undefined>;
  list(reader: StoreReader, prefix: StoreKey, range?: KeyRange): Promise<StoreEntry<T>[]>;
  /** Yields all entries under `prefix` in pages, outside any transaction. */
  iteratePages(store: Store, prefix: StoreKey): AsyncGenerator<StoreEntry<T>[]>;
  set(tx: Transaction, key: StoreKey, value: T): void;
}

export function createRecordCodec<T>(names: FieldNames<T>): RecordCodec<T> {
  const { encode, decode } = createFieldMapper(names);
  const decodeEntry = ({ id, value }: StoreEntry<object>): StoreEntry<T> => ({ id, value: decode(value) });
  return {
    encode,
    decode,
    get: (reader, key) => reader.get<object>(key).then((stored) => stored && decode(stored)),
    list: async (reader, prefix, range) => (await reader.list<object>(prefix, range)).map(decodeEntry),
    async *iteratePages(store, prefix): AsyncGenerator<StoreEntry<T>[]> {
      for await (const page of scanPages<object>(store, prefix)) yield page.map(decodeEntry);
    },
    set: (tx, key, value) => tx.set(key, encode(value)),
  };
}
