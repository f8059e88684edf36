/** The dashboard's URLs. All pages of a login share one base path, so links between them are relative. */

export const DASHBOARD_BASE_PATH = "/ui";
export const LOGIN_PATH = `${DASHBOARD_BASE_PATH}/login`;
/**
 * The endpoint that issues one-time codes to the owner. It responds like `/api/call`, so `--remote` needs one client.
 */
export const LOGIN_CODES_PATH = `${DASHBOARD_BASE_PATH}/api/call`;

/** The `op` for `LOGIN_CODES_PATH` that revokes all logins instead of issuing a code. */
export const LOG_OUT_ALL_OPERATION = "log_out_all";

export type QueryParameters = Readonly<Record<string, string | number | undefined>>;

export function formatPageUrl(page: string, parameters: QueryParameters = {}): string {
  const entries = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(entries.map(([name, value]) => [name, String(value)]));
  return query.size > 0 ? `./${page}?${query}` : `./${page}`;
}

/**
 * Returns the `refreshUrl` for a page whose content is immutable and expensive to render. It has the layout, and the
 * panel for the changes that message `report` reports.
 */
export function formatFrameUrl(title: string, report?: number): string {
  return formatPageUrl("frame", { title, report });
}

export function formatThreadUrl(id: number): string {
  return `${formatPageUrl("thread", { id })}#m${id}`;
}

/** Returns a one-time login URL for a browser on the server's machine. */
export function formatLocalLoginUrl(origin: string, code: string): string {
  return `${origin}${LOGIN_PATH}?code=${code}`;
}

/**
 * Returns a one-time login URL for a hosted server. `code` is in the fragment, hidden from request logs and link
 * previews.
 */
export function formatRemoteLoginUrl(origin: string, code: string): string {
  return `${origin}${LOGIN_PATH}#${code}`;
}
