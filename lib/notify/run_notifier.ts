import { dirname } from "node:path";
import type { Environment } from "../util/environment.ts";
import { NOTIFIER_TIMEOUT_MS } from "../limits.ts";
import type { Notification, NotifyOutcome } from "../mail/commands/wake/user_notifications.ts";
import { toAppError } from "../util/app_error.ts";
import { buildShellInvocation } from "../util/shell.ts";
import { stringifyResult } from "../tools/result_json.ts";
import { buildDesktopNotifierCommand, type NotifierCommand } from "./desktop.ts";
import { readNotificationSettings } from "./settings.ts";

/** Runs the notifier configured in `settingsPath`. Never throws: a failure is logged to stderr. */
export async function runNotifier(
  settingsPath: string,
  notification: Notification,
  env: Environment,
): Promise<NotifyOutcome> {
  try {
    const settings = readNotificationSettings(settingsPath);
    if (!settings) return "failed";
    const { command, session } = settings;
    const invocation = command === undefined
      ? buildDesktopNotifierCommand(Deno.build.os, notification)
      : buildShellNotifierCommand(command, env);
    const child = new Deno.Command(invocation.program, {
      args: [...invocation.args],
      // Avoid the chat's working directory, where a repository could contain an executable with the same name.
      cwd: dirname(settingsPath),
      env: { ...session, ...env, ...invocation.env } as Record<string, string>,
      windowsRawArguments: command !== undefined,
      stdin: command === undefined ? "null" : "piped",
      stdout: "null",
      stderr: "null",
    }).spawn();
    // Ignore write errors, since the command may exit without reading stdin.
    if (command !== undefined) {
      new Blob([`${stringifyResult(notification)}\n`]).stream().pipeTo(child.stdin).catch(() => {});
    }
    return await awaitNotifierOutcome(child);
  } catch (error) {
    console.error("mcpmessage: could not notify the user: %s", toAppError(error).message);
    return "failed";
  }
}

function buildShellNotifierCommand(command: string, env: Environment): NotifierCommand {
  return buildShellInvocation(Deno.build.os === "windows" ? "cmd" : "sh", command, env);
}

/** Returns "slow" after `NOTIFIER_TIMEOUT_MS.wait`. `child` then keeps running until `NOTIFIER_TIMEOUT_MS.kill`. */
async function awaitNotifierOutcome(child: Deno.ChildProcess): Promise<NotifyOutcome> {
  const timeout = Promise.withResolvers<void>();
  const timers = [
    setTimeout(timeout.resolve, NOTIFIER_TIMEOUT_MS.wait),
    setTimeout(() => child.kill("SIGKILL"), NOTIFIER_TIMEOUT_MS.kill),
  ];
  const exitStatus = child.status.finally(() => timers.forEach(clearTimeout));
  const status = await Promise.race([exitStatus, timeout.promise]);
  if (status && !status.success) throw new Error(`the notifier exited with ${status.code}`);
  return status ? "shown" : "slow";
}
