/**
 * Predicts, for a send result, whether an editing run must wait for another run. The supervisor decides that from the
 * actual directories (lib/agents/admission.ts); the mailbox stores only the senders' directories and the agents'
 * projects.
 */
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../../limits.ts";
import { arePathsNested } from "../../../util/paths.ts";
import type { QueuedRun, RunOrigin } from "../../model/agent.ts";
import { isBlockedBySender } from "../../model/agent_policy.ts";
import type { AgentChat } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest } from "../../model/message.ts";
import { isSameProject } from "../../model/names.ts";
import { getUnmetDependencies, isHeldRequest, isOpenRequest } from "../../model/request_state.ts";
import { getQueuedRun, listAgents, listQueuedRuns } from "../../storage/agents.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage, getMessages } from "../../storage/messages.ts";
import { listLiveRuns } from "../liveness/agent_liveness.ts";

/** A run that is active or queued, and the workspace of its sender. */
export interface PlannedRun {
  readonly chat: AgentChat;
  readonly workspace?: QueuedRun["workspace"];
}

export function areEditsConflicting(first: PlannedRun, second: PlannedRun): boolean {
  const [{ chat }, { chat: other }] = [first, second];
  const isSameMachine = chat.agent.source === other.agent.source &&
    (chat.agent.source !== undefined || chat.agent.supervisorId === other.agent.supervisorId);
  if (!chat.agent.edits || !other.agent.edits || !isSameMachine) return false;
  // An agent added outside a repository uses its own directory for every sender outside that directory.
  if (chat.id === other.id && !chat.project && !chat.agent.everywhere) return true;
  const [directory, otherDirectory] = [first, second].map(predictDirectory);
  // In a git repository, each run has its own worktree.
  if ([first, second].some((run) => predictDirectory(run) ? run.workspace?.fingerprint : run.chat.project)) {
    return false;
  }
  return directory && otherDirectory
    ? arePathsNested(directory, otherDirectory)
    : isSameProject(chat.project, other.project);
}

/** Returns `undefined` if the run uses the directory in which its agent was added, which the mailbox does not store. */
function predictDirectory({ chat, workspace }: PlannedRun): string | undefined {
  return chat.agent.everywhere || isSameProject(chat.project, workspace?.project) ? workspace?.cwd : undefined;
}

/** Whether a conflicting run is active, is queued before `messageId`, or is for one of its `earlierAgents`. */
export async function hasEditConflict(
  reader: StoreReader,
  mailbox: Mailbox,
  planned: PlannedRun,
  messageId: number,
  earlierAgents: readonly ChatId[],
): Promise<boolean> {
  if (!planned.chat.agent.edits) return false;
  const [agents, runs, queued] = await Promise.all([
    listAgents(reader),
    listLiveRuns(reader, mailbox),
    listQueuedRuns(reader, { before: messageId, reverse: true, limit: MAX_PAGE_SIZE }),
  ]);
  const readyIds = (await getMessages(reader, queued.map(({ id }) => id)))
    .filter((message) => !message.groups && !isHeldRequest(message) && (!isRequest(message) || isOpenRequest(message)))
    .map(({ id }) => id);
  const precedingRuns = [
    ...runs.map(({ agent, workspace }) => ({ ids: [agent], workspace })),
    ...queued.filter(({ id }) => readyIds.includes(Number(id)))
      .map(({ value }) => ({ ids: value.agents, workspace: value.workspace })),
    { ids: earlierAgents, workspace: planned.workspace },
  ];
  return precedingRuns.some(({ ids, workspace }) =>
    agents.some((chat) => ids.includes(chat.id) && areEditsConflicting(planned, { chat, workspace }))
  );
}

/** Finds an agent that cannot start before the run of `origin` ends and that the requests in `heldBy` depend on. */
export async function findBlockedDependency(
  reader: StoreReader,
  origin: RunOrigin,
  heldBy: readonly number[],
): Promise<AgentChat | undefined> {
  const blockedAgents = (await listAgents(reader)).filter(({ agent }) => isBlockedBySender(agent, origin));
  const dependencyIds = new Set(blockedAgents.length > 0 ? heldBy : []);
  for (const id of dependencyIds) {
    const [queued, message] = await Promise.all([
      getQueuedRun(reader, id),
      getMessage(reader, id),
    ]);
    const blockedAgent = blockedAgents.find(({ id }) => queued?.agents.includes(id));
    if (blockedAgent) return blockedAgent;
    for (const indirectId of isRequest(message) ? getUnmetDependencies(message) : []) dependencyIds.add(indirectId);
  }
}
