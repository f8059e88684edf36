/** Resolves the mailbox location from command-line options and environment variables. */
import { resolve } from "node:path";
import { type Environment, getHomeDirectory, getStateDirectory } from "../util/environment.ts";
import { readOptionalFile } from "../util/private_file.ts";
import { findFileInfo } from "../util/files.ts";
import { isFileLocation } from "../kv/store.ts";
import { hashSha256 } from "../util/hash.ts";
import { AppError } from "../util/app_error.ts";
import { isLoopbackHost } from "../util/loopback.ts";
import { type CommandInvocation, createUsageError } from "./command.ts";

export const MAILBOX_OPTIONS = {
  db: { type: "string" },
  remote: { type: "string" },
  "allow-insecure": { type: "boolean" },
} as const;

export const DB_HELP =
  "  --db PATH         The mailbox: a file, :memory: or a KV Connect URL (MCPMESSAGE_DB; ~/.mcpmessage/mail.kv)";
export const MAILBOX_HELP = `${DB_HELP}
  --remote URL      Use that server's mailbox (MCPMESSAGE_URL), with the token in MCPMESSAGE_TOKEN`;

export type MailboxLocation = { db: string } | { remote: string; token: string };

/** Options take precedence over environment variables. If neither is set, the mailbox is in `directory`. */
export function resolveMailboxLocation(invocation: CommandInvocation, directory?: string): MailboxLocation {
  const location = parseLocationOptions(invocation, directory);
  // `doctor` runs the clients' commands unchanged, so MCPMESSAGE_TRIAL maps each location to a scratch mailbox.
  const scratchDirectory = invocation.env.MCPMESSAGE_TRIAL;
  return scratchDirectory ? { db: `${scratchDirectory}/${hashSha256(formatMailboxLocation(location))}.kv` } : location;
}

export function formatMailboxLocation(location: MailboxLocation): string {
  return "db" in location ? location.db : location.remote;
}

function parseLocationOptions(invocation: CommandInvocation, directory: string | undefined): MailboxLocation {
  const { values, env } = invocation;
  if (values.db !== undefined && values.remote !== undefined) {
    throw createUsageError("Give --db or --remote, not both.");
  }
  if (values.db === "" || values.remote === "") throw createUsageError("--db and --remote need a value.");
  const remote = values.remote ?? (values.db === undefined ? env.MCPMESSAGE_URL : undefined);
  if (remote) return parseRemoteLocation(invocation, remote);
  return { db: values.db === undefined ? getDefaultDatabase(env, directory) : resolveDatabasePath(values.db, env) };
}

/** Returns the database location to use when `--db` is absent. */
export function getDefaultDatabase(env: Environment, directory?: string): string {
  return resolveDatabasePath(env.MCPMESSAGE_DB || `${directory || requireStateDirectory(env)}/mail.kv`, env);
}

function resolveDatabasePath(db: string, env: Environment): string {
  return isFileLocation(db) ? resolveAbsolutePath(db, env) : db;
}

/** Throws for an in-memory mailbox, whose content would be lost when the command exits. */
export function assertPersistentMailbox(location: MailboxLocation): void {
  if (formatMailboxLocation(location) !== ":memory:") return;
  throw createUsageError("A mailbox in memory is for a server: it would end with this command. Give --db a file.");
}

/**
 * Like `resolveMailboxLocation`, but throws if an explicit path does not exist: a typo would look like an empty
 * mailbox.
 */
export function resolveExistingMailbox(invocation: CommandInvocation): MailboxLocation {
  const location = resolveMailboxLocation(invocation);
  if (invocation.values.db ?? invocation.env.MCPMESSAGE_DB) assertMailboxExists(location);
  return location;
}

export function assertMailboxExists(location: MailboxLocation): void {
  if (!("db" in location) || !isFileLocation(location.db) || findFileInfo(location.db)) return;
  throw new AppError("not_found", `There is no mailbox at ${location.db}. Name it with --db.`);
}

export function requireStateDirectory(env: Environment): string {
  return getStateDirectory(requireHomeDirectory(env));
}

/** Returns the path of the private file in which `setup` stores the token for the server `remote`. */
export function getTokenFilePath(env: Environment, remote: string): string {
  return `${requireStateDirectory(env)}/tokens/${encodeURIComponent(remote)}`;
}

export function requireHomeDirectory(env: Environment): string {
  const home = getHomeDirectory(env);
  if (home) return home;
  throw new AppError(
    "no_home",
    "HOME is not set, so there is no default location for the mailbox. Set it, or give --db.",
  );
}

/** Also expands a leading `~`, which clients pass unexpanded from their settings files. */
export function resolveAbsolutePath(path: string, env: Environment): string {
  const expanded = path.replace(/^~(?=$|[/\\])/, () => requireHomeDirectory(env));
  // `resolve` would remove a ".." that follows a symbolic link.
  return Deno.build.os !== "windows" && expanded.startsWith("/") ? expanded : resolve(expanded);
}

function parseRemoteLocation({ env, switches }: CommandInvocation, input: string): MailboxLocation {
  const url = URL.parse(input);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw createUsageError(
      "--remote takes a server's URL, starting with http:// or https:// and without credentials, such as https://mail.example.com.",
    );
  }
  if (url.protocol === "http:" && !isLoopbackHost(url.hostname) && !switches.has("allow-insecure")) {
    throw new AppError("insecure", "Plain HTTP would expose the token and the mail. Use https, or --allow-insecure.");
  }
  const remote = url.origin + url.pathname.replace(/(\/mcp)?\/*$/, "");
  const token = env.MCPMESSAGE_TOKEN?.trim() || readOptionalFile(getTokenFilePath(env, remote)) || "";
  if (/[^ -~]/.test(token)) {
    throw new AppError("bad_token", "The token contains a character that is not printable ASCII. Copy it again.");
  }
  return { remote, token };
}
