/** The mailbox and the files that the `agent` commands work on. */
import { dirname } from "node:path";
import type { MachinePaths } from "../../agents/admission.ts";
import { getDefinitionsPath } from "../../agents/supervisor_launcher.ts";
import type { Environment } from "../../util/environment.ts";
import { isFileLocation } from "../../kv/store.ts";
import type { MailboxClient } from "../../operations/mailbox_client.ts";
import { isPathWithin } from "../../util/paths.ts";
import type { CommandInvocation } from "../command.ts";
import {
  type MailboxLocation,
  requireHomeDirectory,
  requireStateDirectory,
  resolveMailboxLocation,
} from "../mailbox_location.ts";
import { createMailboxClient } from "../mailbox_connection.ts";
import { getSelfCommand } from "../self_command.ts";

export interface AgentsLocation {
  readonly location: MailboxLocation;
  /** The path of agents.json. */
  readonly definitionsFile: string;
  /** The mailbox's path if it is a local file, in which case senders launch the supervisor. */
  readonly mailboxFile?: string;
}

/** If `invocation` specifies no mailbox, uses the mailbox that the user's clients are configured with. */
export async function resolveAgentsLocation(
  invocation: CommandInvocation,
  resolveLocation: typeof resolveMailboxLocation = resolveMailboxLocation,
): Promise<AgentsLocation> {
  const { values, env } = invocation;
  const effectiveInvocation = values.db ?? values.remote
    ? invocation
    : (await import("../setup/configured_mailbox.ts")).applyConfiguredMailbox(invocation, {
      home: requireHomeDirectory(env),
      env,
    });
  const location = resolveLocation(effectiveInvocation);
  const mailboxFile = "db" in location && isFileLocation(location.db) ? location.db : undefined;
  return { location, definitionsFile: getDefinitionsPath(requireStateDirectory(env)), mailboxFile };
}

export function connectAsSupervisor({ location }: AgentsLocation, env: Environment): Promise<MailboxClient> {
  return createMailboxClient(location, env, { session: { kind: "command" } }, { startsAgents: false });
}

export function getMachinePaths({ mailboxFile }: AgentsLocation, env: Environment): MachinePaths {
  const programDirectory = dirname(getSelfCommand().at(-1)!);
  const stateDirectory = requireStateDirectory(env);
  const mailboxPaths = mailboxFile && !isPathWithin(mailboxFile, stateDirectory)
    ? [mailboxFile, `${mailboxFile}-wal`, `${mailboxFile}.run`]
    : [];
  return { home: requireHomeDirectory(env), hiddenPaths: [stateDirectory, ...mailboxPaths], programDirectory };
}
