import { MAX_DATA_BYTES, MAX_FILES } from "../limits.ts";
import { AppError } from "../util/app_error.ts";
import type { Payload } from "./payload.ts";

/** The detected content type of an attached file. A `table` is CSV or TSV. */
export type FileKind = "json" | "table" | "text" | "image" | "binary";

/** A file with its original bytes. */
export interface Attachment {
  readonly name: string;
  readonly bytes: Uint8Array;
}

/** A file encoded for transport in JSON. */
export interface EncodedFile {
  readonly name: string;
  readonly base64: string;
}

/** Describes how to decode the bytes of a source. */
export interface DataSourceFormat {
  readonly kind: "json" | "table" | "text";
  /** The file name, if the bytes are an original file. Otherwise the bytes are a payload's text. */
  readonly file?: string;
  /** True if the text is encoded as a JSON string, which preserves lone surrogates that UTF-8 would lose. */
  readonly isQuoted?: boolean;
}

/** Readable data. `load` is called only after a concurrency slot is acquired, so that queued calls hold no memory. */
export interface DataSource extends DataSourceFormat {
  /** The approximate size in bytes. */
  readonly size: number;
  load(): Promise<Uint8Array>;
}

export function createPayloadSource({ kind, text }: Payload): DataSource {
  const isQuoted = !text.isWellFormed();
  const load = () => Promise.resolve(new TextEncoder().encode(isQuoted ? JSON.stringify(text) : text));
  return { kind, isQuoted, size: text.length, load };
}

export function encodeFile({ name, bytes }: Attachment): EncodedFile {
  return { name, base64: bytes.toBase64() };
}

export function decodeFile({ name, base64 }: EncodedFile): Attachment {
  try {
    return { name, bytes: Uint8Array.fromBase64(base64) };
  } catch (cause) {
    throw new AppError("bad_arguments", "A file's content is not valid base64.", { cause });
  }
}

export function checkFileCount(count: number): void {
  if (count <= MAX_FILES) return;
  throw new AppError("too_large", `Nothing was sent: a message holds at most ${MAX_FILES} files. Split them.`);
}

export function checkFileSizes(files: readonly Attachment[]): void {
  if (files.reduce((sum, { bytes }) => sum + bytes.length, 0) <= MAX_DATA_BYTES) return;
  const limit = MAX_DATA_BYTES / 2 ** 20;
  throw new AppError("too_large", `Nothing was sent: a message's files hold at most ${limit} MiB in all. Split them.`);
}
