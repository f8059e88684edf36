import type { Child } from "hono/jsx";
import { type CallContext, createCallContext, OWNER } from "../mail/model/call_context.ts";
import type { RosterChat } from "../mail/views/roster.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { AppError } from "../util/app_error.ts";
import type { LocalCheckouts } from "./change_controls.ts";

/** The call context of a logged-in user, who acts as `human` with the owner's access. */
export const DASHBOARD_CALL_CONTEXT: CallContext = createCallContext(OWNER, { id: "dashboard", user: "interactive" });

/** The input of every page builder. */
export interface PageContext {
  /** Reads and sends in `project`. */
  readonly mailboxClient: MailboxClient;
  readonly checkouts?: LocalCheckouts;
  /** The selected project. Absent for all projects. */
  readonly project?: string;
  /** The names of all projects that have chats. */
  readonly projects: readonly string[];
  readonly query: Readonly<Record<string, string | undefined>>;
  /** The chats of `project`. */
  readonly chats: readonly RosterChat[];
  /** The number of the user's unread messages. */
  readonly unreadCount: number;
  readonly now: number;
}

export interface DashboardPage {
  readonly title: string;
  readonly content: Child;
  /** The URL that the page fetches to refresh itself. Default: the page's own URL. */
  readonly refreshUrl?: string;
  /** The number of open requests in the selected project, if the page has counted them. */
  readonly openRequestCount?: number;
}

export type PageBuilder = (pageContext: PageContext) => DashboardPage | Promise<DashboardPage>;

export function parseIntegerParameter(query: PageContext["query"], name: string): number | undefined {
  const value = query[name];
  if (value === undefined || value === "") return undefined;
  if (/^\d{1,15}$/.test(value)) return Number(value);
  throw new AppError("bad_arguments", `This address is damaged: "${name}" must be a whole number.`);
}
