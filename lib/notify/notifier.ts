import type { Environment } from "../util/environment.ts";
import type { Notifier } from "../mail/commands/wake/user_notifications.ts";
import { findRealPath } from "../util/git_repository.ts";
import { getNotificationSettingsPath } from "./settings.ts";

/** Creates the account's notifier. It reads the settings on each call, so `setup` also affects running chats. */
export function createNotifier(stateDirectory: string, env: Environment): Notifier {
  const settingsPath = getNotificationSettingsPath(stateDirectory);
  return {
    isOn: () => findRealPath(settingsPath) !== undefined,
    notify: async (notification) => (await import("./run_notifier.ts")).runNotifier(settingsPath, notification, env),
  };
}
