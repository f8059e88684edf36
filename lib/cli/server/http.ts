import { formatLocalLoginUrl } from "../../dashboard/urls.ts";
import { LoginStore } from "../../dashboard/login_store.ts";
import { createHttpApp } from "../../http/app.ts";
import { TokenAuthenticator } from "../../auth/token_authenticator.ts";
import { getResourceUrl, parseIssuer } from "../../auth/oauth/issuer.ts";
import { JsonLogger } from "../../http/json_logger.ts";
import { startHttpListener } from "../../http/server.ts";
import { delay } from "../../util/async.ts";
import { isFileLocation } from "../../kv/store.ts";
import { startDisconnectTimers } from "../../mail/commands/chats/keep_alive.ts";
import { sweepAbandonedSessions } from "../../mail/services/identity/sessions.ts";
import { HttpSessionManager } from "../../mcp/http_session_manager.ts";
import { isLoopbackHost } from "../../util/loopback.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import type { ToolCatalog } from "../../tools/toolsets.ts";
import { enableAgentAutostart } from "../agents/autostart.ts";
import { createLocalCheckouts } from "../changes/local_checkouts.ts";
import { type CommandInvocation, createUsageError } from "../command.ts";
import { requireStateDirectory } from "../mailbox_location.ts";
import { enableUserNotifications } from "../user_notifications.ts";
import { openMailboxWithProgress } from "../open_mailbox.ts";
import { waitForShutdownSignal } from "../shutdown_signal.ts";
import { formatConnectHint, readOrCreateOwnerToken } from "./owner_token.ts";
import { loadServedTools, parseOutputStyle, resolveServerMailbox } from "./options.ts";

const TRIM_INTERVAL_MS = 60_000;
const SWEEP_INTERVAL_MS = 60 * 60_000;

export async function runHttpServer(invocation: CommandInvocation): Promise<void> {
  const { values, switches, env } = invocation;
  const onDeploy = env.DENO_DEPLOY === "true";
  const host = values.host ?? (onDeploy ? "0.0.0.0" : "127.0.0.1");
  const port = values.port ?? (env.PORT || "8000");
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535) throw createUsageError("The port is a number up to 65535.");
  const isPublic = onDeploy || !isLoopbackHost(host);
  const configuredToken = env.MCPMESSAGE_TOKEN?.trim() || undefined;
  if (isPublic && !configuredToken && !switches.has("allow-insecure")) {
    throw new AppError("no_token", "Anyone could read this mail. Set MCPMESSAGE_TOKEN to a long random secret.");
  }

  const publicUrl = parsePublicUrl(invocation);
  const [style, toolCatalog] = [parseOutputStyle(invocation), await loadServedTools(invocation)];
  const db = resolveServerDatabase(invocation, toolCatalog, onDeploy);
  const mailbox = await openMailboxWithProgress(db);
  enableUserNotifications(mailbox, env);
  await enableAgentAutostart(mailbox, db, env);
  const tokenPath = configuredToken || switches.has("allow-insecure")
    ? undefined
    : db !== undefined && isFileLocation(db)
    ? `${db}.token`
    : `${requireStateDirectory(env)}/owner.token`;
  const ownerToken = tokenPath ? readOrCreateOwnerToken(tokenPath) : configuredToken;
  const allowedHosts = (values["allow-host"] ?? env.MCPMESSAGE_ALLOW_HOST ?? "").toLowerCase().match(/[^\s,]+/g) ?? [];
  const anyHost = isPublic && ownerToken !== undefined && allowedHosts.length === 0;

  const [log, sessions] = [new JsonLogger(), new HttpSessionManager(mailbox, toolCatalog, style)];
  const authenticator = new TokenAuthenticator(mailbox, ownerToken);
  const logins = await LoginStore.openForOwnerToken(mailbox, ownerToken ?? "");
  const stopped = waitForShutdownSignal();
  const server = startHttpListener(
    host,
    Number(port),
    (request, info): Response | Promise<Response> => app.fetch(request, info),
  );
  // The listener's address is the issuer only if clients connect to it directly: on loopback, and not through a proxy.
  const issuer = publicUrl ?? (isPublic || allowedHosts.length > 0 ? undefined : parseIssuer(server.url));
  const checkouts = createLocalCheckouts(env, ownerToken !== undefined);
  const app = createHttpApp({
    mailbox,
    authenticator,
    sessions,
    logins,
    log,
    allowedHosts,
    anyHost,
    issuer,
    checkouts,
  });
  console.error("mcpmessage is listening on %s/mcp", server.url);
  if (publicUrl) console.error("OAuth clients sign in at %s", getResourceUrl(publicUrl));
  else if (!issuer) console.error("OAuth is off. For web chats to sign in, pass --public-url URL.");
  if (tokenPath) console.error("%s", formatConnectHint(server.url, tokenPath, invocation.env));
  // Print the login link only to a terminal: other output may be a log, whose readers could use the link.
  if (isPublic || !Deno.stderr.isTerminal()) console.error('For the dashboard, run "mcpmessage ui --remote URL".');
  else {console.error(
      "The dashboard, by a one-time link: %s",
      formatLocalLoginUrl(server.url, await logins.createCode()),
    );}

  const logFailure = (error: unknown): void => log.write({ error: toAppError(error).code });
  const sweepSessions = (): unknown => sweepAbandonedSessions(mailbox).catch(logFailure);
  startDisconnectTimers(mailbox).catch(logFailure);
  sweepSessions();
  setInterval(sweepSessions, SWEEP_INTERVAL_MS);
  setInterval(() => sessions.evictIdleSessions(), TRIM_INTERVAL_MS);

  await stopped;
  mailbox.closing.abort();
  sessions.closeNotificationStreams();
  await server.stop();
  await Promise.race([log.flush(), delay(200)]);
}

