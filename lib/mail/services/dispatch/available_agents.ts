/** Names the agents that a sender can ask in place of a paused one. */
import type { StoreReader } from "../../../kv/types.ts";
import type { DispatchContext } from "../../model/agent.ts";
import { findActivePause } from "../../model/agent_pause.ts";
import { getDenialReason } from "../../model/agent_policy.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import { isSameName, isSameProject } from "../../model/names.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listOnDemandAgents } from "../liveness/agent_liveness.ts";

/** Returns one sentence, which lists only agents that `senderId` may start by their bare names. */
export async function formatAvailableAgents(
  reader: StoreReader,
  mailbox: Mailbox,
  senderId: ChatId,
  { origin, workspace }: DispatchContext,
): Promise<string> {
  const agents = await listOnDemandAgents(reader, mailbox);
  const projectAgents = agents.filter(({ project }) => project && isSameProject(project, workspace.project));
  const globalAgents = agents.filter(({ id, project }) =>
    !project && !projectAgents.some((other) => isSameName(getChatName(other.id), getChatName(id)))
  );
  const names = [...projectAgents, ...globalAgents]
    .filter(({ id, agent }) =>
      id !== senderId && !findActivePause(agent, mailbox.now()) && !getDenialReason(agent, origin)
    )
    .map(({ id, agent }) => `${getChatName(id)}${agent.edits ? " (may edit)" : ""}`);
  return names.length > 0 ? `Available agents: ${names.join(", ")}.` : "No other agent is available.";
}
