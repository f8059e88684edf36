/** The authorization endpoint: the consent page for a chat token's holder, and the one under the owner's login. */
import { type Context, Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { timingSafeEqual } from "hono/utils/buffer";
import { getMimeType } from "hono/utils/mime";
import consentStyle from "../../dashboard/assets/consent.css" with { type: "text" };
import consentScript from "../../dashboard/assets/consent.js" with { type: "text" };
import { getRequestLogin } from "../../dashboard/cookie.ts";
import { getErrorHttpStatus } from "../../dashboard/error_handler.tsx";
import { computeCsrfToken, type LoginStore } from "../../dashboard/login_store.ts";
import { ErrorPage } from "../../dashboard/pages/error.tsx";
import { SECURITY_HEADERS } from "../../dashboard/security_headers.ts";
import { DASHBOARD_BASE_PATH } from "../../dashboard/urls.ts";
import { createToken, listTokens, requireTokenByName } from "../../mail/commands/manage_tokens.ts";
import type { TokenPrincipal } from "../../mail/model/call_context.ts";
import { findTokenPrincipal } from "../../mail/services/tokens/authentication.ts";
import type { Mailbox } from "../../mail/storage/mailbox.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { hashSha256 } from "../../util/hash.ts";
import { formatAuthorizationResponseUrl, parseAuthorizationRequest } from "./authorization_request.ts";
import { ConsentPage, type OwnerChoices } from "./consent_page.tsx";
import type { GrantStore } from "./grant_store.ts";
import { OAUTH_PATHS } from "./issuer.ts";
import { OAuthRequestLimiter } from "./request_limiter.ts";
import { createSizeLimit } from "./size_limit.ts";

const OWNER_CONSENT_PATH = `${DASHBOARD_BASE_PATH}/:login{[0-9a-f]+}${OAUTH_PATHS.authorize}`;
const STATIC_ASSETS = { "consent.css": consentStyle, "consent.js": consentScript } as const;

export interface AuthorizationServerOptions {
  readonly mailbox: Mailbox;
  /** The server's public origin. */
  readonly issuer: string;
  readonly grants: GrantStore;
  readonly logins: LoginStore;
}

export function createConsentRoutes({ mailbox, issuer, grants, logins }: AuthorizationServerOptions): Hono {
  const [app, limiter] = [new Hono(), new OAuthRequestLimiter(mailbox)];
  app.onError((error, c) => {
    const appError = toAppError(error);
    // The enclosing HTTP server logs an internal error.
    if (appError.code === "internal") throw error;
    const status = appError.code === "rate_limited" ? 429 : getErrorHttpStatus(appError);
    return c.html(<ErrorPage errorMessage={appError.message} />, status);
  });
  for (const [name, text] of Object.entries(STATIC_ASSETS)) {
    app.get(`${DASHBOARD_BASE_PATH}/${name}`, (c) => c.body(text, 200, { "Content-Type": `${getMimeType(name)}` }));
  }

  /** Shows the page for GET. For POST, redirects to the client, or shows the page again with the error. */
  async function handleConsent(
    c: Context,
    form: URLSearchParams,
    resolveToken: () => Promise<TokenPrincipal>,
    owner?: OwnerChoices,
  ): Promise<Response> {
    const request = await parseAuthorizationRequest(issuer, c.req.url);
    const pageProps = { issuer, request, owner };
    if (c.req.method !== "POST") return c.html(<ConsentPage {...pageProps} />);
    if (
      c.req.header("origin") !== issuer || !await timingSafeEqual(owner?.csrfToken ?? "", form.get("csrf_token") ?? "")
    ) {
      throw new AppError(
        "forbidden",
        `Nothing was approved: the form did not come from the consent page at ${issuer}.`,
      );
    }
    try {
      const result = form.get("decision") === "approve"
        ? { code: await grants.createGrant(await resolveToken(), request) }
        : { error: "access_denied" } as const;
      return c.redirect(formatAuthorizationResponseUrl(issuer, request, result), 303);
    } catch (error) {
      const appError = toAppError(error);
      if (appError.code === "internal") throw error;
      return c.html(<ConsentPage {...pageProps} errorMessage={appError.message} />, getErrorHttpStatus(appError));
    }
  }

  const { formAction: _, ...contentSecurityPolicy } = SECURITY_HEADERS.contentSecurityPolicy;
  for (const path of [OAUTH_PATHS.authorize, OWNER_CONSENT_PATH]) {
    app.use(
      path,
      // Browsers apply `form-action` to the client's redirects too, which are unknown. A client that opened this page
      // in a popup needs its `window.opener` afterwards.
      secureHeaders({ ...SECURITY_HEADERS, contentSecurityPolicy, crossOriginOpenerPolicy: false }),
      createSizeLimit(),
    );
  }
  app.on(["GET", "POST"], OAUTH_PATHS.authorize, async (c) => {
    const form = new URLSearchParams(await c.req.text());
    const tokenHash = form.has("chat_token") ? hashSha256(form.get("chat_token")!.trim()) : undefined;
    await limiter.countRequest(tokenHash);
    return await handleConsent(c, form, () => requireChatToken(mailbox, tokenHash));
  });
  app.on(["GET", "POST"], OWNER_CONSENT_PATH, async (c) => {
    await limiter.countRequest();
    const login = getRequestLogin(c);
    if (!await logins.hasLogin(login)) {
      throw new AppError("unauthorized", "Nothing was approved: your login has ended. Start the sign-in again.");
    }
    const form = new URLSearchParams(await c.req.text());
    const tokenNames = (await listTokens(mailbox)).map(({ name }) => name);
    const owner = { tokenNames, csrfToken: computeCsrfToken(login) };
    return await handleConsent(c, form, () => resolveOwnerChoice(mailbox, form), owner);
  });
  return app;
}

async function requireChatToken(mailbox: Mailbox, tokenHash: string | undefined): Promise<TokenPrincipal> {
  const token = tokenHash && await findTokenPrincipal(mailbox, tokenHash);
  if (token) return token;
  throw new AppError("unauthorized", "That chat token is wrong or revoked. The owner's token is not a chat token.");
}

/** Returns the token that the owner picked, or creates one. A new token's secret is discarded: only grants use it. */
async function resolveOwnerChoice(mailbox: Mailbox, form: URLSearchParams): Promise<TokenPrincipal> {
  const name = form.get("token_name") || (await createToken(mailbox, form.get("new_token_name") ?? "")).name;
  return await mailbox.store.read((reader) => requireTokenByName(reader, name));
}