/** Returns the origin in `--public-url` or `MCPMESSAGE_PUBLIC_URL`, if either is set. */
function parsePublicUrl({ values, env }: CommandInvocation): string | undefined {
  const publicUrl = values["public-url"] ?? (env.MCPMESSAGE_PUBLIC_URL?.trim() || undefined);
  if (publicUrl === undefined) return undefined;
  const issuer = parseIssuer(publicUrl);
  if (issuer) return issuer;
  throw createUsageError(
    "--public-url must be an HTTPS or loopback URL without a path, such as https://mail.example.com.",
  );
}

/** Returns the database location, or undefined for the database that Deno Deploy assigns. */
function resolveServerDatabase(
  invocation: CommandInvocation,
  toolCatalog: ToolCatalog,
  onDeploy: boolean,
): string | undefined {
  const explicitLocation = invocation.values.db ?? invocation.env.MCPMESSAGE_DB;
  if (onDeploy && !explicitLocation) {
    // Deno Deploy sets these variables if a database is assigned. Otherwise Deno uses the instance's memory or disk.
    const { DENO_KV_PATH_PREFIX = "", DENO_KV_DEFAULT_PATH } = invocation.env;
    if (DENO_KV_DEFAULT_PATH && /^https?:/i.test(DENO_KV_PATH_PREFIX + DENO_KV_DEFAULT_PATH)) return undefined;
    throw new AppError(
      "volatile_store",
      "This app has no database, so mail would be lost. In Deno Deploy, under Databases, provision a Deno KV " +
        "database and assign it to the app. Then deploy again.",
    );
  }
  const location = resolveServerMailbox(invocation, toolCatalog);
  if (!("db" in location)) {
    throw createUsageError("An HTTP server needs a mailbox of its own: give --db, not --remote.");
  }
  if (onDeploy && !/^https?:/i.test(location.db)) {
    throw new AppError(
      "volatile_store",
      "Deno Deploy keeps no files or memory. Leave --db out, or give a KV Connect URL.",
    );
  }
  return location.db;
}
