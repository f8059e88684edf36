import type { Context } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { LOGIN_TTL_DAYS } from "../limits.ts";
import { DASHBOARD_BASE_PATH, LOGIN_PATH } from "./urls.ts";
import type { LoginCredentials } from "./login_store.ts";

const LOGIN_COOKIE_NAME = "mcpmessage";
const PROJECT_COOKIE_NAME = "mcpmessage-project";
const BROWSER_COOKIE_NAME = "mcpmessage-browser";

function getCookiePath({ path }: LoginCredentials): string {
  return `${DASHBOARD_BASE_PATH}/${path}/`;
}

function setHttpOnlyCookie(c: Context, name: string, value: string, path: string): void {
  setCookie(c, name, value, {
    path,
    httpOnly: true,
    // `Strict` would omit the cookie when another site links here. `Lax` is safe because no GET request mutates state.
    sameSite: "Lax",
    secure: [c.req.url, c.req.header("origin"), c.req.header("x-forwarded-proto")].some((s) => s?.startsWith("https")),
    maxAge: LOGIN_TTL_DAYS * 24 * 60 * 60,
  });
}

/** Returns the id that all logins of one browser share, so that they can be revoked together. It grants no access. */
export function getBrowserId(c: Context): string {
  return getCookie(c, BROWSER_COOKIE_NAME) ?? crypto.randomUUID();
}

/** Sets the login and browser cookies, and returns the path of the login's home page. */
export function setLoginCookies(c: Context, login: LoginCredentials, browserId: string): string {
  setHttpOnlyCookie(c, LOGIN_COOKIE_NAME, login.cookie, getCookiePath(login));
  setHttpOnlyCookie(c, BROWSER_COOKIE_NAME, browserId, LOGIN_PATH);
  return getCookiePath(login);
}

/** Returns the unverified credentials from the request's path and cookie. */
export function getRequestLogin(c: Context): LoginCredentials {
  return { path: c.req.param("login") ?? "", cookie: getCookie(c, LOGIN_COOKIE_NAME) ?? "" };
}

export function deleteLoginCookie(c: Context): void {
  deleteCookie(c, LOGIN_COOKIE_NAME, { path: getCookiePath(getRequestLogin(c)) });
}

export function getProjectCookie(c: Context): string | undefined {
  return getCookie(c, PROJECT_COOKIE_NAME);
}

export function setProjectCookie(c: Context, project: string): void {
  setHttpOnlyCookie(c, PROJECT_COOKIE_NAME, project, getCookiePath(getRequestLogin(c)));
}
