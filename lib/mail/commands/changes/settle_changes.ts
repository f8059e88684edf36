/** Finds the changes that the user names, and records that the user has applied, reverted or discarded them. */
import type { StoreReader } from "../../../kv/types.ts";
import { AppError } from "../../../util/app_error.ts";
import { NO_DISPATCH_ORIGIN } from "../../model/agent_policy.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { ChangeSummary } from "../../model/changes.ts";
import { getRecipientState, type RequestState } from "../../model/request_state.ts";
import { HUMAN } from "../../model/users.ts";
import { listLiveRuns } from "../../services/liveness/agent_liveness.ts";
import { requireMessage } from "../../services/message_access.ts";
import { postSystemMessage } from "../../services/requests/system_messages.ts";
import { type ChangeReport, isChangeReport, listChangeReports, saveChangeState } from "../../storage/changes.ts";
import { markReadIfUnread } from "../../storage/deliveries.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getRequest } from "../../storage/requests.ts";
import { replyAsAgent } from "../agents/reply_as_agent.ts";
import { listWaitingRequestIds } from "./take_over_changes.ts";

export type ChangeAction = "apply" | "revert" | "discard";

export interface FoundChanges {
  /** The id of the reply that reports the changes. */
  readonly id: number;
  readonly changes: ChangeReport["changes"];
  /** The request that the reply answers, and the state of the agent's assignment. */
  readonly request?: { readonly id: number; readonly state?: RequestState };
  /** Whether a later run of the conversation is active, which has taken pending changes over. */
  readonly isRunning: boolean;
}

const USER_ACTION_TEXTS = {
  apply: "The user has applied the changes.",
  revert: "The user has reverted the changes.",
  discard: "The user has discarded the changes.",
} as const;

/** Returns the changes that message `id` reports or, for a request, the latest that were made for it. */
export function findChanges(mailbox: Mailbox, context: CallContext, id: number): Promise<FoundChanges> {
  return mailbox.store.read(async (reader) => {
    const report = await requireChangeReport(reader, context, id);
    const [request, runs] = await Promise.all([getRequest(reader, report.answers), listLiveRuns(reader, mailbox)]);
    return {
      id: report.id,
      changes: report.changes,
      request: request && { id: request.id, state: getRecipientState(request, report.from) },
      isRunning: runs.some((run) =>
        run.agent === report.from && run.thread === report.thread && run.after >= report.id
      ),
    };
  });
}

async function requireChangeReport(reader: StoreReader, context: CallContext, id: number): Promise<ChangeReport> {
  const message = await requireMessage(reader, context, id);
  if (isChangeReport(message)) return message;
  const requestId = message.request ? id : message.answers ?? id;
  const related = (await listChangeReports(reader, message.thread))
    .filter(({ answers, replyTo }) => replyTo === id || answers === requestId);
  // The reply to a follow-up tells the user to name that follow-up.
  const direct = message.request ? [] : related.filter(({ replyTo }) => replyTo === id);
  const reports = direct.length > 0 ? direct : related;
  if (reports.length === 0) {
    throw new AppError("no_changes", `No agent has reported changes for #${id}. Check the id.`);
  }
  // Each follow-up has changes of its own, and so has each agent. A later report supersedes discarded ones.
  const isOneAgent = reports.every(({ from }) => from === reports[0].from);
  const candidates = reports.filter(({ changes }, index) =>
    index === 0 || !isOneAgent || changes.state !== "discarded"
  );
  const distinct = [...new Map(candidates.map((report) => [report.changes.id, report])).values()];
  if (distinct.length === 1) return distinct[0];
  throw new AppError(
    "bad_arguments",
    `Several replies to #${id} have changes. Name one: ${distinct.map(({ id }) => `#${id}`).join(", ")}.`,
  );
}

/**
 * Records `action` on the changes of the reply `id`, and tells the requester. Each request that waits for the changes
 * is closed. Repeating a call has no further effect.
 */
export async function settleChanges(
  mailbox: Mailbox,
  context: CallContext,
  id: number,
  action: ChangeAction,
): Promise<void> {
  const { store } = mailbox;
  const report = await store.read((reader) => requireChangeReport(reader, context, id));
  const request = await store.read((reader) => getRequest(reader, report.answers));
  const changes: ChangeSummary = { ...report.changes, state: action === "apply" ? "applied" : "discarded" };
  const text = USER_ACTION_TEXTS[action];
  async function listOutdatedReports(reader: StoreReader): Promise<ChangeReport[]> {
    const reports = [await requireChangeReport(reader, context, id), ...await listChangeReports(reader, report.thread)];
    return reports.filter((other) => other.changes.id === changes.id && other.changes.state !== changes.state);
  }
  const waitingIds = await store.read(async (reader) =>
    listWaitingRequestIds(reader, await listOutdatedReports(reader))
  );
  const agent = { agent: report.from, thread: report.thread, origin: NO_DISPATCH_ORIGIN };
  const draft = {
    text,
    changes,
    status: action === "apply" ? "done" : "failed",
    isStoppedByUser: action !== "apply",
  } as const;
  for (const replyTo of waitingIds) await replyAsAgent(mailbox, agent, { ...draft, replyTo });
  await store.transact(async (tx) => {
    const reports = await listOutdatedReports(tx);
    for (const outdated of reports) saveChangeState(tx, outdated, changes.state);
    await markReadIfUnread(tx, HUMAN, [...new Set([report, ...reports].map(({ id }) => id))]);
    if (reports.length === 0 || !request || waitingIds.includes(request.id) || request.from === HUMAN) return;
    await postSystemMessage(tx, mailbox, request, { from: report.from, status: "changes", text, urgent: false });
  });
}
