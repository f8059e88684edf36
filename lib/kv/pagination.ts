import type { KeyRange, Store, StoreEntry, StoreKey } from "./types.ts";

/** The default number of records per page. Each record is at most 64 KiB. */
export const SCAN_PAGE_SIZE = 200;

/** A key range whose `limit` is the page size. Default: `SCAN_PAGE_SIZE`. */
export type PaginationRange = KeyRange;

/** Yields all entries under `prefix` in pages, using a separate read for each page. */
export function scanPages<T>(
  store: Store,
  prefix: StoreKey,
  pagination?: PaginationRange,
): AsyncGenerator<StoreEntry<T>[]> {
  return paginateList((range) => store.read((reader) => reader.list<T>(prefix, range)), pagination);
}

/** Yields the non-empty pages that successive calls to `list` return. */
export async function* paginateList<T>(
  list: (range: KeyRange) => Promise<StoreEntry<T>[]>,
  { limit = SCAN_PAGE_SIZE, ...range }: PaginationRange = {},
): AsyncGenerator<StoreEntry<T>[]> {
  while (true) {
    const page = await list({ ...range, limit });
    if (page.length > 0) yield page;
    if (page.length < limit) return;
    range = { ...range, [range.reverse ? "before" : "after"]: page[limit - 1].id };
  }
}
