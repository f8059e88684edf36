/**
 * The desktop notification command for each OS. Message text is passed in environment variables, never in a script or
 * an argument.
 */
import type { Notification } from "../mail/commands/wake/user_notifications.ts";
import { getSubject } from "../mail/model/subject.ts";

export interface NotifierCommand {
  readonly program: string;
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

const MAC_SCRIPT = [
  "const env = $.NSProcessInfo.processInfo.environment, app = Application.currentApplication()",
  "app.includeStandardAdditions = true",
  "app.displayNotification(env.objectForKey('MCPMESSAGE_BODY').js, { withTitle: env.objectForKey('MCPMESSAGE_TITLE').js })",
].join("; ");

/** Windows shows toasts only for installed apps, so the script uses PowerShell's app id. */
const WINDOWS_SCRIPT = [
  "$ErrorActionPreference = 'Stop'",
  "$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]",
  "$toast = $manager::GetTemplateContent('ToastText02')",
  "$lines = $toast.GetElementsByTagName('text')",
  "$lines.Item(0).InnerText = $env:MCPMESSAGE_TITLE",
  "$lines.Item(1).InnerText = $env:MCPMESSAGE_BODY",
  "$app = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe'",
  "$manager::CreateToastNotifier($app).Show([Windows.UI.Notifications.ToastNotification]::new($toast))",
].join("; ");

export function getDesktopNotifierProgram(os: string): string {
  return os === "darwin" ? "osascript" : os === "windows" ? "powershell" : "notify-send";
}

export function buildDesktopNotifierCommand(os: string, notification: Notification): NotifierCommand {
  const [program, title] = [getDesktopNotifierProgram(os), formatNotificationTitle(notification)];
  const readHint = `Read it with "mcpmessage thread ${notification.id}".`;
  const env = {
    MCPMESSAGE_TITLE: title,
    MCPMESSAGE_BODY: getSubject(notification.text).replace(/\p{Cc}/gu, "") || readHint,
  };
  if (os === "darwin") return { program, args: ["-l", "JavaScript", "-e", MAC_SCRIPT], env };
  if (os === "windows") return { program, args: ["-NoProfile", "-NonInteractive", "-Command", WINDOWS_SCRIPT], env };
  // `notify-send` takes only arguments, which other accounts can read, so the message text is omitted.
  return { program, args: ["--app-name=mcpmessage", "--", title, readHint] };
}

function formatNotificationTitle({ from, request, status, others_waiting }: Notification): string {
  const others = others_waiting > 0 ? ` (and ${others_waiting} more)` : "";
  if (status === "stalled" || status === "held" || status === "unattended") return `A request is ${status}${others}`;
  if (status === "paused") return `An agent is paused${others}`;
  if (request || status === "needs_input") return `${from} needs you${others}`;
  const isClosed = status === "done" || status === "failed" || status === "rejected";
  return `${isClosed ? `${from}: ${status}` : `Mail from ${from}`}${others}`;
}
