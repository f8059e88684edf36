/** Starts a run. The queued run is dequeued in the same commit, so two processes cannot start the same work. */
import type { Transaction } from "../../../kv/types.ts";
import { DEFAULT_PAGE_SIZE } from "../../../limits.ts";
import { isVisibleToToken } from "../../model/access.ts";
import type { Run } from "../../model/agent.ts";
import type { CallContext } from "../../model/call_context.ts";
import { type AgentChat, isAgent } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { isRequest, type Message } from "../../model/message.ts";
import { isRequestNote } from "../../model/message_kinds.ts";
import { getPendingAssignees } from "../../model/request_state.ts";
import { getDispatchState } from "../../services/dispatch/dispatch_state.ts";
import { findHandoff, listHandoffInputIds } from "../../services/dispatch/handoff_runs.ts";
import { applyStatus } from "../../services/requests/request_status.ts";
import { deleteQueuedRun, deleteRun, getQueuedRun, getRun, listRuns, saveRun } from "../../storage/agents.ts";
import { type ChangeReport, listChangeReports } from "../../storage/changes.ts";
import { getChat, saveChat } from "../../storage/chats.ts";
import { getDeliveries, markReadIfUnread } from "../../storage/deliveries.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessage, getMessages } from "../../storage/messages.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { buildAssignmentViews } from "../../views/assignment_view.ts";
import type { MessageView } from "../../views/message_view.ts";

export type StartRunInput = Pick<Run, "id" | "agent" | "message" | "thread">;

/** The input that is passed to the agent. */
export interface RunInput {
  readonly chat: string;
  readonly messages: readonly MessageView[];
  /** The conversation's pending changes, which this run takes over. */
  readonly pendingChanges?: ChangeReport["changes"];
}

/** Starts the queued run and returns its input, or `undefined` if the run is no longer ready. */
export function startRun(
  mailbox: Mailbox,
  context: CallContext,
  input: StartRunInput,
): Promise<RunInput | undefined> {
  return mailbox.store.transact(async (tx) => {
    const chat = await getChat(tx, input.agent);
    if (!isAgent(chat) || chat.agent.supervisorId !== context.session.id) return undefined;
    const formatter = new AddressFormatter(tx, context, chat.id);
    // The run already exists if a remote supervisor retries a call whose response was lost.
    const run = await getRun(tx, input.id) ??
      await dequeueRun(tx, mailbox, formatter, chat, input);
    if (!run) return undefined;
    const messages = await getMessages(tx, [run.message, ...run.notes ?? []]);
    // The run can relay its input to the token, so the token's read access applies to the input.
    const canRead = (message: Message): boolean => isVisibleToToken(run.token, message);
    return {
      chat: await formatter.formatOwnName(chat.id),
      messages: omitRepeatedNotes(await buildAssignmentViews(tx, canRead, formatter, messages)),
      pendingChanges: chat.agent.edits ? await findPendingChanges(tx, run) : undefined,
    };
  });
}

async function dequeueRun(
  tx: Transaction,
  mailbox: Mailbox,
  formatter: AddressFormatter,
  chat: AgentChat,
  input: StartRunInput,
): Promise<Run | undefined> {
  const { agent, message } = input;
  if (await getDispatchState(tx, mailbox, message, chat) !== "ready") return undefined;
  const { note, request: answered, workspace, origin: { token } } = (await getQueuedRun(tx, message))!;
  const request = await startRequest(tx, mailbox, formatter, agent, message, answered);
  await deleteQueuedRun(tx, message, agent);
  const handoff = await findHandoff(tx, (await getMessage(tx, message))!, agent);
  const handoffIds = handoff ? await listHandoffInputIds(tx, handoff, token) : [];
  const additionIds = await listRequestAdditions(tx, agent, message, request);
  const notes = [...new Set([...handoffIds, ...additionIds, ...note ? [note] : []])].sort((a, b) => a - b);
  await markReadIfUnread(tx, agent, [message, ...notes]);
  for (const previousRun of await listRuns(tx)) {
    if (request && previousRun.agent === agent && previousRun.request === request) deleteRun(tx, previousRun.id);
  }
  const run: Run = {
    ...input,
    notes,
    request,
    token,
    workspace: handoff?.dispatch?.workspace ?? workspace,
    supervisorId: chat.agent.supervisorId!,
    since: mailbox.now(),
    after: tx.lastId,
  };
  saveRun(tx, run);
  tx.publishTopic(topics.agents);
  saveChat(tx, { ...chat, calledAt: run.since });
  return run;
}

/**
 * Returns the ids of the sender's unread follow-ups to `request` after message `id`. They may amend the request, so
 * they are added to this run's input and start no separate run.
 */
async function listRequestAdditions(
  tx: Transaction,
  agent: ChatId,
  id: number,
  request: number | undefined,
): Promise<number[]> {
  const message = request === undefined ? undefined : await getMessage(tx, id);
  if (!message) return [];
  const laterIds = await listIds(tx, keys.thread(message.thread), { after: id, limit: DEFAULT_PAGE_SIZE });
  const unread = await getMessages(tx, (await getDeliveries(tx, keys.unread(agent), laterIds)).map(({ id }) => id));
  return unread.filter((reply) =>
    reply.from === message.from && reply.answers === request && !reply.request && !isRequestNote(reply)
  )
    .map((
      { id },
    ) => id);
}

/**
 * Sets the status `working` on message `id` if it is a request, or else on the request `answered`. Returns that
 * request's id.
 */
async function startRequest(
  tx: Transaction,
  mailbox: Mailbox,
  formatter: AddressFormatter,
  agent: ChatId,
  id: number,
  answered: number | undefined,
): Promise<number | undefined> {
  const message = await getMessage(tx, id);
  const request = isRequest(message) || answered === undefined ? message : await getMessage(tx, answered);
  if (!isRequest(request) || (request !== message && !getPendingAssignees(request).includes(agent))) return undefined;
  await applyStatus(tx, mailbox, request, { id: agent, formatter }, "working");
  return request.id;
}

/** A token's run would send the diff to the token, so it takes over only changes that the token may read. */
async function findPendingChanges(tx: Transaction, { agent, thread, token }: Run): Promise<RunInput["pendingChanges"]> {
  return (await listChangeReports(tx, thread)).find((report) =>
    report.from === agent && report.changes.state === "pending" && isVisibleToToken(token, report)
  )?.changes;
}

/** Removes the text of each note that is also one of `views`, so that the prompt has it once. */
function omitRepeatedNotes(views: readonly MessageView[]): MessageView[] {
  return views.map((view) => ({
    ...view,
    notes: view.notes?.flatMap((note) =>
      !views.some(({ id }) => id === note.id)
        ? [note]
        : note.half_done
        ? [{ id: note.id, text: "", half_done: true }]
        : []
    ),
  }));
}
