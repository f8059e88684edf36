/**
 * Zeroes the unused bytes of a SQLite file's pages, in which SQLite leaves deleted records. The layout is that of
 * https://www.sqlite.org/fileformat2.html. No byte in use changes, so an interrupted write cannot corrupt the file.
 */
import { createCorruptionError } from "../../errors.ts";

/** Deno KV's table has no rowid, so its records are in index b-trees. */
const INDEX_PAGE_TYPE = { interior: 2, leaf: 10 } as const;
/** The pointer map's entry types for a b-tree's root page and its other pages. */
const BTREE_ENTRY_TYPES: readonly number[] = [1, 5];
const POINTER_MAP_ENTRY_BYTES = 5;
const PAGE_NUMBER_BYTES = 4;
const FREEBLOCK_HEADER_BYTES = 4;
const MIN_CELL_BYTES = 4;
/** SQLite stores nothing in the page at this offset, and locks bytes of it. */
const LOCK_BYTE_OFFSET = 2 ** 30;
const WAL_HEADER_BYTES = 32;
const WAL_FRAME_HEADER_BYTES = 24;

/** The part of a cell's payload that is stored in a linked list of overflow pages. */
interface OverflowChain {
  readonly firstPage: number;
  readonly payloadBytes: number;
}

interface IndexPageLayout {
  /** The byte ranges in use, as `[start, end]` with `end` exclusive. */
  readonly usedRanges: readonly [number, number][];
  readonly overflowChains: readonly OverflowChain[];
}

/**
 * Requires an `auto_vacuum` database with an empty WAL, and SQLite's write lock. Use a new instance each time that the
 * lock is acquired, since it caches the pointer map.
 */
export class PageScrubber {
  readonly #file: Deno.FsFile;
  readonly #pageBytes: number;
  readonly #pointerMapPages = new Map<number, DataView>();

  constructor(file: Deno.FsFile, pageBytes: number) {
    this.#file = file;
    this.#pageBytes = pageBytes;
  }

  /** Scrubs `pageNumber` and its overflow chains if it is an index b-tree page. Throws if its layout is inconsistent. */
  scrubPage(pageNumber: number): void {
    if (!this.#isBtreePage(pageNumber)) return;
    const page = this.#readPage(pageNumber);
    if (page.getUint8(0) !== INDEX_PAGE_TYPE.leaf && page.getUint8(0) !== INDEX_PAGE_TYPE.interior) return;
    const { usedRanges, overflowChains } = parseIndexPage(page);
    this.#zeroUnusedBytes(pageNumber, page, usedRanges);
    for (const chain of overflowChains) this.#scrubOverflowChain(chain);
  }

  /** The last page of a chain can end with the content of a freed page that it has replaced. */
  #scrubOverflowChain({ firstPage, payloadBytes }: OverflowChain): void {
    const capacity = this.#pageBytes - PAGE_NUMBER_BYTES;
    let [pageNumber, remainingBytes] = [firstPage, payloadBytes];
    for (; remainingBytes > capacity; remainingBytes -= capacity) {
      pageNumber = readFileRange(this.#file, this.#getOffset(pageNumber), PAGE_NUMBER_BYTES).getUint32(0);
    }
    const page = this.#readPage(pageNumber);
    if (page.getUint32(0) !== 0) throw createCorruptionError();
    this.#zeroUnusedBytes(pageNumber, page, [[0, PAGE_NUMBER_BYTES + remainingBytes]]);
  }

  #zeroUnusedBytes(pageNumber: number, page: DataView, usedRanges: IndexPageLayout["usedRanges"]): void {
    const [original, scrubbed] = [new Uint8Array(page.buffer), new Uint8Array(page.byteLength)];
    for (const [start, end] of usedRanges) scrubbed.set(original.subarray(start, end), start);
    if (process.getBuiltinModule("node:buffer").Buffer.compare(original, scrubbed) === 0) return;
    this.#file.seekSync(this.#getOffset(pageNumber), Deno.SeekMode.Start);
    for (let offset = 0; offset < scrubbed.length;) offset += this.#file.writeSync(scrubbed.subarray(offset));
  }

