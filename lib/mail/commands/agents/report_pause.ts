/** Tells the user that a pause holds up work, once for each episode. */
import { findActivePause, formatPause, formatPauseRemedy } from "../../model/agent_pause.ts";
import { formatFullAddress } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { HUMAN } from "../../model/users.ts";
import { listAgents } from "../../storage/agents.ts";
import { saveChat } from "../../storage/chats.ts";
import { deliverMessage } from "../../storage/deliveries.ts";
import { insertMessage } from "../../storage/insert_message.ts";
import type { Mailbox } from "../../storage/mailbox.ts";

/**
 * Posts one system message for all agents that share the pause of `agentId`, and returns its id. Returns `undefined` if
 * the pause has ended or the user has been told.
 */
export function reportPause({ store, now }: Mailbox, agentId: ChatId): Promise<number | undefined> {
  return store.transact(async (tx) => {
    const agents = await listAgents(tx);
    const chat = agents.find(({ id }) => id === agentId);
    const pause = findActivePause(chat?.agent, now());
    if (!chat || !pause) return undefined;
    const pausedAgents = agents.filter(({ agent }) => agent.pauseEpisode?.since === pause.since);
    const isReported = pausedAgents.some(({ agent }) => agent.pauseEpisode?.isReported);
    for (const { agent, ...fields } of pausedAgents) {
      saveChat(tx, { ...fields, agent: { ...agent, pauseEpisode: { ...agent.pauseEpisode!, isReported: true } } });
    }
    if (isReported) return undefined;

    const otherAddresses = pausedAgents.filter(({ id }) => id !== agentId).map(formatFullAddress);
    const text = [
      `${formatFullAddress(chat)} is ${formatPause(pause, now())}.`,
      otherAddresses.length > 0 && `The pause also covers ${otherAddresses.join(", ")}.`,
      "Jobs go to another member of their group, or start after the pause.",
      formatPauseRemedy(pause.cause),
    ].filter(Boolean).join(" ");
    const id = tx.allocateId();
    const envelope = { id, from: agentId, to: [HUMAN], at: now(), thread: id, status: "paused", notice: true } as const;
    await insertMessage(tx, envelope, { text });
    await deliverMessage(tx, HUMAN, id, { urgent: true });
    return id;
  });
}
