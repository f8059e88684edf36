/** The dashboard's security headers, assets and login routes. The other routes are in `authenticated_routes.tsx`. */
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import { getMimeType } from "hono/utils/mime";
import { MAX_FORM_BYTES, MAX_TEXT_BYTES } from "../limits.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { AppError } from "../util/app_error.ts";
import { STATIC_ASSETS } from "./assets/assets.ts";
import type { LocalCheckouts } from "./change_controls.ts";
import { getBrowserId, setLoginCookies } from "./cookie.ts";
import { handleDashboardError } from "./error_handler.tsx";
import { createAuthenticatedRoutes } from "./authenticated_routes.tsx";
import { DASHBOARD_BASE_PATH, LOG_OUT_ALL_OPERATION, LOGIN_CODES_PATH, LOGIN_PATH } from "./urls.ts";
import type { LoginStore } from "./login_store.ts";
import { LoginPage } from "./pages/login.tsx";
import { SECURITY_HEADERS } from "./security_headers.ts";

export interface DashboardOptions {
  /** Must throw unless `request` has the owner's token. If it is omitted, no code is issued over HTTP. */
  readonly requireOwner?: (request: Request) => Promise<void>;
  /** If it is omitted, the dashboard shows agents' changes and cannot act on them. */
  readonly checkouts?: LocalCheckouts;
}

export function createDashboardApp(
  mailbox: Mailbox,
  logins: LoginStore,
  { requireOwner, checkouts }: DashboardOptions = {},
): Hono {
  const app = new Hono();
  app.onError(handleDashboardError);
  app.use(
    `${DASHBOARD_BASE_PATH}/*`,
    secureHeaders(SECURITY_HEADERS),
    async (c, next) => {
      await next();
      c.header("Cache-Control", "no-store");
    },
    bodyLimit({
      maxSize: MAX_FORM_BYTES,
      onError(): never {
        throw new AppError("too_large", `Nothing was sent: text holds at most ${MAX_TEXT_BYTES / 1024} KiB.`);
      },
    }),
  );

  for (const [name, text] of Object.entries(STATIC_ASSETS)) {
    app.get(`${DASHBOARD_BASE_PATH}/${name}`, (c) => c.body(text, 200, { "Content-Type": `${getMimeType(name)}` }));
  }

  async function redeemLoginCode(c: Context, code: string): Promise<Response> {
    const browserId = getBrowserId(c);
    const login = await logins.redeemCode(code, browserId);
    if (!login) throw new AppError("unauthorized", "This link has been used or has expired.");
    return c.redirect(setLoginCookies(c, login, browserId), 303);
  }

  app.on("GET", ["/", DASHBOARD_BASE_PATH, `${DASHBOARD_BASE_PATH}/`], (c) => c.redirect(LOGIN_PATH));
  app.get(LOGIN_PATH, (c) => {
    // Hono also routes HEAD here, and a HEAD request must not redeem the code.
    const code = c.req.method === "GET" ? c.req.query("code") : undefined;
    return code ? redeemLoginCode(c, code) : c.html(<LoginPage />);
  });
  app.post(LOGIN_PATH, async (c) => redeemLoginCode(c, new URLSearchParams(await c.req.text()).get("code") ?? ""));
  if (requireOwner) {
    app.post(LOGIN_CODES_PATH, async (c) => {
      await requireOwner(c.req.raw);
      const { op } = await c.req.json<{ op: unknown }>();
      return c.json({
        result: op === LOG_OUT_ALL_OPERATION ? await logins.revokeAllLogins() ?? null : await logins.createCode(),
      });
    });
  }
  // The cookie's path ends in a slash, so the browser omits the cookie for a URL without the trailing slash.
  app.get(`${DASHBOARD_BASE_PATH}/:login{[0-9a-f]+}`, (c) => c.redirect(`${c.req.path}/`));
  return app.route(`${DASHBOARD_BASE_PATH}/:login{[0-9a-f]+}/`, createAuthenticatedRoutes(mailbox, logins, checkouts));
}
