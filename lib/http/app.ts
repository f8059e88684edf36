import { Hono } from "hono";
import { matchedRoutes } from "hono/route";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { createDisabledOAuthApp, createOAuthApp } from "../auth/oauth/app.ts";
import { GrantStore } from "../auth/oauth/grant_store.ts";
import { formatChallenge, getResourceUrl, RESOURCE_PATH } from "../auth/oauth/issuer.ts";
import { createDashboardApp, type DashboardOptions } from "../dashboard/app.tsx";
import type { LoginStore } from "../dashboard/login_store.ts";
import { requireAccess } from "../mail/model/access.ts";
import { findToken } from "../mail/model/call_context.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import type { HttpSessionManager } from "../mcp/http_session_manager.ts";
import { AppError, getErrorTrace, toAppError } from "../util/app_error.ts";
import { createAdmissionMiddleware, type HttpAppEnv } from "./admission.ts";
import { isBackgroundCall, runApiCall } from "./api.ts";
import { createJsonResponse } from "./body.ts";
import type { TokenAuthenticator } from "../auth/token_authenticator.ts";
import { createHostAndOriginGuard, type HostPolicy } from "./host_guard.ts";
import { respondWithKeepAlive } from "./keep_alive.ts";
import type { JsonLogger } from "./json_logger.ts";

/** HTTP statuses for the error codes that do not map to 400. Clients retry on 429 and 5xx. */
const HTTP_STATUS_BY_ERROR_CODE: Readonly<Record<string, ContentfulStatusCode>> = {
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  request_too_large: 413,
  bad_media_type: 415,
  overloaded: 429,
  rate_limited: 429,
  internal: 500,
  busy: 503,
  store_failed: 503,
  outcome_unknown: 503,
  stopping: 503,
};

export interface HttpAppOptions extends HostPolicy, Pick<DashboardOptions, "checkouts"> {
  readonly mailbox: Mailbox;
  readonly authenticator: TokenAuthenticator;
  readonly sessions: HttpSessionManager;
  readonly logins: LoginStore;
  readonly log: JsonLogger;
}

export function createHttpApp(options: HttpAppOptions): Hono<HttpAppEnv> {
  const { mailbox, authenticator, sessions, logins, log, issuer } = options;
  const app = new Hono<HttpAppEnv>();

  app.use(async (c, next) => {
    const startedAt = performance.now();
    await next();
    const { method } = c.req;
    c.res.headers.set("cache-control", "no-store, no-transform");
    // Log the route pattern, because the path is untrusted client input.
    const [status, ms] = [c.res.status, Math.round(performance.now() - startedAt)];
    const route = matchedRoutes(c).find(({ path }) => !path.endsWith("*"))?.path;
    log.write({ method, route, status, ms, token: findToken(c.var)?.name });
  });

  // Registered before the Host check: a platform's health probe uses its own host name, and the response exposes no
  // data.
  app.get(
    "/health",
    (c) => mailbox.store.checkHealth().then(() => c.json({ ok: true }), () => c.json({ ok: false }, 503)),
  );
  app.use(createHostAndOriginGuard(options));

  const oauth = issuer === undefined ? undefined : { issuer, grants: new GrantStore(mailbox, getResourceUrl(issuer)) };
  const admissionMiddleware = createAdmissionMiddleware(mailbox, authenticator, oauth?.grants);

  app.all(RESOURCE_PATH, admissionMiddleware, async (c) => {
    const { method, raw } = c.req;
    if (!["POST", "GET", "DELETE"].includes(method)) return c.body(null, 405, { allow: "GET, POST, DELETE" });
    const output = c.req.query("output");
    const style = output === "json" || output === "text" ? output : undefined;
    const body = method === "POST" ? await c.var.readBody(["params", "arguments", "data"]) : undefined;
    requireMailboxOpen(mailbox);
    return await sessions.handleRequest(raw, c.get("principal"), style, body);
  });

  app.post("/api/call", admissionMiddleware, async (c) => {
    if (!c.req.header("content-type")?.startsWith("application/json")) {
      throw new AppError("bad_media_type", "Send the body as application/json.");
    }
    const body = await c.var.readBody(["args", "data", "text"]);
    requireMailboxOpen(mailbox);
    const responseBody = runApiCall(mailbox, c.get("principal"), body, c.req.raw.signal).then((result = null) => ({
      result,
    }));
    if (c.req.header("accept") === "text/event-stream" && isBackgroundCall(body)) {
      return respondWithKeepAlive(c, responseBody.catch((error) => ({ error: toErrorBody(error) })));
    }
    return createJsonResponse(await responseBody, mailbox.limiter.createLease(c.get("principal")));
  });

  // Registered before the dashboard, which would otherwise handle the owner's consent page.
  app.route("/", oauth ? createOAuthApp({ ...oauth, mailbox, logins }) : createDisabledOAuthApp());
  app.route(
    "/",
    createDashboardApp(mailbox, logins, {
      checkouts: options.checkouts,
      async requireOwner({ headers }): Promise<void> {
        requireAccess(await authenticator.authenticate(headers.get("authorization") ?? undefined), "owner");
      },
    }),
  );

  app.notFound(() => {
    throw new AppError("not_found", "No route matches the request path. MCP is served at /mcp.");
  });

  /** Returns the error fields for the client. An internal error is logged, and its message is replaced. */
  function toErrorBody(error: unknown): Pick<AppError, "code" | "message"> {
    const { code, message } = toAppError(error);
    if (code !== "internal") return { code, message };
    log.write(getErrorTrace(error));
    return { code, message: "Internal server error. The server log has the stack trace." };
  }

  app.onError((error, c) => {
    const { code, message } = toErrorBody(error);
    const isMcpRequest = c.req.path === RESOURCE_PATH;
    if (code === "unauthorized") {
      c.header("www-authenticate", issuer && isMcpRequest ? formatChallenge(issuer) : "Bearer");
    }
    if (HTTP_STATUS_BY_ERROR_CODE[code] === 429) c.header("retry-after", "1");
    const body = isMcpRequest
      ? { jsonrpc: "2.0", error: { code: code === "bad_json" ? -32700 : -32000, message } }
      : { error: { code, message } };
    return c.json(body, HTTP_STATUS_BY_ERROR_CODE[code] ?? 400);
  });
  return app;
}

function requireMailboxOpen({ closing }: Mailbox): void {
  if (closing.signal.aborted) throw new AppError("stopping", "The server is stopping. Try again.");
}
