import type { StoreReader } from "../../kv/types.ts";
import { buildPauseView, findActivePause, type PauseView } from "../model/agent_pause.ts";
import { isSameProject } from "../model/names.ts";
import { listAgents } from "../storage/agents.ts";
import type { AddressFormatter } from "./address_formatter.ts";

export interface PausedAgentView extends PauseView {
  /** The agent's address. */
  readonly agent: string;
}

/** Returns the agents that are paused at `now`. With `project`, omits those of other projects. */
export async function listPausedAgents(
  reader: StoreReader,
  formatter: AddressFormatter,
  project: string | undefined,
  now: number,
): Promise<PausedAgentView[]> {
  const pausedAgents = (await listAgents(reader)).filter((chat) =>
    findActivePause(chat.agent, now) && (!project || !chat.project || isSameProject(chat.project, project))
  );
  return await Promise.all(pausedAgents.map(async ({ id, agent }) => (
    { agent: await formatter.formatAddress(id), ...buildPauseView(agent.pause!) }
  )));
}
