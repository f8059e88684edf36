// @ts-types="@modelcontextprotocol/sdk/shared/transport"
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import {
  ErrorCode,
  isJSONRPCNotification,
  isJSONRPCRequest,
  type JSONRPCMessage,
  type RequestId,
} from "@modelcontextprotocol/sdk/types.js";
import { MAX_REQUEST_BYTES } from "../limits.ts";
import { BatchCollector, MAX_BATCH_SIZE } from "./batch_collector.ts";

const NEWLINE = 10;
const READ_BUFFER_BYTES = 64 * 1024;
/** The number of characters at each end of an oversized line that are searched for the request id. */
const ID_SEARCH_CHARS = 200;

/**
 * JSON lines on stdin and stdout. The SDK's transport closes silently on an oversized line, takes seconds to split a
 * long line, and sends no error response for invalid JSON.
 */
export class StdioLineTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onerror?: Transport["onerror"];
  onclose?: Transport["onclose"];
  /** Resolves when stdin has ended or stdout has been closed. */
  readonly ended: Promise<void>;
  readonly #end: () => void;
  readonly #encoder = new TextEncoder();
  readonly #decoder = new TextDecoder();
  readonly #batches = new BatchCollector((responses) => this.#write(responses));
  /** The chunks of the current line. Beyond `MAX_REQUEST_BYTES`, only the first and the last two are kept. */
  #chunks: string[] = [];
  #bytes = 0;
  #currentMessage: JSONRPCMessage | undefined;

  constructor() {
    const { promise, resolve } = Promise.withResolvers<void>();
    [this.ended, this.#end] = [promise, resolve];
  }

  start(): Promise<void> {
    this.#readAll().catch(() => {}).finally(this.#end);
    return Promise.resolve();
  }

  /**
   * Sends an error response for the message being dispatched, if any. Called when the SDK rejects it as invalid
   * JSON-RPC.
   */
  rejectCurrentLine(): void {
    if (this.#currentMessage) this.#write(createInvalidMessageError(this.#currentMessage));
  }

  send(message: JSONRPCMessage): Promise<void> {
    const isBatched = !("method" in message) && message.id !== undefined &&
      this.#batches.completeRequest(message.id, message);
    if (!isBatched) this.#write(message);
    return Promise.resolve();
  }

  close(): Promise<void> {
    this.onclose?.();
    return Promise.resolve();
  }

  async #readAll(): Promise<void> {
    const buffer = new Uint8Array(READ_BUFFER_BYTES);
    for (let length; (length = await Deno.stdin.read(buffer)) !== null;) {
      let rest = buffer.subarray(0, length);
      for (let end; (end = rest.indexOf(NEWLINE)) >= 0; rest = rest.subarray(end + 1)) {
        this.#add(rest.subarray(0, end), false);
        this.#processLine();
      }
      if (rest.length > 0) this.#add(rest, true);
      // Starting the next read wakes a thread, so defer the read until the call has submitted its commit.
      else await new Promise((resolve) => setImmediate(resolve));
    }
    this.#processLine();
  }

  #add(bytes: Uint8Array, stream: boolean): void {
    this.#bytes += bytes.length;
    this.#chunks.push(this.#decoder.decode(bytes, { stream }));
    if (this.#bytes > MAX_REQUEST_BYTES) this.#chunks.splice(1, this.#chunks.length - 3);
  }

  #processLine(): void {
    const [line, bytes] = [this.#chunks.join(""), this.#bytes];
    [this.#chunks, this.#bytes] = [[], 0];
    if (bytes > MAX_REQUEST_BYTES) {
      const message = `The request exceeds the maximum of ${MAX_REQUEST_BYTES / 2 ** 20} MiB. Nothing was stored.`;
      return this.#writeError(findOversizedRequestId(line), ErrorCode.InvalidRequest, message);
    }
    if (line.trim() === "") return;
    let message: JSONRPCMessage;
    try {
      message = Object(JSON.parse(line));
    } catch {
      return this.#writeError(undefined, ErrorCode.ParseError, "That line is not JSON.");
    }
    if (Array.isArray(message)) this.#dispatchBatch(message.map(Object));
    else this.#dispatchMessage(message);
  }

  /** Dispatches a JSON-RPC batch, which protocol revision 2025-03-26 requires a server to accept. */
  #dispatchBatch(messages: JSONRPCMessage[]): void {
    if (messages.length === 0 || messages.length > MAX_BATCH_SIZE) {
      const errorMessage = `The batch has ${messages.length} messages; expected 1 to ${MAX_BATCH_SIZE}.`;
      return this.#writeError(undefined, ErrorCode.InvalidRequest, errorMessage);
    }
    const { valid = [], invalid = [] } = Object.groupBy(
      messages,
      (message) =>
        isJSONRPCRequest(message) || isJSONRPCNotification(message) || isResponse(message) ? "valid" : "invalid",
    );
    this.#batches.addBatch(valid.filter(isJSONRPCRequest).map(({ id }) => id), invalid.map(createInvalidMessageError));
    for (const message of valid) this.#dispatchMessage(message);
  }

  #dispatchMessage(message: JSONRPCMessage): void {
    // A cancelled request gets no response, so its batch must not wait for one.
    if ("method" in message && message.method === "notifications/cancelled") {
      this.#batches.completeRequest(Object(message.params).requestId);
    }
    // An unexpected response message gets no error response.
    this.#currentMessage = isResponse(message) ? undefined : message;
    try {
      this.onmessage?.(message);
    } catch {
      this.rejectCurrentLine();
    }
    this.#currentMessage = undefined;
  }

  #writeError(id: RequestId | undefined, code: number, message: string): void {
    this.#write(createErrorMessage(id, code, message));
  }

  #write(message: object): void {
    const bytes = this.#encoder.encode(`${JSON.stringify(message)}\n`);
    try {
      for (let written = 0; written < bytes.length;) written += Deno.stdout.writeSync(bytes.subarray(written));
    } catch {
      this.#end();
    }
  }
}

function isResponse(message: object): boolean {
  return "result" in message || "error" in message;
}

/** MCP does not allow `id: null`, so an error for a request whose id is unknown has no `id`. */
function createErrorMessage(id: RequestId | undefined, code: number, message: string): JSONRPCMessage {
  return { jsonrpc: "2.0", id, error: { code, message } };
}

function createInvalidMessageError(message: object): JSONRPCMessage {
  const { id } = message as { id?: unknown };
  const requestId = typeof id === "string" || typeof id === "number" ? id : undefined;
  return createErrorMessage(requestId, ErrorCode.InvalidRequest, "That is not JSON-RPC.");
}

/** Extracts the id of a request that is too long to parse, so that the client gets an error instead of a timeout. */
function findOversizedRequestId(line: string): RequestId | undefined {
  const id = /"id"\s*:\s*(\d+|"[\w .:-]*")/.source;
  const idMatch = line.slice(-ID_SEARCH_CHARS).match(`${id}\\s*(?:,\\s*"jsonrpc"\\s*:\\s*"2.0"\\s*)?}\\s*$`) ??
    line.slice(0, ID_SEARCH_CHARS).split('"params"')[0].match(id);
  return !idMatch ? undefined : idMatch[1].startsWith('"') ? idMatch[1].slice(1, -1) : Number(idMatch[1]);
}
