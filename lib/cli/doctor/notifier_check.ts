/** The `doctor` check for user notifications. */
import { createOkDiagnostic, createWarningDiagnostic, type Diagnostic } from "../../clients/diagnostic.ts";
import { listProgramPaths } from "../../clients/program_paths.ts";
import type { Environment } from "../../util/environment.ts";
import { NOTIFIER_TIMEOUT_MS } from "../../limits.ts";
import type { Notification } from "../../mail/commands/wake/user_notifications.ts";
import { HUMAN } from "../../mail/model/users.ts";
import { getDesktopNotifierProgram } from "../../notify/desktop.ts";
import { runNotifier } from "../../notify/run_notifier.ts";
import { getNotificationSettingsPath, readNotificationSettings } from "../../notify/settings.ts";
import { requireStateDirectory } from "../mailbox_location.ts";

const CUSTOM_NOTIFIER_HINT = 'give a command of yours to "mcpmessage setup --notify"';

/** Runs the notifier only if `sendsTestNotification` is set, because it may page a phone or post to a team channel. */
export async function checkNotifier(env: Environment, sendsTestNotification: boolean): Promise<Diagnostic> {
  const file = getNotificationSettingsPath(requireStateDirectory(env));
  let settings;
  try {
    settings = readNotificationSettings(file);
  } catch {
    return createWarningDiagnostic(
      `None is shown, because ${file} cannot be read. Delete it, and run "mcpmessage setup".`,
    );
  }
  if (!settings) {
    return createOkDiagnostic(
      'They are off, so mail to "human" waits until you look. "mcpmessage setup" turns them on.',
    );
  }
  const program = settings.command === undefined ? getDesktopNotifierProgram(Deno.build.os) : undefined;
  if (program && listProgramPaths(program, env).length === 0) {
    return createWarningDiagnostic(
      `None is shown, because "${program}" is not on the PATH. Install it, or ${CUSTOM_NOTIFIER_HINT}.`,
    );
  }
  const notifier = program ? `"${program}"` : "your command";
  if (!sendsTestNotification) {
    return createOkDiagnostic(`They are on, through ${notifier}. "mcpmessage doctor --notify" sends you a test.`);
  }
  const outcome = await runNotifier(file, createTestNotification(), env);
  if (outcome === "shown") {
    return createOkDiagnostic(`A test went through ${notifier}. If you saw none, allow it in your settings.`);
  }
  if (outcome === "failed") {
    return createWarningDiagnostic(`A test failed in ${notifier}. Fix that, or ${CUSTOM_NOTIFIER_HINT}.`);
  }
  return createWarningDiagnostic(
    `A test took ${notifier} over ${NOTIFIER_TIMEOUT_MS.wait / 1000} s, so senders hear that you were not told.`,
  );
}

function createTestNotification(): Notification {
  const [text, sent_at] = ["This is a test from mcpmessage doctor.", new Date().toISOString()];
  return { id: 0, thread_id: 0, from: "doctor", to: [HUMAN], sent_at, text, others_waiting: 0 };
}
