/** Resets the wake state of a chat whose conversation has been resumed in a new process. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { DEFAULT_PAGE_SIZE } from "../../../limits.ts";
import type { ChatId } from "../../model/ids.ts";
import { getAssignees } from "../../model/request_state.ts";
import { updateCounters } from "../../storage/counters.ts";
import { keys } from "../../storage/keys.ts";
import { getOpenRequest } from "../../storage/requests.ts";

/**
 * Clears the previous process's pending wakes, which will never be acknowledged. Unless `isInTurn`, also schedules a
 * wake for the newest request that the interrupted turn had started.
 */
export async function resetWakeState(tx: Transaction, chatId: ChatId, isInTurn: boolean): Promise<void> {
  const startedRequestId = isInTurn ? undefined : await findNewestStartedRequest(tx, chatId);
  await updateCounters(tx, chatId, (counters) => {
    Object.assign(counters, { pendingWake: undefined, jobWakeAt: undefined, lastWakeId: counters.lastNotifiedId });
    if (startedRequestId === undefined) return;
    counters.lastOfferedId = Math.max(counters.lastOfferedId, startedRequestId);
    counters.lastWakeId = Math.min(counters.lastWakeId, counters.lastOfferedId - 1);
  });
}

async function findNewestStartedRequest(reader: StoreReader, chatId: ChatId): Promise<number | undefined> {
  const ids = (await reader.list(keys.owed(chatId), { limit: DEFAULT_PAGE_SIZE, reverse: true })).map(({ id }) =>
    Number(id)
  );
  const requests = await Promise.all(ids.map((id) => getOpenRequest(reader, Number(id))));
  return ids.find((_, i) => requests[i] && getAssignees(requests[i], (state) => state === "working").includes(chatId));
}
