// @ts-types="@modelcontextprotocol/sdk/shared/transport"
import type { Transport, TransportSendOptions } from "@modelcontextprotocol/sdk/shared/transport.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import type { JSONRPCMessage, RequestId } from "@modelcontextprotocol/sdk/types.js";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { isBlockingCall } from "../tools/arguments.ts";
import { sendTool } from "../tools/mail/send.ts";
import { createHttpExchange, type HttpExchange } from "./http_exchange.ts";
import { formatCallId, MailServer, type McpServerOptions } from "./server.ts";
import { watchMailbox } from "./mailbox_watcher.ts";

/** The message fields that are read before the SDK validates the message. */
interface UnvalidatedMessage {
  readonly id?: RequestId;
  readonly method?: unknown;
  readonly params?: {
    readonly requestId?: unknown;
    readonly name?: unknown;
    readonly arguments?: Record<string, unknown>;
  };
}

/** A POST request that this instance is handling. */
interface PendingPost {
  readonly exchange: HttpExchange;
  /** Aborts the request's calls and ends its response. */
  abandon(): void;
}

/**
 * One server instance's transport for an HTTP session. Any other instance can reconstruct its state. Each request gets
 * its own `HttpExchange`, which this class connects to the session's `MailServer`.
 */
export class HttpSession implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  lastUsedAt = performance.now();
  readonly #mailboxClient: MailboxClient;
  readonly #server: MailServer;
  readonly #pendingPosts = new Map<RequestId, PendingPost>();
  #lastAnswered: RequestId | undefined;
  #isClosing = false;
  #stream: { readonly exchange: HttpExchange; readonly stop: AbortController } | undefined;

  constructor(options: McpServerOptions) {
    this.#mailboxClient = options.mailboxClient;
    this.#server = new MailServer(options);
    this.#server.connect(this);
  }

  get isBusy(): boolean {
    return this.#pendingPosts.size > 0 || this.#stream !== undefined;
  }

  start(): Promise<void> {
    return Promise.resolve();
  }

  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    const id = "method" in message ? options?.relatedRequestId : message.id;
    const { exchange } = (id === undefined ? this.#stream : this.#pendingPosts.get(id)) ?? {};
    if (!("method" in message) && id !== undefined) this.#pendingPosts.delete(this.#lastAnswered = id);
    await exchange?.send(message, options);
    if (this.#isClosing && this.#pendingPosts.size === 0) await this.close();
  }

  /**
   * Closes after the pending calls have sent their errors, because a client does not detect a stream that just ends.
   */
  closeWhenIdle(): void {
    this.#isClosing = true;
    if (this.#pendingPosts.size === 0) this.close();
    else this.closeNotificationStream();
  }

  close(): Promise<void> {
    this.closeNotificationStream();
    for (const pendingPost of this.#pendingPosts.values()) pendingPost.abandon();
    this.onclose?.();
    return Promise.resolve();
  }

  async handlePost(request: Request, body: unknown): Promise<Response> {
    this.lastUsedAt = performance.now();
    const messages: (UnvalidatedMessage | null)[] = Array.isArray(body) ? body : [body];
    const calls = messages.filter((message): message is UnvalidatedMessage & { id: RequestId } =>
      message?.method !== undefined && message.id !== undefined
    );
    const isBlocking = calls.some(({ params }) => isBlockingCall(params?.arguments ?? {}));
    const exchange = createHttpExchange(request, body, isBlocking);
    exchange.onmessage = this.onmessage;
    // A non-blocking send marks nothing as read, so it skips the cost of an abort signal for the connection.
    const connection = isBlocking || calls.some(({ params }) => params?.name !== sendTool.name)
      ? new AbortController()
      : undefined;
    const { promise, resolve, reject } = Promise.withResolvers<Response>();
    const listPendingIds = (): RequestId[] =>
      calls.map(({ id }) => id).filter((id) => this.#pendingPosts.get(id) === pendingPost);
    const pendingPost: PendingPost = {
      exchange,
      abandon: () => {
        for (const id of listPendingIds()) this.#pendingPosts.delete(id);
        connection?.abort();
        exchange.close();
        resolve(new Response(null, { status: 202 }));
      },
    };
    if (calls.some(({ id }) => this.#pendingPosts.has(id))) {
      return createRpcErrorResponse(400, -32600, "That request id is in use.");
    }
    for (const { id } of calls) this.#pendingPosts.set(id, pendingPost);

    const authInfo = connection && { token: "", clientId: "", scopes: [], extra: { signal: connection.signal } };
    exchange.handleRequest(request, { parsedBody: body, authInfo }).then(resolve, reject);
    if (connection) {
      // `request.signal` also aborts after a successful response, when no call is pending.
      if (request.signal.aborted) pendingPost.abandon();
      else request.signal.addEventListener("abort", () => listPendingIds().length > 0 && pendingPost.abandon());
    }
    const response = await promise;
    if (!response.ok) {
      pendingPost.abandon();
      return await removeNullId(response);
    }
    for (const message of messages) {
      if (message?.method === "notifications/cancelled") await this.#cancel(message.params?.requestId);
    }
    return response;
  }

  /** Opens the notification stream, replacing any previous one. The stream ends when the session or its token ends. */
  async openNotificationStream(request: Request): Promise<Response> {
    const stream = { exchange: createHttpExchange(request, undefined, true), stop: new AbortController() };
    const response = await stream.exchange.handleRequest(request);
    if (!response.ok) return await removeNullId(response);
    this.closeNotificationStream();
    this.#stream = stream;
    request.signal.addEventListener("abort", () => stream.stop.abort());
    if (request.signal.aborted) stream.stop.abort();
    watchMailbox(this.#mailboxClient, { onMail: () => this.#server.notifyInboxChanged() }, stream.stop.signal)
      .then(() => this.#stream === stream && this.closeNotificationStream());
    return response;
  }

  closeNotificationStream(): void {
    this.#stream?.stop.abort();
    this.#stream?.exchange.close();
    this.#stream = undefined;
    this.lastUsedAt = performance.now();
  }

  async #cancel(id: unknown): Promise<void> {
    // Some clients cancel every call after it has been answered.
    if ((typeof id !== "string" && typeof id !== "number") || id === this.#lastAnswered) return;
    const pendingPost = this.#pendingPosts.get(id);
    if (pendingPost) pendingPost.abandon();
    else await this.#mailboxClient.call(operations.cancel, { call: formatCallId(id), unanswered: false });
  }
}

/** Rewrites an error response of the SDK's transport, which has `id: null`. MCP allows only a string, a number or none. */
async function removeNullId(response: Response): Promise<Response> {
  const { error: { code, message } } = await response.json();
  return createRpcErrorResponse(response.status, code, message);
}

export function createRpcErrorResponse(status: number, code: number, message: string): Response {
  return Response.json({ jsonrpc: "2.0", error: { code, message } }, { status });
}
