/** The authorization server. `@hono/mcp` handles the protocol; its router is not used, since it trusts proxy headers. */
import { authenticateClient, clientRegistrationHandler, revokeHandler, tokenHandler } from "@hono/mcp/auth";
import { type Context, Hono, type MiddlewareHandler, type Next } from "hono";
import type { Mailbox } from "../../mail/storage/mailbox.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { type AuthorizationServerOptions, createConsentRoutes } from "./consent_routes.tsx";
import { findClient } from "./clients.ts";
import { parseCredential } from "./credentials.ts";
import { buildResourceMetadata, buildServerMetadata, OAUTH_PATHS, RESOURCE_PATH } from "./issuer.ts";
import { createOAuthProvider } from "./provider.ts";
import { OAuthRequestLimiter } from "./request_limiter.ts";
import { createSizeLimit } from "./size_limit.ts";

/** The HTTP status and OAuth error for each code that the middleware throws. Any other code is a store failure. */
const ERROR_RESPONSES: Readonly<Record<string, readonly [400 | 401 | 413 | 429, string]>> = {
  bad_json: [400, "invalid_request"],
  // claude.ai registers again only if this error has status 401. The library's has 400.
  unauthorized: [401, "invalid_client"],
  too_large: [413, "invalid_request"],
  rate_limited: [429, "too_many_requests"],
};

export function createOAuthApp(options: AuthorizationServerOptions): Hono {
  const { mailbox, issuer, grants } = options;
  const [app, provider] = [new Hono(), createOAuthProvider(issuer, grants)];
  app.onError(handleOAuthError);
  app.get(OAUTH_PATHS.serverMetadata, (c) => c.json(buildServerMetadata(issuer)));
  for (const suffix of ["", RESOURCE_PATH]) {
    app.get(OAUTH_PATHS.resourceMetadata + suffix, (c) => c.json(buildResourceMetadata(issuer)));
  }
  for (const path of [OAUTH_PATHS.register, OAUTH_PATHS.token, OAUTH_PATHS.revoke]) {
    app.post(path, createSizeLimit(), convertFormToJson, createRateLimit(mailbox));
  }
  app.post(OAUTH_PATHS.register, clientRegistrationHandler(provider));
  app.post(OAUTH_PATHS.token, requireKnownClient, authenticateClient(provider), tokenHandler(provider));
  app.post(OAUTH_PATHS.revoke, requireKnownClient, authenticateClient(provider), revokeHandler(provider));
  return app.route("/", createConsentRoutes(options));
}

/** Creates the routes of a server without an issuer, which tell a client's user how to enable OAuth. */
export function createDisabledOAuthApp(): Hono {
  return new Hono().on(["GET", "POST"], Object.values(OAUTH_PATHS).map((path) => `${path}/*`), (c) => {
    const description = "OAuth is off. Start the server with --public-url URL, or send a bearer token.";
    return c.json({ error: "invalid_request", error_description: description }, 404);
  });
}

/** Replaces a form body with JSON, which is the only format that all of the library's handlers read. */
async function convertFormToJson(c: Context, next: Next): Promise<void> {
  const isForm = /^application\/x-www-form-urlencoded/i.test(c.req.header("content-type") ?? "");
  const text = await c.req.raw.text();
  const body = isForm ? JSON.stringify(Object.fromEntries(new URLSearchParams(text))) : text;
  c.req.raw = new Request(c.req.url, { method: "POST", headers: { "content-type": "application/json" }, body });
  await next();
}

async function readParameters(c: Context): Promise<Readonly<Record<string, string | undefined>>> {
  const body = await c.req.json().catch(() => {
    throw new AppError("bad_json", "The request body is neither a form nor JSON.");
  });
  return Object.fromEntries(Object.entries<string>(Object(body)).filter(([, value]) => typeof value === "string"));
}

function createRateLimit(mailbox: Mailbox): MiddlewareHandler {
  const limiter = new OAuthRequestLimiter(mailbox);
  return async (c, next) => {
    const { code, refresh_token, token } = await readParameters(c);
    await limiter.countRequest(parseCredential(code ?? refresh_token ?? token ?? "")?.tokenHash);
    await next();
  };
}

async function requireKnownClient(c: Context, next: Next): Promise<void> {
  const { client_id = "" } = await readParameters(c);
  if (!findClient(client_id)) throw new AppError("unauthorized", "client_id is missing or unknown. Register again.");
  await next();
}

function handleOAuthError(error: unknown, c: Context): Response {
  const { code, message } = toAppError(error);
  // The enclosing HTTP server logs an internal error.
  if (code === "internal") throw error;
  const [status, oauthError] = ERROR_RESPONSES[code] ?? [503, "temporarily_unavailable"];
  if (status === 429) c.header("retry-after", "1");
  return c.json({ error: oauthError, error_description: message }, status);
}
