import { type ChatId, getChatName } from "../../model/ids.ts";
import { isSameName } from "../../model/names.ts";
import { listLiveRuns } from "../../services/liveness/agent_liveness.ts";
import { listAgents, listQueuedRuns, saveRun } from "../../storage/agents.ts";
import { topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { rejectQueuedRuns } from "./reject_queued_runs.ts";

export interface StopAgentsOptions {
  /** An agent's name, in any project. Without `name` and `request`, all agents are stopped. */
  readonly name?: string;
  /** The id of the request or other message that the run is processing. */
  readonly request?: number;
}

export const STOPPED_BY_USER_TEXT = "The user has stopped this run. Ask them before you send it again.";
export const REMOVED_BY_USER_TEXT = "The user has removed this agent.";

/**
 * Marks the matching runs for their supervisors to stop, and fails the matching queued runs. Returns the ids of the
 * marked runs and the number of failed queued runs.
 */
export async function stopAgents(
  mailbox: Mailbox,
  { name, request }: StopAgentsOptions,
): Promise<{ runs: string[]; waiting: number }> {
  const matchesName = (agent: ChatId): boolean => name === undefined || isSameName(getChatName(agent), name);
  const queuedRuns = await mailbox.store.read((reader) => listQueuedRuns(reader));
  // Include the runs queued for follow-ups to the request, which would otherwise resume its work.
  const followUpIds = queuedRuns.filter(({ value }) => request && value.request === request).map(({ id }) =>
    Number(id)
  );
  const messages = [request, ...followUpIds];
  let rejectedCount = 0;
  for (const { id: agent } of (await mailbox.store.read(listAgents)).filter(({ id }) => matchesName(id))) {
    for (const message of messages) {
      rejectedCount += await rejectQueuedRuns(mailbox, {
        agent,
        message,
        status: "failed",
        text: STOPPED_BY_USER_TEXT,
        isStoppedByUser: true,
      });
    }
  }
  const runs = await mailbox.store.transact(async (tx) => {
    const matchingRuns = (await listLiveRuns(tx, mailbox))
      .filter((run) =>
        matchesName(run.agent) && (request === undefined || [run.message, run.request].includes(request))
      );
    for (const run of matchingRuns) saveRun(tx, { ...run, stop: true });
    tx.publishTopic(topics.agents);
    return matchingRuns.map(({ id }) => id);
  });
  return { runs, waiting: rejectedCount };
}
