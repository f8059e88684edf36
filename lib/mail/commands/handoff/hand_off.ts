/**
 * Hands one chat's work to another. The handoff request is stored first, and each open request then moves in its own
 * transaction, because one commit has a size limit. A repeated call reuses the open handoff and moves what is left.
 */
import type { Attachment } from "../../../data/source.ts";
import { paginateList } from "../../../kv/pagination.ts";
import { AppError, toAppError } from "../../../util/app_error.ts";
import { parseAddresses } from "../../model/addresses.ts";
import type { CallContext } from "../../model/call_context.ts";
import { type Chat, isAgent } from "../../model/chat.ts";
import { getHandoffSource, hasOwnAssignment } from "../../model/handoff.ts";
import type { ChatId } from "../../model/ids.ts";
import { getPendingAssignees, type RequestSummary } from "../../model/request_state.ts";
import { HUMAN } from "../../model/users.ts";
import { hasOpenChat } from "../../services/liveness/agent_liveness.ts";
import { resolveRecipients } from "../../services/routing/recipients.ts";
import { UnknownAddressError } from "../../services/routing/unknown_address.ts";
import { loadText } from "../../storage/content.ts";
import { getCounters } from "../../storage/counters.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getRequest, listOpenRequests } from "../../storage/requests.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { sendMessage } from "../send/send_message.ts";
import type { SendResult } from "../send/send_result.ts";
import { type HandoffRequestIds, summarizeMail } from "./handoff_content.ts";
import { requireSourceChat } from "./handoff_source.ts";
import { findMoveDenialReason, moveRequest } from "./move_request.ts";

export interface HandoffInput {
  readonly from: string;
  readonly to: string;
  /** The user's own instruction. */
  readonly text?: string;
  /** Describes the source chat's conversation and checkout, which are in `files`. */
  readonly description?: string;
  readonly files?: readonly Attachment[];
}

export interface KeptRequest {
  readonly id: number;
  /** A clause that follows "because". */
  readonly reason: string;
}

export interface HandoffResult {
  /** The id of the handoff request. */
  readonly id: number;
  readonly from: string;
  readonly to: string;
  /** The result of sending the handoff request. Absent if an earlier call has sent it. */
  readonly sent?: SendResult;
  /** The ids of the requests that this call has moved. */
  readonly moved: readonly number[];
  readonly kept: readonly KeptRequest[];
  /** The ids of the open requests that the source chat sent, and of which it remains the requester. */
  readonly awaited: readonly number[];
  /** Set if the recipient is an agent that may not edit. */
  readonly read_only?: boolean;
}

interface Handoff {
  readonly mailbox: Mailbox;
  readonly context: CallContext;
  readonly source: Chat;
  readonly target: Chat;
  /** The addresses of `source` and `target`. */
  readonly from: string;
  readonly to: string;
  readonly startsRun: boolean;
}

export async function handOff(mailbox: Mailbox, context: CallContext, input: HandoffInput): Promise<HandoffResult> {
  const handoff = await resolveChats(mailbox, context, input);
  const { source, target, from, to, startsRun } = handoff;
  // Concurrent calls read the same `newest` before either finds the other's request, so their sends share one key.
  const { newest } = await mailbox.store.read((reader) => getCounters(reader, target.id));
  const requests = await listRelatedRequests(mailbox, source.id);
  const assigned = requests.filter((request) => hasOwnAssignment(request, source.id)).map(({ id }) => id);
  const awaited = requests.filter((request) => request.from === source.id).map(({ id }) => id);

  const earlierId = await findOpenHandoff(handoff, requests, input.text);
  const sent = earlierId
    ? undefined
    : await sendHandoff(handoff, input, { ...await planMoves(handoff, assigned), awaited }, newest);
  const id = earlierId ?? sent!.id;
  const read_only = startsRun && !target.agent?.edits || undefined;
  return { id, from, to, sent, ...await moveRequests(handoff, id, assigned), awaited, read_only };
}

async function resolveChats(mailbox: Mailbox, context: CallContext, input: HandoffInput): Promise<Handoff> {
  const source = await requireSourceChat(mailbox, context, input.from);
  const addresses = parseAddresses([input.to]).filter(({ kind }) => kind === "chat");
  return await mailbox.store.read(async (reader) => {
    const formatter = new AddressFormatter(reader, context, HUMAN);
    const sender = { id: HUMAN, formatter, reachesAnywhere: context.workspace.project === undefined, running: [] };
    const target = (await resolveRecipients(reader, mailbox, sender, addresses)).at(0)?.chat;
    if (!target || target.id === source.id) {
      throw new AppError("bad_arguments", "Nothing was sent: TO must be one chat or agent other than FROM.");
    }
    const [from, to] = await formatter.formatAddresses([source.id, target.id]);
    return { mailbox, context, source, target, from, to, startsRun: isAgent(target) && !hasOpenChat(mailbox, target) };
  }).catch(async (error) => {
    throw error instanceof UnknownAddressError ? await error.withSuggestion(mailbox) : error;
  });
}

