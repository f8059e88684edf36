/** Closes a request whose question was answered with a new request, once that one is closed. */
import type { StoreReader } from "../../../kv/types.ts";
import type { Run } from "../../model/agent.ts";
import { NO_DISPATCH_ORIGIN } from "../../model/agent_policy.ts";
import type { RequestMessage } from "../../model/message.ts";
import { getRecipientState, isPendingState } from "../../model/request_state.ts";
import { listRuns } from "../../storage/agents.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getRequest } from "../../storage/requests.ts";
import { replyAsAgent } from "./reply_as_agent.ts";

/**
 * The answer has set the earlier request to `working`, but only the new request has a run, which continues the same
 * conversation. The text is fixed, because the requesters may differ.
 */
export async function closeContinuedRequests(mailbox: Mailbox, run: Run): Promise<void> {
  const request = await mailbox.store.read((reader) => getRequest(reader, run.request));
  const state = request?.answers === undefined ? undefined : getRecipientState(request, run.agent);
  if (!request || !state || isPendingState(state)) return;
  const text = `This request was continued in #${request.id}, which is ${state}.`;
  const status = state === "done" ? "done" : "failed";
  for (const id of await mailbox.store.read((reader) => listContinuedRequestIds(reader, request, run))) {
    await replyAsAgent(mailbox, { ...run, origin: NO_DISPATCH_ORIGIN }, { text, status, replyTo: id });
  }
}

/** Returns the ids of the consecutive ancestors of `request` that are `working` although the agent's run has ended. */
async function listContinuedRequestIds(
  reader: StoreReader,
  request: RequestMessage,
  { agent }: Run,
): Promise<number[]> {
  const endedRuns = (await listRuns(reader)).filter((run) => run.ended && run.agent === agent);
  const ids: number[] = [];
  for (
    let earlier = await getRequest(reader, request.answers);
    earlier;
    earlier = await getRequest(reader, earlier.answers)
  ) {
    const { id } = earlier;
    if (getRecipientState(earlier, agent) !== "working" || !endedRuns.some((run) => run.request === id)) break;
    ids.push(id);
  }
  return ids;
}
