/** Stores a message's text, data and files: inline if they are small, otherwise in blobs. */
import type { Payload } from "../../data/payload.ts";
import type { QueryContext } from "../../data/query/concurrency.ts";
import { type BlobRef, commitBlob, discardBlob, putBlob, readBlob, writeBlob } from "../../kv/blob.ts";
import { MAX_VALUE_BYTES } from "../../kv/limits.ts";
import type { Transaction } from "../../kv/types.ts";
import { MAX_NAME_CHARS, MAX_RESULT_CHARS, MAX_SHOWN_DATA_CHARS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { yieldAfterLargeInput } from "../../util/yield.ts";
import type { ContentInput } from "../model/draft.ts";
import type { Content, Envelope, Message } from "../model/message.ts";
import { countFreePoolSlots } from "../model/request_state.ts";
import { START_CHARS, truncateText } from "../model/text.ts";
import { listShorterForms, storeFiles } from "./files.ts";
import { keys } from "./keys.ts";
import type { Mailbox } from "./mailbox.ts";

/** The maximum inline size of text and data together. The remainder is reserved for ids and typical recipient lists. */
const INLINE_BYTES = 56_000;
/** The maximum size of content plus envelope. The remainder of a KV value is reserved for longer request states. */
const RECORD_BYTES = 62_000;
/** The maximum growth of a job's record for each member that claims it: the longest chat id and a state. */
const POOL_MEMBER_BYTES = 8 * MAX_NAME_CHARS + 24;
/** The minimum size needed for blob references and text prefixes. */
const MIN_CONTENT_BYTES = 1_000;
/** The maximum fraction of the available bytes that file summaries may use. */
const FILES_SHARE = 0.7;

export function measureStoredBytes(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}

function fitsInline(text: string, maxChars: number, bytes: number): boolean {
  return text.length <= maxChars && (text.length * 6 <= bytes || measureStoredBytes(text) <= bytes);
}

/** Writes files and oversized content as unreferenced blobs, before the message's own commit. */
export async function storeContent(
  mailbox: Mailbox,
  input: ContentInput,
  queryContext?: QueryContext,
): Promise<Content> {
  const { text, data } = input;
  if (data?.kind === "text" && input.files?.length) {
    throw new AppError("bad_arguments", "Nothing was stored: data beside files must be JSON. Attach text as a file.");
  }
  if (data) await yieldAfterLargeInput(data.text.length);
  const files = input.files?.length ? await storeFiles(mailbox, input.files, !data, queryContext) : undefined;
  return await fitContent(
    INLINE_BYTES,
    { text, data, files },
    (value) => writeBlob(mailbox.store, value, mailbox.now()),
  );
}

/**
 * Commits the blobs of `content` with a message. Moves more content to blobs if `envelope` and the inline content
 * exceed the record size limit.
 */
export async function commitContent(tx: Transaction, envelope: Envelope, content: Content): Promise<Content> {
  for (const blob of listBlobs(content)) await commitBlob(tx, blob);

  const availableBytes = RECORD_BYTES - measureStoredBytes(envelope) - countFreePoolSlots(envelope) * POOL_MEMBER_BYTES;
  return availableBytes >= INLINE_BYTES
    ? content
    : await fitContent(availableBytes, content, (value) => putBlob(tx, value));
}

async function fitContent(
  maxBytes: number,
  { text, long, data, files }: Content,
  write: (text: string) => BlobRef | Promise<BlobRef>,
): Promise<Content> {
  const forms = files && listShorterForms(files);
  files = forms?.find((form) => measureStoredBytes(form) <= maxBytes * FILES_SHARE) ?? forms?.at(-1);
  const availableBytes = files ? maxBytes - measureStoredBytes(files) : maxBytes;
  if (availableBytes < MIN_CONTENT_BYTES) {
    throw new AppError(
      "value_too_large",
      "Nothing was stored: its recipients are more than one record holds. Split them.",
    );
  }
  // The text prefix and the outline each use half of `availableBytes`, and JSON uses up to six bytes per character.
  const maxPreviewChars = Math.floor(availableBytes / 12);
  const prefixChars = Math.min(START_CHARS, maxPreviewChars);
  if (data && "text" in data && !fitsInline(data.text, MAX_SHOWN_DATA_CHARS, availableBytes - prefixChars * 6)) {
    const { formatPayloadOutline: outline } = await import("../../data/outline.ts");
    data = { kind: data.kind, outline: outline(data), blob: await write(data.text) };
  }
  if (data && "outline" in data) data = { ...data, outline: truncateText(data.outline, maxPreviewChars) };
  const dataBytes = data ? measureStoredBytes("text" in data ? data.text : data.outline) : 0;
  if (text === "" || fitsInline(text, MAX_RESULT_CHARS, availableBytes - dataBytes)) return { text, long, data, files };
  long ??= { blob: await write(JSON.stringify(text)), chars: text.length };
  return { text: truncateText(text, prefixChars), long, data, files };
}

export function listBlobs({ long, data, files = [] }: Partial<Content>): BlobRef[] {
  return [
    ...long ? [long.blob] : [],
    ...data && "blob" in data ? [data.blob] : [],
    ...files.flatMap(({ blob }) => blob ?? []),
  ];
}

/** The size of the content's blobs, rounded up to whole parts. */
export function measureBlobBytes(content: Partial<Content>): number {
  return listBlobs(content).reduce((bytes, { parts }) => bytes + parts * MAX_VALUE_BYTES, 0);
}

/** Deletes the blobs of uncommitted `content`. `prune` removes any blob whose deletion fails. */
export async function discardContent({ store }: Mailbox, content: Content): Promise<void> {
  await Promise.allSettled(listBlobs(content).map((blob) => discardBlob(store, blob)));
}

export async function loadText({ store }: Mailbox, { text, long }: Content): Promise<string> {
  return long ? JSON.parse(await readBlob(store, long.blob)) : text;
}

export async function loadData({ store }: Mailbox, { data }: Content): Promise<Payload | undefined> {
  return data && "blob" in data ? { kind: data.kind, text: await readBlob(store, data.blob) } : data;
}

/**
 * Returns the result of `loading`, or `undefined` if the message was pruned concurrently. Throws `damaged` if content
 * of a stored message is missing.
 */
export async function ignoreIfPruned<T>(
  { store }: Mailbox,
  { id }: Message,
  loading: Promise<T>,
): Promise<T | undefined> {
  try {
    return await loading;
  } catch (error) {
    if (!(error instanceof AppError && error.code === "pruned")) throw error;
    if (!await store.read((reader) => reader.get(keys.message(id)))) return undefined;
    throw new AppError("damaged", `Part of message #${id} is missing from the mailbox. Restore it from a backup.`);
  }
}
