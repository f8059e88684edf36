/** Parses the server options that select tools and the format of their results. */
import { MAX_CONFIGURABLE_WAIT_SECONDS, MAX_WAIT_SECONDS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import type { OutputStyle } from "../../tools/tool.ts";
import { loadToolsets, type ToolCatalog, TOOLSET_NAMES, type ToolsetName } from "../../tools/toolsets.ts";
import { type CommandInvocation, createUsageError, parseIntegerOption } from "../command.ts";
import { type MailboxLocation, resolveAbsolutePath, resolveMailboxLocation } from "../mailbox_location.ts";

export function parseToolsetsOption({ values }: CommandInvocation): ToolsetName[] {
  const requestedNames = (values.toolsets ?? "mail").split(",").map((name) => name.trim());
  if (requestedNames.some((name) => !TOOLSET_NAMES.includes(name as ToolsetName))) {
    throw createUsageError(`--toolsets takes any of ${TOOLSET_NAMES.join(", ")}.`);
  }
  if (values.documents !== undefined) requestedNames.push("documents");
  else if (requestedNames.includes("documents")) throw createUsageError("The documents toolset needs --documents DIR.");
  return TOOLSET_NAMES.filter((name) => requestedNames.includes(name));
}

export async function loadServedTools(invocation: CommandInvocation): Promise<ToolCatalog> {
  const { values: { documents }, env } = invocation;
  const directory = documents === undefined ? "" : resolveAbsolutePath(documents, env);
  if (directory && !(await Deno.stat(directory).catch(() => undefined))?.isDirectory) {
    throw new AppError("not_found", `There is no directory ${directory}. Check --documents.`);
  }
  const maxWait = parseIntegerOption(invocation, "max-wait") ?? MAX_WAIT_SECONDS;
  if (maxWait < 1 || maxWait > MAX_CONFIGURABLE_WAIT_SECONDS) {
    throw createUsageError(`--max-wait is 1 to ${MAX_CONFIGURABLE_WAIT_SECONDS} seconds.`);
  }
  return await loadToolsets(parseToolsetsOption(invocation), directory, maxWait);
}

export function parseOutputStyle({ values: { output = "text" }, switches }: CommandInvocation): OutputStyle {
  if (output !== "text" && output !== "json") throw createUsageError("--output is text or json.");
  return { output, packed: !switches.has("no-compression") };
}

/** Returns the server's mailbox location: `:memory:` if no tool uses mail, so that no file is created. */
export function resolveServerMailbox(invocation: CommandInvocation, toolCatalog: ToolCatalog): MailboxLocation {
  if (!toolCatalog.hasMail) return { db: ":memory:" };
  return resolveMailboxLocation(
    invocation,
    parseToolsetsOption(invocation).includes("agent-mailbox") ? invocation.env.AGENT_MAILBOX_DIR : undefined,
  );
}
