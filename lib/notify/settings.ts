/**
 * The user's notification settings on this machine. `setup` writes them to a private file that only the user can
 * change.
 */
import type { Environment } from "../util/environment.ts";

export interface NotificationSettings {
  /** The user's shell command. If absent, desktop notifications are used. */
  readonly command?: string;
  /**
   * The desktop session's environment variables, recorded by `setup`, since some clients do not pass them to servers.
   */
  readonly session?: Environment;
}

const SESSION_VARIABLES = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY"];

/** Returns the path of the settings file. Notifications are disabled if the file does not exist. */
export function getNotificationSettingsPath(stateDirectory: string): string {
  return `${stateDirectory}/notify.json`;
}

export function pickDesktopVariables(env: Environment): Environment {
  return Object.fromEntries(SESSION_VARIABLES.filter((name) => env[name]).map((name) => [name, env[name]]));
}

export function readNotificationSettings(settingsPath: string): NotificationSettings | undefined {
  try {
    return Object(JSON.parse(Deno.readTextFileSync(settingsPath)));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}
