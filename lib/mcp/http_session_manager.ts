import { detectClientTraits } from "../clients/client_traits.ts";
import {
  type AuthenticatedPrincipal,
  type CallContext,
  createCallContext,
  findToken,
  namespaceId,
  withClient,
} from "../mail/model/call_context.ts";
import { closeSession, updateSession } from "../mail/services/identity/sessions.ts";
import { topics } from "../mail/storage/keys.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { getSession } from "../mail/storage/sessions.ts";
import { createLocalMailboxClient } from "../operations/mailbox_client.ts";
import type { OutputStyle } from "../tools/tool.ts";
import type { ToolCatalog } from "../tools/toolsets.ts";
import { hasSupportedVersion } from "./http_exchange.ts";
import { createRpcErrorResponse, HttpSession } from "./http_session.ts";

/** The idle time and cache size at which idle sessions are evicted from memory. Their records stay in the store. */
const IDLE_TIMEOUT_MS = 5 * 60_000;
const MAX_CACHED_SESSIONS = 2_000;
const SESSION_ID_PATTERN = /^[\da-f-]{36}$/;

interface CachedSession {
  readonly session: Promise<HttpSession | undefined>;
  ready?: HttpSession;
  unlisten?(): void;
}

/**
 * Serves Streamable HTTP for all sessions. Sessions are stored in the mailbox, so any instance can serve any session.
 */
export class HttpSessionManager {
  readonly #mailbox: Mailbox;
  readonly #toolCatalog: ToolCatalog;
  readonly #style: OutputStyle;
  /** Keyed by output style, session id and OAuth grant, since an entry keeps the principal that created it. */
  readonly #cache = new Map<string, CachedSession>();

  constructor(mailbox: Mailbox, toolCatalog: ToolCatalog, style: OutputStyle) {
    this.#mailbox = mailbox;
    this.#toolCatalog = toolCatalog;
    this.#style = style;
  }

  /** Handles a request to `/mcp` from the authenticated `principal`. */
  async handleRequest(
    request: Request,
    principal: AuthenticatedPrincipal,
    output: OutputStyle["output"] | undefined,
    body: unknown,
  ): Promise<Response> {
    const sessionIdHeader = request.headers.get("mcp-session-id");
    const isInitialize = request.method === "POST" && (body as { method?: unknown } | null)?.method === "initialize";
    if (!isInitialize && sessionIdHeader === null) {
      return createRpcErrorResponse(400, -32000, "Send initialize first, and then its Mcp-Session-Id.");
    }
    const id = isInitialize ? crypto.randomUUID() : sessionIdHeader ?? "";
    // The session id is namespaced by `principal`, so no other principal can use the session.
    const context = createCallContext(principal, { id: namespaceId(principal, `session-${id}`), kind: "http" });
    const style = { ...this.#style, output: output ?? this.#style.output };
    const key = `${style.output} ${context.session.id} ${findToken(context)?.grantId ?? ""}`;
    if (isInitialize) return await this.#open(key, id, context, style, request, body);

    const session = SESSION_ID_PATTERN.test(id) ? await this.#find(key, context, style) : undefined;
    if (!session) return createRpcErrorResponse(404, -32001, "Session not found");
    if (request.method === "POST") return await session.handlePost(request, body);
    if (request.method === "GET") return await session.openNotificationStream(request);
    if (!hasSupportedVersion(request)) {
      return createRpcErrorResponse(400, -32000, "The MCP-Protocol-Version header has an unsupported version.");
    }
    await closeSession(this.#mailbox, context.session.id);
    this.#evictSession(key);
    return new Response(null, { status: 200 });
  }

  /** Evicts idle sessions from the cache. */
  evictIdleSessions(): void {
    const idle = [...this.#cache].filter(([, { ready }]) => ready && !ready.isBusy)
      .sort(([, a], [, b]) => (a.ready?.lastUsedAt ?? 0) - (b.ready?.lastUsedAt ?? 0));
    for (const [i, [key, { ready }]] of idle.entries()) {
      if (idle.length - i > MAX_CACHED_SESSIONS / 2 || performance.now() - (ready?.lastUsedAt ?? 0) > IDLE_TIMEOUT_MS) {
        this.#evictSession(key);
      }
    }
  }

  /** Closes the notification streams, which would otherwise block the server's shutdown. */
  closeNotificationStreams(): void {
    for (const { ready } of this.#cache.values()) ready?.closeNotificationStream();
  }

  async #open(
    key: string,
    id: string,
    context: CallContext,
    style: OutputStyle,
    request: Request,
    body: unknown,
  ): Promise<Response> {
    let opened = false;
    const session = this.#createSession(context, style, "", async (client) => {
      await this.#mailbox.store.transact((tx) =>
        updateSession(tx, this.#mailbox, context, (record) => record.client = client)
      );
      opened = true;
    });
    const response = await session.handlePost(request, body);
    if (!opened) return response;
    await this.#cacheSession(key, context, Promise.resolve(session));
    response.headers.set("mcp-session-id", id);
    return response;
  }

  /** Returns the cached session, or reconstructs it from its stored record if it is not cached. */
  #find(key: string, context: CallContext, style: OutputStyle): Promise<HttpSession | undefined> {
    return this.#cache.get(key)?.session ?? this.#cacheSession(
      key,
      context,
      this.#findClientName(context).then((client) =>
        client === undefined ? undefined : this.#createSession(context, style, client)
      ),
    );
  }

  async #cacheSession(
    key: string,
    context: CallContext,
    session: CachedSession["session"],
  ): Promise<HttpSession | undefined> {
    if (this.#cache.size >= MAX_CACHED_SESSIONS && this.#cache.size % 100 === 0) this.evictIdleSessions();
    const cached: CachedSession = { session };
    this.#cache.set(key, cached);
    try {
      cached.ready = await session;
    } finally {
      if (!cached.ready) this.#cache.delete(key);
    }
    // Evict the session if another instance closes it.
    cached.unlisten = cached.ready && this.#mailbox.store.listen(topics.session(context.session.id), () => {
      this.#findClientName(context).then((client) => client === undefined && this.#evictSession(key), () => {});
    }, { background: true });
    return cached.ready;
  }

  #createSession(
    context: CallContext,
    style: OutputStyle,
    client: string,
    save?: (client: string) => Promise<void>,
  ): HttpSession {
    const createClientContext = (client: string): CallContext =>
      withClient(context, { isShared: detectClientTraits(client, {}).isSharedServer });
    const mailboxClient = createLocalMailboxClient(this.#mailbox, createClientContext(client));
    async function onInitialize(client: string): Promise<void> {
      mailboxClient.context = createClientContext(client);
      await save?.(client);
    }
    return new HttpSession({ ...style, toolCatalog: this.#toolCatalog, mailboxClient, onInitialize });
  }

  async #findClientName({ session }: CallContext): Promise<string | undefined> {
    return (await this.#mailbox.store.read((reader) => getSession(reader, session.id)))?.client;
  }

  #evictSession(key: string): void {
    const cached = this.#cache.get(key);
    this.#cache.delete(key);
    cached?.unlisten?.();
    cached?.ready?.closeWhenIdle();
  }
}
