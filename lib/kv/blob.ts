import { AppError } from "../util/app_error.ts";
import { splitIntoChunks } from "../util/arrays.ts";
import { encodeUtf8 } from "../util/utf8.ts";
import { COMMIT_LIMITS, MAX_VALUE_BYTES } from "./limits.ts";
import type { Store, StoreKey, Transaction } from "./types.ts";

/** Text or bytes that are too large for one value, stored in parts. */
export interface BlobRef {
  readonly id: string;
  readonly parts: number;
}

/** A blob that no record references, either because it is still being written or because it was released. */
interface UnreferencedBlob extends BlobRef {
  readonly since: number;
}

const UNREFERENCED_BLOBS_PREFIX: StoreKey = ["loose"];
const PARTS_PER_COMMIT = Math.floor(COMMIT_LIMITS.bytes / MAX_VALUE_BYTES);
/** Limits the response size of a hosted database and the memory that one read uses. */
const PARTS_PER_READ = 40;

function listPartKeys({ id, parts }: BlobRef): StoreKey[] {
  return Array.from({ length: parts }, (_, part) => ["blob", id, part]);
}

function splitBlob(content: string | Uint8Array): { blob: BlobRef; parts: { key: StoreKey; bytes: Uint8Array }[] } {
  const bytes = typeof content === "string" ? encodeUtf8(content) : content;
  const blob = { id: crypto.randomUUID(), parts: Math.ceil(bytes.length / MAX_VALUE_BYTES) };
  const parts = listPartKeys(blob).map((key, i) => ({
    key,
    bytes: bytes.subarray(i * MAX_VALUE_BYTES, (i + 1) * MAX_VALUE_BYTES),
  }));
  return { blob, parts };
}

/** Stores `text` as a blob within `tx`. The blob must fit in the same commit as the record that references it. */
export function putBlob(tx: Transaction, text: string): BlobRef {
  const { blob, parts } = splitBlob(text);
  for (const { key, bytes } of parts) tx.setBytes(key, bytes);
  return blob;
}

/**
 * Stores `content` (well-formed text, or at least one byte) as an unreferenced blob. `commitBlob` makes it permanent.
 */
export async function writeBlob(store: Store, content: string | Uint8Array, now: number): Promise<BlobRef> {
  const { blob, parts } = splitBlob(content);
  try {
    for (const chunk of splitIntoChunks(parts, PARTS_PER_COMMIT)) {
      await store.transact(async (tx) => {
        if (chunk[0] === parts[0]) releaseBlob(tx, blob, now);
        else await requireUnreferencedBlob(tx, blob);
        for (const part of chunk) tx.setBytes(part.key, part.bytes);
      });
    }
  } catch (error) {
    discardBlob(store, blob).catch(() => {});
    throw error;
  }
  return blob;
}

export async function commitBlob(tx: Transaction, blob: BlobRef): Promise<void> {
  await requireUnreferencedBlob(tx, blob);
  tx.delete([...UNREFERENCED_BLOBS_PREFIX, blob.id]);
}

/** Marks `blob` as unreferenced, so that `discardBlob` can delete it. */
export function releaseBlob(tx: Transaction, blob: BlobRef, since: number): void {
  tx.set([...UNREFERENCED_BLOBS_PREFIX, blob.id], { ...blob, since } satisfies UnreferencedBlob);
}

/** Deletes `blob` if it is unreferenced. */
export function discardBlob(store: Store, blob: BlobRef): Promise<void> {
  return store.transact(async (tx) => {
    if (!await tx.get([...UNREFERENCED_BLOBS_PREFIX, blob.id])) return;
    for (const key of [[...UNREFERENCED_BLOBS_PREFIX, blob.id], ...listPartKeys(blob)]) tx.delete(key);
  });
}

/**
 * Lists the blobs that became unreferenced before the timestamp `before`, such as those left by a crash during a send.
 */
export async function listUnreferencedBlobs(store: Store, before: number): Promise<BlobRef[]> {
  const entries = await store.read((reader) => reader.list<UnreferencedBlob>(UNREFERENCED_BLOBS_PREFIX));
  return entries.map(({ value }) => value).filter(({ since }) => since < before);
}

export async function readBlob(store: Store, blob: BlobRef): Promise<string> {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(await readBlobBytes(store, blob));
}

export async function readBlobBytes(store: Store, blob: BlobRef): Promise<Uint8Array<ArrayBuffer>> {
  const buffer = new Uint8Array(blob.parts * MAX_VALUE_BYTES);
  let length = 0;
  for (const keys of splitIntoChunks(listPartKeys(blob), PARTS_PER_READ)) {
    for (const bytes of await store.getBytes(keys)) {
      if (!bytes) throw new AppError("pruned", "The content has just been pruned.");
      buffer.set(bytes, length);
      length += bytes.length;
    }
  }
  return buffer.subarray(0, length);
}

async function requireUnreferencedBlob(tx: Transaction, blob: BlobRef): Promise<void> {
  if (await tx.get([...UNREFERENCED_BLOBS_PREFIX, blob.id])) return;
  throw new AppError("pruned", "Nothing was stored: the content was pruned while it was being written. Try again.");
}
