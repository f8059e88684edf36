/** Reads request bodies and writes response bodies. A large body is in memory only while it holds a memory lease. */
import { Buffer } from "node:buffer";
import { IN_FLIGHT_LIMITS, MAX_REQUEST_BYTES } from "../limits.ts";
import { isSmallPayload, type MemoryLease } from "../mail/storage/memory_limiter.ts";
import { AppError } from "../util/app_error.ts";
import { yieldAfterLargeInput } from "../util/yield.ts";
import { type DataPath, parseRequestBody } from "./request_parser.ts";

const CHUNK_BYTES = 64 * 1024;

/**
 * Reads the JSON body of `request`. `hono/body-limit` would buffer a body of unknown length before a lease is acquired.
 */
export async function readJsonBody(request: Request, lease: MemoryLease, dataPath: DataPath): Promise<unknown> {
  const header = request.headers.get("content-length");
  const contentLength = header === null ? undefined : Number(header);
  if (contentLength !== undefined && contentLength > MAX_REQUEST_BYTES) throw createRequestTooLargeError();
  const isKnownSmall = contentLength !== undefined && isSmallPayload(contentLength);
  const text = await (isKnownSmall ? request.text() : readBodyWithLease(request, lease, contentLength));
  const body = parseRequestBody(text, dataPath, lease.resize);
  await yieldAfterLargeInput(text.length);
  return body;
}

async function readBodyWithLease(
  { body, signal }: Request,
  lease: MemoryLease,
  contentLength: number | undefined,
): Promise<string> {
  const [reader, chunks] = [body?.getReader(), new Array<Uint8Array>()];
  let [bytes, isTimedOut] = [0, false];
  async function readWhile(predicate: () => boolean): Promise<void> {
    for (let chunk; predicate() && (chunk = (await reader?.read())?.value);) {
      bytes += chunks[chunks.push(chunk) - 1].length;
    }
  }

  await readWhile(() => isSmallPayload(bytes));
  if (!isSmallPayload(bytes)) {
    await lease.acquireBytes(contentLength ?? MAX_REQUEST_BYTES, signal);
    const timer = setTimeout(() => {
      isTimedOut = true;
      reader?.cancel().catch(() => {});
    }, IN_FLIGHT_LIMITS.transferMs);
    await readWhile(() => bytes <= MAX_REQUEST_BYTES).finally(() => clearTimeout(timer));
    if (bytes > MAX_REQUEST_BYTES) throw createRequestTooLargeError();
    if (isTimedOut) throw createTransferTimeoutError();
    lease.resize(bytes);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** Creates a JSON response. A large response holds `lease` until the client has read it or `transferMs` elapses. */
export function createJsonResponse(value: unknown, lease: MemoryLease): Response {
  const [text, headers] = [JSON.stringify(value), { "content-type": "application/json" }];
  if (text.length <= CHUNK_BYTES) return new Response(text, { headers });
  return new Response(createLeasedStream(new TextEncoder().encode(text), lease), { headers });
}

function createLeasedStream(bytes: Uint8Array, lease: MemoryLease): ReadableStream<Uint8Array> {
  let timer: ReturnType<typeof setTimeout>;
  function releaseBuffer(): void {
    clearTimeout(timer);
    bytes = new Uint8Array();
    lease.resize(0);
  }
  lease.resize(bytes.length);
  return new ReadableStream({
    start(controller): void {
      timer = setTimeout(() => {
        releaseBuffer();
        controller.error(createTransferTimeoutError());
      }, IN_FLIGHT_LIMITS.transferMs);
    },
    pull(controller): void {
      controller.enqueue(bytes.slice(0, CHUNK_BYTES));
      bytes = bytes.subarray(CHUNK_BYTES);
      if (bytes.length > 0) return;
      releaseBuffer();
      controller.close();
    },
    cancel: releaseBuffer,
  });
}

function createRequestTooLargeError(): AppError {
  return new AppError(
    "request_too_large",
    `The request body exceeds the maximum of ${MAX_REQUEST_BYTES / 2 ** 20} MiB. Nothing was stored.`,
  );
}

function createTransferTimeoutError(): AppError {
  return new AppError(
    "timeout",
    `The request body transfer timed out after ${IN_FLIGHT_LIMITS.transferMs / 1000} s. Nothing was stored.`,
  );
}
