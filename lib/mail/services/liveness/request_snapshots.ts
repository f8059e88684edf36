/** Loads the inputs of `evaluateRequestHealth` for a batch of requests, reading each chat and group once. */
import type { StoreReader } from "../../../kv/types.ts";
import type { Run } from "../../model/agent.ts";
import type { Chat } from "../../model/chat.ts";
import { isGroupAgent } from "../../model/groups.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest } from "../../model/message.ts";
import {
  evaluateRequestHealth,
  getSilenceTimeoutMs,
  type RequestHealth,
  type RequestSnapshot,
} from "../../model/request_health.ts";
import {
  getAssigneesNeedingInput,
  getDependencyState,
  getExcludedWorkers,
  getPendingAssignees,
  getUnmetDependencies,
  getWorkers,
  isHeldRequest,
  isOpenRequest,
  isQueuedJob,
  type RequestSummary,
} from "../../model/request_state.ts";
import type { SessionRef } from "../../model/session.ts";
import { isUserId } from "../../model/users.ts";
import { getWorkerLiveness, isStopped, type Liveness, type LivenessFacts } from "../../model/worker_liveness.ts";
import { getQueuedRun, listAgents, listQueuedRuns, listRuns } from "../../storage/agents.ts";
import { mapChatsById } from "../../storage/chats.ts";
import { getCounters } from "../../storage/counters.ts";
import { getDeliveries } from "../../storage/deliveries.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage, getMessages } from "../../storage/messages.ts";
import { getQueuedAt } from "../../storage/queues.ts";
import { getSessionRef } from "../../storage/sessions.ts";
import { listGroupMembers } from "../identity/groups.ts";
import { isSessionAlive } from "./session_liveness.ts";

/** Above this request count, one `listQueuedRuns` scan is faster than one read per request. */
const MAX_SINGLE_READS = 200;

export interface AssessedRequest<Request extends RequestSummary = RequestSummary> {
  readonly request: Request;
  readonly snapshot: RequestSnapshot;
  readonly health: RequestHealth;
}

/** Returns each of `requests` with its health. `start_timeout` is reported only if `detectsStartTimeout` is set. */
export async function assessRequests<Request extends RequestSummary>(
  reader: StoreReader,
  mailbox: Mailbox,
  requests: readonly Request[],
  { detectsStartTimeout = false } = {},
): Promise<AssessedRequest<Request>[]> {
  const dependencies = await loadDependencies(reader, requests);
  const isForeign = (dependency: RequestSummary | undefined, { from }: RequestSummary): dependency is RequestSummary =>
    dependency !== undefined && dependency.from !== from && isOpenRequest(dependency) && !isHeldRequest(dependency);
  const foreignDependencies = requests.flatMap((request) =>
    getUnmetDependencies(request).map((id) => dependencies.get(id)).filter((it) => isForeign(it, request))
  );
  const { facts, getMemberIds } = await loadFacts(reader, mailbox, requests, [...new Set(foreignDependencies)]);

  function buildSnapshot(request: RequestSummary): RequestSnapshot {
    const getLiveness = (chatId: ChatId): Liveness => getWorkerLiveness(facts, request.id, chatId);
    return {
      assignees: getPendingAssignees(request).map(getLiveness),
      members: isQueuedJob(request) ? getMemberIds(request).map(getLiveness) : undefined,
      requester: getAssigneesNeedingInput(request).length > 0 ? getRequesterLiveness(facts, request) : undefined,
      dependencies: getUnmetDependencies(request).map((id) => {
        const dependency = dependencies.get(id);
        const responsibleChats = isForeign(dependency, request) ? listResponsibleChats(dependency) : undefined;
        return { id, state: dependency && getDependencyState(dependency), responsibleChats };
      }),
    };
  }

  function listResponsibleChats(dependency: RequestSummary): Liveness[] {
    const { assignees, members = [] } = buildSnapshot(dependency);
    return [...assignees, ...members, getRequesterLiveness(facts, dependency)];
  }

  function assess(request: Request, snapshot: RequestSnapshot): AssessedRequest<Request> {
    return { request, snapshot, health: evaluateRequestHealth(request, snapshot, facts.now) };
  }

  const assessed = requests.map((request) => assess(request, buildSnapshot(request)));
  if (!detectsStartTimeout) return assessed;
  return await Promise.all(assessed.map(async (entry) => {
    const { request, snapshot, health: { candidates } } = entry;
    if (!candidates || isHeldRequest(request) || getSilenceTimeoutMs(candidates, facts.now) > 0) return entry;
    return assess(request, { ...snapshot, offeredAt: await findOfferTime(reader, request, candidates) });
  }));
}