/** Scans all open requests, because no index lists a chat's held assignments. */
async function listRelatedRequests({ store }: Mailbox, chatId: ChatId): Promise<RequestSummary[]> {
  const requests: RequestSummary[] = [];
  const pages = paginateList(async (range) =>
    (await store.read((reader) => listOpenRequests(reader, range))).map((value) => ({ id: value.id, value }))
  );
  for await (const page of pages) {
    for (const { value } of page) {
      if ([value.from, ...value.to, getHandoffSource(value)].includes(chatId)) requests.push(value);
    }
  }
  return requests;
}

/** Returns the id of the open handoff between the same chats. Throws if reusing it would drop `text` or the target. */
async function findOpenHandoff(
  { mailbox, source, target, from }: Handoff,
  requests: readonly RequestSummary[],
  text: string = "",
): Promise<number | undefined> {
  const earlier = requests.findLast((request) =>
    getHandoffSource(request) === source.id && !hasOwnAssignment(request, source.id)
  );
  if (!earlier) return undefined;
  const prefix = `Nothing was sent: the handoff #${earlier.id} of "${from}" is still open`;
  if (!getPendingAssignees(earlier).includes(target.id)) {
    throw new AppError(
      "claimed",
      `${prefix} with another recipient. Hand off from that recipient instead, which also moves #${earlier.id}.`,
    );
  }
  const message = await mailbox.store.read((reader) => getRequest(reader, earlier.id));
  if (message && (await loadText(mailbox, message)).includes(text)) return earlier.id;
  throw new AppError("claimed", `${prefix}. Add your text to it with "mcpmessage send --reply-to ${earlier.id}".`);
}

async function planMoves(
  { mailbox, source, target }: Handoff,
  ids: readonly number[],
): Promise<Omit<HandoffRequestIds, "awaited">> {
  const isMovable = await mailbox.store.read((reader) =>
    Promise.all(ids.map(async (id) => {
      const request = await getRequest(reader, id);
      return request && !await findMoveDenialReason(reader, mailbox, request, source.id, target);
    }))
  );
  return { moved: ids.filter((_, index) => isMovable[index]), kept: ids.filter((_, index) => !isMovable[index]) };
}

async function sendHandoff(
  { mailbox, context, source, target, from, startsRun }: Handoff,
  { to, text, description, files = [] }: HandoffInput,
  requestIds: HandoffRequestIds,
  newestDeliveredId: number,
): Promise<SendResult> {
  const { file, sentences, related } = await mailbox.store.read((reader) =>
    summarizeMail(reader, new AddressFormatter(reader, context, target.id), source.id, requestIds, startsRun)
  );
  if (!text && !file && files.length === 0) {
    throw new AppError(
      "bad_arguments",
      `Nothing was sent: "${from}" has no conversation, changes or mail to hand off. Describe the task in TEXT.`,
    );
  }
  const introduction = `Take over from the chat "${from}", which cannot continue. Finish its task.`;
  return await sendMessage(mailbox, context, {
    to: [to],
    request: true,
    text: [introduction, text, sentences.join("\n"), description].filter(Boolean).join("\n\n"),
    files: [...files, ...file ? [file] : []],
    key: `handoff ${source.id} ${target.id} ${newestDeliveredId}`,
    handoff: { source: source.id, related },
  });
}

async function moveRequests(
  { mailbox, source, target, from, to }: Handoff,
  handoffId: number,
  ids: readonly number[],
): Promise<Pick<HandoffResult, "moved" | "kept">> {
  const event = { type: "reassign", source: source.id, target: target.id, handoffId } as const;
  const noteText = `This request has moved from "${from}" to "${to}", who will answer it. ` +
    `The work may be partly or fully done: see the handoff #${handoffId} and this thread's earlier messages.`;
  const [moved, kept]: [number[], KeptRequest[]] = [[], []];
  try {
    for (const id of ids) {
      const reason = await mailbox.store.transact((tx) => moveRequest(tx, mailbox, id, event, noteText));
      if (reason) kept.push({ id, reason });
      else moved.push(id);
    }
  } catch (cause) {
    const { code, message } = toAppError(cause);
    throw new AppError(
      code,
      `The handoff #${handoffId} was sent, but only ${moved.length} of ${ids.length} requests are known to have ` +
        `moved. Run the same command again to move the rest. The last move failed: ${message}`,
      { cause },
    );
  } finally {
    if (moved.length > 0 && isAgent(target)) await mailbox.ensureSupervisor?.();
  }
  return { moved, kept };
}