  /** Page 1 has only the schema. From page 2, each pointer map page describes the pages up to the next one. */
  #isBtreePage(pageNumber: number): boolean {
    const lockBytePage = LOCK_BYTE_OFFSET / this.#pageBytes + 1;
    if (pageNumber < 2 || pageNumber === lockBytePage) return false;
    const groupSize = Math.floor(this.#pageBytes / POINTER_MAP_ENTRY_BYTES) + 1;
    let mapPageNumber = pageNumber - (pageNumber - 2) % groupSize;
    if (mapPageNumber === lockBytePage) mapPageNumber++;
    if (pageNumber === mapPageNumber) return false;
    const mapPage = this.#pointerMapPages.get(mapPageNumber) ?? this.#readPage(mapPageNumber);
    this.#pointerMapPages.set(mapPageNumber, mapPage);
    return BTREE_ENTRY_TYPES.includes(mapPage.getUint8((pageNumber - mapPageNumber - 1) * POINTER_MAP_ENTRY_BYTES));
  }

  #readPage(pageNumber: number): DataView {
    return readFileRange(this.#file, this.#getOffset(pageNumber), this.#pageBytes);
  }

  #getOffset(pageNumber: number): number {
    if (pageNumber < 1) throw createCorruptionError();
    return (pageNumber - 1) * this.#pageBytes;
  }
}

/** Lists the page number of each frame in the WAL at `walPath`, including obsolete frames. */
export function listWalPages(walPath: string, pageBytes: number): number[] {
  using file = Deno.openSync(walPath);
  const frameBytes = WAL_FRAME_HEADER_BYTES + pageBytes;
  const frameCount = Math.max(0, Math.floor((file.statSync().size - WAL_HEADER_BYTES) / frameBytes));
  return Array.from(
    { length: frameCount },
    (_, index) => readFileRange(file, WAL_HEADER_BYTES + index * frameBytes, PAGE_NUMBER_BYTES).getUint32(0),
  );
}

/** Throws unless the cells, freeblocks and fragments add up to exactly the page's content area. */
function parseIndexPage(page: DataView): IndexPageLayout {
  const isInterior = page.getUint8(0) === INDEX_PAGE_TYPE.interior;
  const [cellCount, contentStart, fragmentBytes] = [page.getUint16(3), page.getUint16(5), page.getUint8(7)];
  const headerBytes = isInterior ? 12 : 8;
  const usedRanges: [number, number][] = [[0, headerBytes + 2 * cellCount]];
  const overflowChains: OverflowChain[] = [];
  let accountedBytes = contentStart + fragmentBytes;
  for (let index = 0; index < cellCount; index++) {
    const start = page.getUint16(headerBytes + 2 * index);
    const { value: payloadBytes, end: payloadStart } = readVarint(page, start + (isInterior ? PAGE_NUMBER_BYTES : 0));
    const localBytes = getLocalPayloadBytes(payloadBytes, page.byteLength);
    let end = payloadStart + localBytes;
    if (localBytes < payloadBytes) {
      overflowChains.push({ firstPage: page.getUint32(end), payloadBytes: payloadBytes - localBytes });
      end += PAGE_NUMBER_BYTES;
    }
    usedRanges.push([start, end]);
    accountedBytes += Math.max(MIN_CELL_BYTES, end - start);
  }
  for (
    let [previous, start] = [0, page.getUint16(1)];
    start !== 0;
    [previous, start] = [start, page.getUint16(start)]
  ) {
    if (start <= previous) throw createCorruptionError();
    usedRanges.push([start, start + FREEBLOCK_HEADER_BYTES]);
    accountedBytes += page.getUint16(start + 2);
  }
  if (accountedBytes !== page.byteLength) throw createCorruptionError();
  return { usedRanges, overflowChains };
}

/** Returns how many of an index cell's `payloadBytes` are stored in its b-tree page. */
function getLocalPayloadBytes(payloadBytes: number, pageBytes: number): number {
  const [minBytes, maxBytes] = [32, 64].map((fraction) => Math.floor((pageBytes - 12) * fraction / 255) - 23);
  if (payloadBytes <= maxBytes) return payloadBytes;
  const localBytes = minBytes + (payloadBytes - minBytes) % (pageBytes - PAGE_NUMBER_BYTES);
  return localBytes <= maxBytes ? localBytes : minBytes;
}

function readVarint(page: DataView, start: number): { value: number; end: number } {
  for (let [value, offset] = [0, start];; offset++) {
    const byte = page.getUint8(offset);
    value = value * 128 + (byte & 0x7f);
    if (byte < 0x80) return { value, end: offset + 1 };
  }
}

function readFileRange(file: Deno.FsFile, offset: number, length: number): DataView {
  const bytes = new Uint8Array(length);
  file.seekSync(offset, Deno.SeekMode.Start);
  if (file.readSync(bytes) !== length) throw new Error(`Cannot read ${length} bytes at offset ${offset}`);
  return new DataView(bytes.buffer);
}
