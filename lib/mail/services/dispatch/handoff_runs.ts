/** How a handoff affects an agent's run for a request that the handoff has moved to that agent. */
import type { StoreReader } from "../../../kv/types.ts";
import { isVisibleToToken } from "../../model/access.ts";
import { getHandoffId } from "../../model/handoff.ts";
import type { ChatId } from "../../model/ids.ts";
import type { Envelope, RequestMessage } from "../../model/message.ts";
import { getPendingAssignees } from "../../model/request_state.ts";
import { findClosingReply } from "../../storage/request_replies.ts";
import { getRequest } from "../../storage/requests.ts";

/** Finds the handoff that has moved `message` to `agentId`. The run uses that handoff's workspace. */
export async function findHandoff(
  reader: StoreReader,
  message: Envelope,
  agentId: ChatId,
): Promise<RequestMessage | undefined> {
  const handoff = await getRequest(reader, getHandoffId(message));
  return handoff?.to.includes(agentId) ? handoff : undefined;
}

/** Whether the run must wait for the handoff's own run, because both would otherwise do the same task in parallel. */
export async function isWaitingForHandoff(reader: StoreReader, message: Envelope, agentId: ChatId): Promise<boolean> {
  const handoff = await findHandoff(reader, message, agentId);
  return handoff !== undefined && getPendingAssignees(handoff).includes(agentId);
}

/** Returns the ids of `handoff` and its closing reply, for the run's prompt. A run of `token` receives neither. */
export async function listHandoffInputIds(
  reader: StoreReader,
  handoff: RequestMessage,
  token: string | undefined,
): Promise<number[]> {
  return [handoff, await findClosingReply(reader, handoff) ?? []].flat()
    .filter((message) => isVisibleToToken(token, message)).map(({ id }) => id);
}
