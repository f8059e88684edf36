import { DEFAULT_WAKE_BUDGET } from "../../limits.ts";
import { serveStdio } from "../../mcp/stdio.ts";
import { flushUserNotifications, watchUserNotifications } from "../../operations/notification_watcher.ts";
import { AppError } from "../../util/app_error.ts";
import { type CommandInvocation, parseIntegerOption } from "../command.ts";
import { requireStateDirectory, resolveAbsolutePath } from "../mailbox_location.ts";
import { createMailboxClient, parseProjectOption } from "../mailbox_connection.ts";
import { createLocalNotifier } from "../user_notifications.ts";
import { loadServedTools, parseOutputStyle, parseToolsetsOption, resolveServerMailbox } from "./options.ts";
import { waitForShutdownSignal } from "../shutdown_signal.ts";

export async function runStdioServer(invocation: CommandInvocation): Promise<void> {
  const { env, switches } = invocation;
  const style = parseOutputStyle(invocation);
  const budget = parseIntegerOption(invocation, "wake-budget") ?? DEFAULT_WAKE_BUDGET;
  const toolCatalog = await loadServedTools(invocation);
  const conversation = parseToolsetsOption(invocation).includes("agent-mailbox") &&
    (env.KIRO_SESSION_ID || env.AGENT_MAILBOX_SESSION_ID);
  const mailboxClient = await createMailboxClient(resolveServerMailbox(invocation, toolCatalog), env, {
    workspace: parseProjectOption(invocation),
    client: { conversation: conversation || undefined },
  });
  if (Deno.stdin.isTerminal()) {
    console.error('Serving MCP on stdin and stdout. For the commands, see "mcpmessage --help".');
  }
  const [notifier, watchController] = [
    toolCatalog.hasMail ? createLocalNotifier(env) : undefined,
    new AbortController(),
  ];
  watchUserNotifications(mailboxClient, notifier, watchController.signal);
  await serveStdio({
    ...style,
    toolCatalog,
    mailboxClient,
    env,
    files: { directory: Deno.cwd(), env, isConfined: true },
    wakeBudget: switches.has("wake") ? budget : undefined,
    workingDirectory: parseDirectoryOption(invocation),
    findRecordedDirectory: async (name) =>
      (await import("../../clients/hooks/working_directory_records.ts")).consumeWorkingDirectory(
        requireStateDirectory(env),
        name,
      ),
    stopped: waitForShutdownSignal(),
  });
  watchController.abort();
  await flushUserNotifications(mailboxClient, notifier);
}

/** Ignores an empty value or an unexpanded `${variable}`, which a client passes when it has no workspace open. */
function parseDirectoryOption({ values: { folder: directory }, env }: CommandInvocation): string | undefined {
  if (!directory || /^\$\{\w+\}$/.test(directory)) return undefined;
  try {
    return Deno.realPathSync(`${resolveAbsolutePath(directory, env)}/.`);
  } catch (cause) {
    throw new AppError("not_found", `There is no directory ${directory}. Check --folder.`, { cause });
  }
}