export async function assessRequest<Request extends RequestSummary>(
  reader: StoreReader,
  mailbox: Mailbox,
  request: Request,
): Promise<AssessedRequest<Request>> {
  return (await assessRequests(reader, mailbox, [request]))[0];
}

/**
 * Returns the liveness of each of `chatIds` as a reader of its own mail. An agent reads mail only while it has a run
 * that is active or queued.
 */
export async function loadChatLiveness(
  reader: StoreReader,
  mailbox: Mailbox,
  chatIds: readonly ChatId[],
): Promise<Liveness[]> {
  const facts = await loadLivenessFacts(reader, mailbox, await mapChatsById(reader, chatIds), []);
  return chatIds.map((chatId) => {
    const liveness = getWorkerLiveness(facts, 0, chatId);
    const hasRun = facts.chats.get(chatId)?.agent?.queueVersion !== undefined ||
      facts.runs.some((run) => run.agent === chatId && facts.isSessionAlive(facts.supervisors.get(run.supervisorId)));
    return hasRun ? { ...liveness, state: "running" } : liveness;
  });
}

/** An agent's run receives answers through its conversation, so a stopped but defined agent is `on_demand`. */
function getRequesterLiveness(facts: LivenessFacts, { id, from }: RequestSummary): Liveness {
  const liveness = getWorkerLiveness(facts, id, from);
  return isStopped(liveness) && facts.chats.get(from)?.agent ? { ...liveness, state: "on_demand" } : liveness;
}

/** Returns the unmet dependencies of `requests` by id. Pruned dependencies are omitted. */
async function loadDependencies(
  reader: StoreReader,
  requests: readonly RequestSummary[],
): Promise<Map<number, RequestSummary>> {
  const known = new Map<number, RequestSummary>(requests.map((request) => [request.id, request]));
  const missingIds = new Set(requests.flatMap(getUnmetDependencies).filter((id) => !known.has(id)));
  for (const dependency of (await getMessages(reader, [...missingIds])).filter(isRequest)) {
    known.set(dependency.id, dependency);
  }
  return known;
}

async function loadFacts(
  reader: StoreReader,
  mailbox: Mailbox,
  requests: readonly RequestSummary[],
  foreignDependencies: readonly RequestSummary[],
): Promise<{ facts: LivenessFacts; getMemberIds(job: RequestSummary): ChatId[] }> {
  const all = [...requests, ...foreignDependencies];
  const jobsByGroups = Map.groupBy(all.filter(isQueuedJob), getGroupsKey);
  const requesters = [...requests.filter((it) => getAssigneesNeedingInput(it).length > 0), ...foreignDependencies];
  const chatIds = new Set([...all.flatMap(getPendingAssignees), ...requesters.map(({ from }) => from)]);
  const [chats, agents, members] = await Promise.all([
    mapChatsById(reader, [...chatIds].filter((id) => !isUserId(id))),
    jobsByGroups.size > 0 ? listAgents(reader) : [],
    Promise.all(
      [...jobsByGroups].map(async ([key, [job]]) =>
        [key, await listGroupMembers(reader, mailbox, job.groups)] as const
      ),
    ),
  ]);
  for (const chat of [...agents, ...members.flatMap(([, chats]) => chats)]) chats.set(chat.id, chat);

  const involvesAgent = (request: RequestSummary): boolean =>
    getPendingAssignees(request).some((id) => chats.get(id)?.agent) ||
    (isQueuedJob(request) && agents.some((agent) => isGroupAgent(agent, request)));
  const facts = await loadLivenessFacts(reader, mailbox, chats, all.filter(involvesAgent));
  const membersByGroups = new Map(members.map(([key, chats]) => [key, chats.map(({ id }) => id)]));

  function getMemberIds(job: RequestSummary): ChatId[] {
    const excluded = getExcludedWorkers(job);
    const ids = new Set([...membersByGroups.get(getGroupsKey(job)) ?? [], ...facts.queuedAgents.get(job.id) ?? []]);
    return [...ids].filter((id) => !excluded.includes(id));
  }
  return { facts, getMemberIds };
}

