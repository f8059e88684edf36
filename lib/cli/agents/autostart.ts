import { enableSupervisorLaunch, getDefinitionsPath } from "../../agents/supervisor_launcher.ts";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import type { Mailbox } from "../../mail/storage/mailbox.ts";
import { requireStateDirectory } from "../mailbox_location.ts";

/**
 * Lets sends launch the agent supervisor. Requires a mailbox file, whose process locks show whether a supervisor is
 * alive.
 */
export async function enableAgentAutostart(mailbox: Mailbox, db: string | undefined, env: Environment): Promise<void> {
  if (!db || !mailbox.store.liveness || !getHomeDirectory(env)) return;
  await enableSupervisorLaunch(mailbox, {
    file: getDefinitionsPath(requireStateDirectory(env)),
    mailboxFile: db,
    command: async () => [
      ...(await import("../self_command.ts")).getSelfCommand(),
      "agent",
      "serve",
      "--linger",
      "--until-idle",
      "--db",
      db,
    ],
    env,
  });
}
