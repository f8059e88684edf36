/** The mailboxes that clients have been set up to use. */
import { parseArgs } from "node:util";
import type { ClientAdapter } from "../../clients/client_adapter.ts";
import { CLIENT_ADAPTERS } from "../../clients/client_adapters.ts";
import { type LaunchCommand, readInstalledSettings } from "../../clients/settings/installed_settings.ts";
import type { UserEnvironment } from "../../clients/settings/install.ts";
import type { Environment } from "../../util/environment.ts";
import type { CommandInvocation } from "../command.ts";
import {
  MAILBOX_OPTIONS,
  type MailboxLocation,
  requireHomeDirectory,
  resolveMailboxLocation,
} from "../mailbox_location.ts";

/**
 * Parses a client's launch command. Ignores the shell's variables except HOME, because not every client passes them on.
 */
function parseLaunchInvocation({ argv, env }: LaunchCommand, shellEnv: Environment): CommandInvocation {
  const { values } = parseArgs({ args: [...argv], options: MAILBOX_OPTIONS, strict: false });
  return {
    values: { db: values.db?.toString(), remote: values.remote?.toString() },
    lists: {},
    switches: new Set(Object.keys(values)),
    positionals: [],
    env: { HOME: requireHomeDirectory(shellEnv), ...env },
  };
}

export function resolveLaunchMailbox(launch: LaunchCommand, shellEnv: Environment): MailboxLocation {
  return resolveMailboxLocation(parseLaunchInvocation(launch, shellEnv));
}

/**
 * If `invocation` specifies no mailbox, uses the one that all configured clients share, so that none is moved
 * implicitly.
 */
export function applyConfiguredMailbox(
  invocation: CommandInvocation,
  userEnvironment: UserEnvironment,
): CommandInvocation {
  const { values, switches, env } = invocation;
  if (values.db !== undefined || values.remote !== undefined || env.MCPMESSAGE_DB || env.MCPMESSAGE_URL) {
    return invocation;
  }
  const launchInvocations = CLIENT_ADAPTERS.flatMap((client) => listClientLaunches(client, userEnvironment)).map((
    launch,
  ) => parseLaunchInvocation(launch, env));
  if (new Set(launchInvocations.map(({ values }) => values.remote ?? values.db)).size !== 1) return invocation;
  const insecure = launchInvocations[0].switches.has("allow-insecure") ? ["allow-insecure"] : [];
  return {
    ...invocation,
    values: { ...values, ...launchInvocations[0].values },
    switches: new Set([...switches, ...insecure]),
  };
}

export function listClientLaunches(client: ClientAdapter, userEnvironment: UserEnvironment): LaunchCommand[] {
  try {
    return readInstalledSettings(client, userEnvironment)?.launches ?? [];
  } catch {
    // The unreadable file is reported when that client is set up.
    return [];
  }
}
