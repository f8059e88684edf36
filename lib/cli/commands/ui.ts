import { crc32 } from "node:zlib";
import { Hono } from "hono";
import { createDashboardApp } from "../../dashboard/app.tsx";
import {
  DASHBOARD_BASE_PATH,
  formatLocalLoginUrl,
  formatRemoteLoginUrl,
  LOG_OUT_ALL_OPERATION,
} from "../../dashboard/urls.ts";
import { LoginStore } from "../../dashboard/login_store.ts";
import { DASHBOARD_CALL_CONTEXT } from "../../dashboard/page_context.ts";
import { createHostAndOriginGuard } from "../../http/host_guard.ts";
import { type HttpListener, startHttpListener } from "../../http/server.ts";
import { LOGIN_LINK_TTL_MINUTES } from "../../limits.ts";
import { generateTokenSecret } from "../../mail/services/tokens/authentication.ts";
import { toAppError } from "../../util/app_error.ts";
import { ServerConnection } from "../../operations/remote/server_connection.ts";
import { enableAgentAutostart } from "../agents/autostart.ts";
import { openInBrowser } from "../browser.ts";
import { createLocalCheckouts } from "../changes/local_checkouts.ts";
import {
  assertMaxArguments,
  type CliCommand,
  type CommandInvocation,
  createUsageError,
  parseIntegerOption,
} from "../command.ts";
import { MAILBOX_HELP, MAILBOX_OPTIONS, type MailboxLocation, resolveExistingMailbox } from "../mailbox_location.ts";
import { enableUserNotifications } from "../user_notifications.ts";
import { openMailboxWithProgress } from "../open_mailbox.ts";
import { printToStderr } from "../output/print.ts";
import { waitForShutdownSignal } from "../shutdown_signal.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

/** Above the ports that browsers block, and below the ephemeral port range. */
const DEFAULT_PORT_RANGE = { first: 20_000, count: 10_000 } as const;

export const command: CliCommand = {
  help: `Usage: mcpmessage ui [--port N] [--no-open] [--logout] [options]

Serves the dashboard on 127.0.0.1 until Ctrl-C, prints a one-time link to it and opens your browser.
With --remote, gets a link to that server's dashboard instead. MCPMESSAGE_TOKEN must be the owner's.

  --port N          The port (default: the same each time for one mailbox, if it is free)
  --no-open         Only print the link
  --logout          End every login to this mailbox's dashboard, and open nothing
${MAILBOX_HELP}

Example: mcpmessage ui --remote https://mail.example.com`,
  options: {
    ...MAILBOX_OPTIONS,
    port: { type: "string" },
    "no-open": { type: "boolean" },
    logout: { type: "boolean" },
  },
  async run(invocation): Promise<void> {
    assertMaxArguments(invocation, 0);
    const port = parseIntegerOption(invocation, "port");
    if (port !== undefined && port > 65_535) throw createUsageError("The port is a number up to 65535.");
    const location = resolveExistingMailbox(invocation);
    if (invocation.switches.has("logout")) {
      if (port !== undefined) throw createUsageError("--logout ends the logins on every port. Leave --port out.");
      return await revokeAllLogins(location);
    }
    if ("db" in location) return await serveDashboard(invocation, location.db, port);
    if (port !== undefined) throw createUsageError("--port is for a local mailbox: a server has its own.");
    await printAndOpenLoginLink(
      invocation,
      async () => formatRemoteLoginUrl(location.remote, await callServerOperation(location, "login_code")),
    );
  },
};

function callServerOperation({ remote, token }: Exclude<MailboxLocation, { db: string }>, op: string): Promise<string> {
  return new ServerConnection(`${remote}${DASHBOARD_BASE_PATH}`, token).post<string>({
    op,
    args: {},
    id: "1",
    context: DASHBOARD_CALL_CONTEXT,
  });
}

async function revokeAllLogins(location: MailboxLocation): Promise<void> {
  if ("db" in location) await new LoginStore(await openMailboxWithProgress(location.db), "").revokeAllLogins();
  else await callServerOperation(location, LOG_OUT_ALL_OPERATION);
  printLine("Every login and every unused link has ended.");
}

/** Derives a stable port from `db`, because browsers store drafts and the notification permission per origin. */
function listenOnDefaultPort(db: string, app: Hono): HttpListener {
  try {
    return startHttpListener("127.0.0.1", DEFAULT_PORT_RANGE.first + crc32(db) % DEFAULT_PORT_RANGE.count, app.fetch);
  } catch {
    return startHttpListener("127.0.0.1", 0, app.fetch);
  }
}

async function serveDashboard(invocation: CommandInvocation, db: string, port: number | undefined): Promise<void> {
  const mailbox = await openMailboxWithProgress(db);
  enableUserNotifications(mailbox, invocation.env);
  await enableAgentAutostart(mailbox, db, invocation.env);
  // Logins are valid only for this process, because an open tab keeps sending its credential to whichever process binds
  // the port next.
  const logins = new LoginStore(mailbox, generateTokenSecret());
  const app = new Hono()
    .use(createHostAndOriginGuard({ allowedHosts: [], anyHost: false }))
    .route("/", createDashboardApp(mailbox, logins, { checkouts: createLocalCheckouts(invocation.env, true) }))
    .onError((error, c) => c.text(toAppError(error).message, toAppError(error).code === "forbidden" ? 403 : 500));
  const stopped = waitForShutdownSignal();
  const server = port === undefined ? listenOnDefaultPort(db, app) : startHttpListener("127.0.0.1", port, app.fetch);
  await printAndOpenLoginLink(invocation, async () => formatLocalLoginUrl(server.url, await logins.createCode()));
  printToStderr("Ctrl-C stops the dashboard.");
  await stopped;
  mailbox.closing.abort();
  await server.stop();
}

/** Creates a separate one-time link for the browser, so that the printed link stays valid. */
async function printAndOpenLoginLink(
  { switches, env }: CommandInvocation,
  createLoginLink: () => Promise<string>,
): Promise<void> {
  printLine(escapeControlCharacters(await createLoginLink()));
  printToStderr(`This link logs in once, within ${LOGIN_LINK_TTL_MINUTES} minutes.`);
  if (!switches.has("no-open")) openInBrowser(await createLoginLink(), env);
}