async function loadLivenessFacts(
  reader: StoreReader,
  mailbox: Mailbox,
  chats: ReadonlyMap<ChatId, Chat>,
  agentRequests: readonly RequestSummary[],
): Promise<LivenessFacts> {
  const probeResults = new Map<SessionRef | undefined, boolean>();
  const isAlive = (session: SessionRef | undefined): boolean =>
    probeResults.getOrInsertComputed(session, () => isSessionAlive(mailbox, session));
  const canHaveRuns = chats.values().some(({ agent, session }) => agent || !isAlive(session));
  const [storedRuns, queuedAgents] = await Promise.all([
    canHaveRuns ? listRuns(reader) : [],
    loadQueuedAgents(reader, agentRequests),
  ]);
  const runs = storedRuns.filter((run) => isRunRelevant(run, agentRequests));
  const supervisorIds = new Set(
    [...runs, ...chats.values().flatMap(({ agent }) => agent ? [agent] : [])].map((it) => it.supervisorId),
  );
  const supervisors = await Promise.all(
    [...supervisorIds].map(async (id) => [id, await getSessionRef(reader, id)] as const),
  );
  return { now: mailbox.now(), chats, runs, supervisors: new Map(supervisors), queuedAgents, isSessionAlive: isAlive };
}

/** Whether the run determines its agent's liveness. An ended run does so only while the agent is `needs_input`. */
function isRunRelevant({ ended, agent, request: requestId }: Run, requests: readonly RequestSummary[]): boolean {
  return !ended || requests.some((it) => it.id === requestId && getAssigneesNeedingInput(it).includes(agent));
}

/**
 * Returns, by request id, the agents that have a startable queued run. The request's own queued run applies only to
 * agents that are not yet its workers. A worker requires a queued run for an unread reply.
 */
async function loadQueuedAgents(
  reader: StoreReader,
  requests: readonly RequestSummary[],
): Promise<Map<number, readonly ChatId[]>> {
  const entries = requests.length > MAX_SINGLE_READS || requests.some((request) => getWorkers(request).length > 0)
    ? await listQueuedRuns(reader)
    : await Promise.all(requests.map(async ({ id }) => ({ id, value: await getQueuedRun(reader, id) })));
  const agentsById = new Map(entries.map(({ id, value }) => [Number(id), value?.agents]));
  const repliesById = Map.groupBy([...entries], ({ value }) => value?.request);

  async function listAgentIds(request: RequestSummary): Promise<ChatId[]> {
    const workers = getWorkers(request);
    const agentIds = agentsById.get(request.id)?.filter((id) => !workers.includes(id)) ?? [];
    for (const { id, value } of repliesById.get(request.id) ?? []) {
      for (const worker of workers.filter((worker) => value?.agents.includes(worker))) {
        if (await reader.get([...keys.unread(worker), id])) agentIds.push(worker);
      }
    }
    return agentIds;
  }
  return new Map(await Promise.all(requests.map(async (it) => [it.id, await listAgentIds(it)] as const)));
}

function getGroupsKey({ groups = [] }: RequestSummary): string {
  return groups.map(({ project = "", name }) => `${project}/${name}`).join();
}

/** Returns the time since which all live `candidates` could have started, or `undefined` if any of them is busy. */
async function findOfferTime(
  reader: StoreReader,
  request: RequestSummary,
  candidates: readonly Liveness[],
): Promise<number | undefined> {
  const times = await Promise.all(
    candidates.filter((it) => !isStopped(it) && !it.pause).map(async ({ chatId }) => {
      // A member that has claimed another job is busy.
      if (isQueuedJob(request)) {
        return (await getCounters(reader, chatId)).claimed ? undefined : getQueuedAt(reader, request);
      }
      // An assignee that has read the request counts as busy, because it often starts without sending `working`.
      const [unread] = await getDeliveries(reader, keys.unread(chatId), [request.id]);
      return unread && (unread.value.releasedAt ?? (await getMessage(reader, request.id))?.at);
    }),
  );
  return times.every((time) => time !== undefined) ? Math.max(...times) : undefined;
}
