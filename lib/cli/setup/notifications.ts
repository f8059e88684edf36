/** The part of `setup` that configures user notifications. */
import { listProgramPaths } from "../../clients/program_paths.ts";
import { writeFileAtomically } from "../../clients/settings/settings_file.ts";
import { getDesktopNotifierProgram } from "../../notify/desktop.ts";
import { getNotificationSettingsPath, pickDesktopVariables, readNotificationSettings } from "../../notify/settings.ts";
import type { Environment } from "../../util/environment.ts";
import { type CommandInvocation, createUsageError, rejectOptions } from "../command.ts";
import { requireStateDirectory } from "../mailbox_location.ts";

export const NOTIFY_OPTIONS = { notify: { type: "string" }, "no-notify": { type: "boolean" } } as const;
export const NOTIFY_HELP =
  `  --notify COMMAND   Instead of a desktop notification, run this shell command with the message as JSON on stdin
  --no-notify        Do not notify you of mail to "human"`;

/** Whether a notification option was passed. These options work without any client. */
export function hasNotificationOptions({ values, switches }: CommandInvocation): boolean {
  return values.notify !== undefined || switches.has("no-notify");
}

/** Validates the options, and returns a function that applies them and describes the resulting settings. */
export function planNotificationSetup(invocation: CommandInvocation): () => string | undefined {
  const { values, switches, positionals, env } = invocation;
  if (switches.has("remove")) rejectOptions(invocation, Object.keys(NOTIFY_OPTIONS), "with --remove");
  if (switches.has("no-notify")) rejectOptions(invocation, ["notify"], "with --no-notify");
  if (values.notify?.trim() === "") {
    throw createUsageError("--notify takes a command. --no-notify turns notifications off.");
  }
  const [file, dryRun] = [getNotificationSettingsPath(requireStateDirectory(env)), switches.has("dry-run")];
  return () => {
    // Keep the settings if only some clients are removed, because the remaining clients' chats may still notify the
    // user.
    if (switches.has("remove") && (positionals.length > 0 || !readSettingsOrDefault(file))) return undefined;
    if (switches.has("remove") || switches.has("no-notify")) {
      if (!dryRun && readSettingsOrDefault(file)) Deno.removeSync(file);
      return 'Notifications are off: mail to "human" waits until you look.';
    }
    const command = values.notify ?? readSettingsOrDefault(file)?.command;
    if (!dryRun) {
      writeFileAtomically(file, `${JSON.stringify({ command, session: pickDesktopVariables(env) }, null, 2)}\n`, 0o600);
    }
    return `${describeNotifications(command, env)}\n  ${dryRun ? "Would keep" : "Kept"} in ${file}`;
  };
}

/** Returns empty settings for a file with invalid JSON, so that `setup` overwrites it. */
function readSettingsOrDefault(file: string): ReturnType<typeof readNotificationSettings> {
  try {
    return readNotificationSettings(file);
  } catch (error) {
    if (error instanceof SyntaxError) return {};
    throw error;
  }
}

function describeNotifications(command: string | undefined, env: Environment): string {
  const on = 'Notifications are on: mail to "human" that needs you';
  if (command !== undefined) return `${on} runs your command. --no-notify turns this off.`;
  const program = getDesktopNotifierProgram(Deno.build.os);
  const missing = listProgramPaths(program, env).length === 0
    ? ` That needs "${program}", which is not on the PATH.`
    : "";
  return `${on} raises one on this desktop.${missing} --notify COMMAND replaces this, and --no-notify turns it off.`;
}
