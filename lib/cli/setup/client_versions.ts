/** The part of `setup` and `doctor` that names installed clients whose version cannot run as an agent. */
import { findVersionProblem } from "../../agents/client_check.ts";
import { AGENT_CLIENTS } from "../../agents/definitions.ts";
import { captureEnvironment } from "../../agents/environment.ts";
import type { ClientAdapter } from "../../clients/client_adapter.ts";
import type { UserEnvironment } from "../../clients/settings/install.ts";

/** Skips a client that is not on the PATH or does not start: it may be used only through an editor. */
export async function listVersionProblems(
  clients: readonly ClientAdapter[],
  { home, env }: UserEnvironment,
): Promise<string[]> {
  const agentClients = AGENT_CLIENTS.filter((client) => clients.some(({ id }) => id === client.id));
  const results = await Promise.allSettled(agentClients.map(async (client) => {
    const definition = { name: client.program, client: client.id, env: captureEnvironment(client, home, env) };
    return await findVersionProblem(definition, { home });
  }));
  return results.flatMap((result) => result.status === "fulfilled" && result.value || []);
}
