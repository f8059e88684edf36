/** Stores attachments. Each file is a blob of its exact bytes, and the message record holds its summary. */
import type { QueryContext } from "../../data/query/concurrency.ts";
import { loadDataReader } from "../../data/reader_loader.ts";
import { type Attachment, checkFileCount, checkFileSizes } from "../../data/source.ts";
import { discardBlob, readBlobBytes, writeBlob } from "../../kv/blob.ts";
import { MAX_FILE_NAME_BYTES, MAX_FILE_OUTLINES_CHARS, MAX_OUTLINE_CHARS, MAX_SHOWN_DATA_CHARS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { quoteString } from "../../util/format.ts";
import { isReadableFile } from "../model/file_kind.ts";
import type { StoredFile } from "../model/message.ts";
import type { Mailbox } from "./mailbox.ts";

/** Writes `files` as unreferenced blobs. `hasNoData` is true if the message has no `data` to display. */
export async function storeFiles(
  { store, now }: Mailbox,
  files: readonly Attachment[],
  hasNoData: boolean,
  queryContext?: QueryContext,
): Promise<StoredFile[]> {
  checkFiles(files);
  const { summarizeAttachment: summarize } = await loadDataReader();
  const charsPerFile = Math.floor(MAX_FILE_OUTLINES_CHARS / files.length);
  const summaryLimits = {
    maxContentChars: hasNoData && files.length === 1 ? MAX_SHOWN_DATA_CHARS : charsPerFile,
    maxOutlineChars: Math.min(charsPerFile, MAX_OUTLINE_CHARS),
  };
  const stored: StoredFile[] = [];
  try {
    for (const file of files) {
      const { name, bytes } = file;
      const summary = await summarize(file, summaryLimits, queryContext);
      const blob = bytes.length > 0 ? await writeBlob(store, bytes, now()) : undefined;
      stored.push({ name, bytes: bytes.length, blob, ...summary });
    }
  } catch (error) {
    for (const { blob } of stored) if (blob) discardBlob(store, blob).catch(() => {});
    throw error;
  }
  return stored;
}

/**
 * Returns three representations of `files` in decreasing size: with content if available, with outline, and metadata
 * only.
 */
export function listShorterForms(files: readonly StoredFile[]): StoredFile[][] {
  return [
    files.map((file) => file.content ? { ...file, outline: undefined } : file),
    files.map((file) => ({ ...file, content: undefined })),
    files.map(({ name, bytes, kind, blob }) => ({ name, bytes, kind, blob })),
  ];
}

export async function loadFile({ store }: Mailbox, { name, blob }: StoredFile): Promise<Attachment> {
  return { name, bytes: blob ? await readBlobBytes(store, blob) : new Uint8Array() };
}

/** Returns the file that is used as `data`: the only file of a message without `data`, if that file is readable. */
export function findDataFile(
  { data, files = [] }: { data?: unknown; files?: readonly StoredFile[] },
): StoredFile | undefined {
  return !data && files.length === 1 && isReadableFile(files[0]) ? files[0] : undefined;
}

/**
 * Returns the file named `requestedName`, or throws. Also accepts a path that ends in the name, in any Unicode
 * normalization form.
 */
export function requireFileByName(files: readonly StoredFile[], requestedName: string): StoredFile {
  const found = files.find(({ name }) => name === requestedName) ??
    files.find(({ name }) => `/${requestedName}`.normalize().endsWith(`/${name}`.normalize()));
  if (found) return found;
  if (files.length === 0) throw new AppError("unknown_file", "That message has no files. Omit the file argument.");
  throw createUnknownFileError("That message has no such file", files);
}

export function createUnknownFileError(cause: string, files: readonly StoredFile[]): AppError {
  return new AppError(
    "unknown_file",
    `${cause}. Give file as one of: ${files.map(({ name }) => quoteString(name)).join(", ")}.`,
  );
}

function checkFiles(files: readonly Attachment[]): void {
  checkFileCount(files.length);
  checkFileSizes(files);
  const invalidFile = files.find(({ name }, index) =>
    !/^[^\p{Cc}\p{Cs}]+$/u.test(name) || new TextEncoder().encode(name).length > MAX_FILE_NAME_BYTES ||
    files.findIndex((other) => other.name === name) < index
  );
  if (!invalidFile) return;
  throw new AppError(
    "bad_arguments",
    `Nothing was sent: rename ${quoteString(invalidFile.name.slice(0, 80))}. A file name must be unique, ` +
      `at most ${MAX_FILE_NAME_BYTES} bytes long and free of control characters.`,
  );
}
