/** Holds a request until its dependencies are done, and unblocks it afterwards. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { MAX_DEPENDENCIES } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import type { CallContext } from "../../model/call_context.ts";
import { isRequest, type RequestMessage } from "../../model/message.ts";
import { isFailedDependency } from "../../model/request_health.ts";
import { getDependencyState, getUnmetDependencies, type RequestState } from "../../model/request_state.ts";
import { getCounters } from "../../storage/counters.ts";
import { listDependencyResolutions, saveDependencyResolutions } from "../../storage/dependency_resolutions.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { applyRequestEvent, getRequest } from "../../storage/requests.ts";
import { requireMessage } from "../message_access.ts";
import { postSystemMessage } from "./system_messages.ts";

/** Number of dependents per batch. Bounded so that one commit can contain a system message for each dependent. */
const BATCH_SIZE = 100;

/** Returns the states of the requests listed in `needs`. Throws for an id that is unreadable or not a request. */
export function resolveDependencies(
  reader: StoreReader,
  context: CallContext,
  needs: readonly number[] = [],
): Promise<{ id: number; state: RequestState }[]> {
  const ids = [...new Set(needs)];
  if (ids.length > MAX_DEPENDENCIES) {
    throw new AppError(
      "too_large",
      `Nothing was sent: a request needs at most ${MAX_DEPENDENCIES} others. Name fewer.`,
    );
  }
  return Promise.all(ids.map(async (id) => {
    const dependency = await requireMessage(reader, context, id);
    if (isRequest(dependency)) return { id, state: getDependencyState(dependency) };
    throw new AppError("bad_arguments", `Nothing was sent: #${id} is no request, so it is never done. Check "needs".`);
  }));
}

/**
 * Updates the next `BATCH_SIZE` dependents of a closed request, and returns false if no resolution is pending. The
 * process that closed the request calls this until it returns false. If that process dies, any long-polling process
 * resumes the resolution.
 */
export async function resolveDependencyBatch(mailbox: Mailbox): Promise<boolean> {
  const { store } = mailbox;
  const [resolution] = await store.read(listDependencyResolutions);
  if (!resolution) return false;
  const { dependencyId, closedAtId, after } = resolution;
  const ids = await store.read((reader) =>
    listIds(reader, keys.dependents(dependencyId), { after, limit: BATCH_SIZE })
  );
  const stillBlocked = await Promise.all(
    ids.map((id) => store.transact((tx) => unblockDependent(tx, mailbox, dependencyId, id))),
  );
  await store.transact(async (tx) => {
    const [first, ...remaining] = await listDependencyResolutions(tx);
    if (first?.dependencyId !== dependencyId || first.closedAtId !== closedAtId || first.after !== after) return;
    for (const dependents of Map.groupBy(stillBlocked.flat(), ({ from }) => from).values()) {
      await reportFailedDependency(tx, mailbox, dependencyId, dependents);
    }
    if (ids.length === BATCH_SIZE) remaining.push({ ...resolution, after: ids[ids.length - 1] });
    saveDependencyResolutions(tx, remaining);
  });
  return true;
}

/** Returns the dependent if it stays held because the dependency was unsuccessful or has been deleted. */
async function unblockDependent(
  tx: Transaction,
  { now }: Mailbox,
  dependencyId: number,
  id: number,
): Promise<RequestMessage[]> {
  const [dependency, dependent] = await Promise.all([getRequest(tx, dependencyId), getRequest(tx, id)]);
  if (!dependent || !getUnmetDependencies(dependent).includes(dependencyId)) return [];
  const state = dependency && getDependencyState(dependency);
  if (state === "done") await applyRequestEvent(tx, dependent, { type: "dependency_done", dependencyId }, now());
  return isFailedDependency(state) ? [dependent] : [];
}

async function reportFailedDependency(
  tx: Transaction,
  mailbox: Mailbox,
  dependencyId: number,
  dependents: readonly RequestMessage[],
): Promise<void> {
  const [{ from }] = dependents;
  const [dependency, { awaitedRequests }] = await Promise.all([getRequest(tx, dependencyId), getCounters(tx, from)]);
  const outcome = dependency ? `has ended as ${getDependencyState(dependency)}` : "has been deleted";
  await postSystemMessage(tx, mailbox, dependents[0], {
    from,
    status: "held",
    text: `#${dependencyId} ${outcome}, so what needs it stays held: ` +
      `${dependents.map(({ id }) => `#${id}`).join(", ")}. ${
        dependency ? `To retry #${dependencyId}, reply to it with status open and any correction. ` : ""
      }` +
      "To start a held request anyway, reply to it with status open; to drop it, with cancelled.",
    // The dependency's own requester was woken by its closing reply, unless it is waiting for several requests.
    urgent: from !== dependency?.from || awaitedRequests !== undefined,
  });
}
