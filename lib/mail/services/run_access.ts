/** Loads the records that the rules in `model/run_access.ts` evaluate. */
import type { StoreReader } from "../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../limits.ts";
import { isVisibleToToken } from "../model/access.ts";
import type { RunIdentity } from "../model/call_context.ts";
import { listHandoffReferences } from "../model/handoff.ts";
import type { Message } from "../model/message.ts";
import { getDependencies } from "../model/request_state.ts";
import { canRunRead, type RunAccess } from "../model/run_access.ts";
import { listRuns } from "../storage/agents.ts";
import { keys } from "../storage/keys.ts";
import { getMessages } from "../storage/messages.ts";

/**
 * Reads the thread's first message, its latest `MAX_PAGE_SIZE` replies and the messages that started the current runs,
 * so the cost does not grow with the thread. `parent` adds the participants of a thread that the run opened.
 */
export async function loadRunAccess(reader: StoreReader, run: RunIdentity, parent?: Message): Promise<RunAccess> {
  const threads = [...new Set([run.thread, parent?.thread ?? run.thread])];
  const [runs, ...replies] = await Promise.all([
    listRuns(reader),
    ...threads.map((thread) => reader.list(keys.thread(thread), { limit: MAX_PAGE_SIZE, reverse: true })),
  ]);
  const startIds = runs.filter(({ agent, thread }) => agent === run.agent && thread === run.thread)
    .flatMap(({ message, request = message }) => [message, request]);
  const ids = [...threads, ...replies.flat().map(({ id }) => Number(id)), ...startIds, ...parent ? [parent.id] : []];
  const messages = (await loadDistinctMessages(reader, ids)).filter((message) =>
    isVisibleToToken(run.origin.token, message)
  );
  const dependencyIds = messages.filter(({ to }) => to.includes(run.agent))
    .flatMap((message) => [...getDependencies(message), ...listHandoffReferences(message)]);
  return {
    run,
    participants: new Set(messages.flatMap(({ from, to }) => [from, ...to])),
    dependencies: await loadDistinctMessages(reader, dependencyIds),
  };
}

export async function filterReadableByRun(
  reader: StoreReader,
  run: RunIdentity,
  messages: readonly Message[],
): Promise<Message[]> {
  const [access, threadRoots] = await Promise.all([
    loadRunAccess(reader, run),
    loadDistinctMessages(reader, messages.map(({ thread }) => thread)),
  ]);
  return messages.filter((message) =>
    isVisibleToToken(run.origin.token, message) &&
    canRunRead(access, message, threadRoots.find(({ id }) => id === message.thread))
  );
}

function loadDistinctMessages(reader: StoreReader, ids: readonly number[]): Promise<Message[]> {
  return getMessages(reader, [...new Set(ids)]);
}
