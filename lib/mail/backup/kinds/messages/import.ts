/** Imports messages. Derives counters and indexes from the lines with the same functions as a send. */
import { Buffer } from "node:buffer";
import { validatePayload } from "../../../../data/payload_parser.ts";
import { decodeFile } from "../../../../data/source.ts";
import type { Transaction } from "../../../../kv/types.ts";
import { MAX_TEXT_BYTES } from "../../../../limits.ts";
import type { Delivery } from "../../../model/counters.ts";
import type { ChatId } from "../../../model/ids.ts";
import { type Content, type Envelope, isRequest } from "../../../model/message.ts";
import {
  getRequestState,
  getUnmetDependencies,
  isHeldRequest,
  type RequestRecord,
} from "../../../model/request_state.ts";
import { isUserId } from "../../../model/users.ts";
import { getChat } from "../../../storage/chats.ts";
import { storeContent } from "../../../storage/content.ts";
import { updateCounters } from "../../../storage/counters.ts";
import { deliverMessage } from "../../../storage/deliveries.ts";
import { enqueueDependencyResolution } from "../../../storage/dependency_resolutions.ts";
import { insertMessage } from "../../../storage/insert_message.ts";
import { keys } from "../../../storage/keys.ts";
import type { Mailbox } from "../../../storage/mailbox.ts";
import { getMessages } from "../../../storage/messages.ts";
import { createBadExportError } from "../../fields.ts";
import type { RestoreStep, Transfer } from "../../kind.ts";
import { dispatchLineMapper, type MessageLine } from "./line.ts";

export function importMessages({ mailbox, lastId, onProgress }: Transfer): (line: MessageLine) => Promise<RestoreStep> {
  let previousId = 0;
  return (line) => {
    if (line.id <= previousId) {
      throw createBadExportError(`#${line.id} comes after #${previousId}: ids must be ascending.`);
    }
    previousId = line.id;
    onProgress?.(line.id, lastId);
    return prepareMessage(mailbox, line);
  };
}

/** Writes large content to blobs immediately, so that it is not held in memory until the restore step runs. */
async function prepareMessage(mailbox: Mailbox, line: MessageLine): Promise<RestoreStep> {
  const { id, from, to, thread_id: thread, reply_to: replyTo, answers, status, unread_by, urgent_for = [] } = line;
  if (thread > id || Math.max(replyTo ?? 0, answers ?? 0) >= id) {
    throw createBadExportError(`"thread_id", "reply_to" or "answers" of #${id} refers to a later message.`);
  }
  requireSubset(unread_by, to, "unread_by", "to");
  requireSubset(urgent_for, unread_by, "urgent_for", "unread_by");
  if (Buffer.byteLength(line.text) > MAX_TEXT_BYTES) {
    throw createBadExportError(`"text" exceeds ${MAX_TEXT_BYTES / 1024} KiB.`);
  }
  const at = Date.parse(line.sent_at);
  const envelope = {
    id,
    from,
    to,
    groups: line.groups,
    notice: line.notice,
    at,
    thread,
    replyTo,
    status,
    answers,
    run: line.run,
    changes: line.changes,
    stopped: line.stopped_by_user,
    askedFor: line.asked_for,
    dispatch: line.dispatch && dispatchLineMapper.decode(line.dispatch),
    personsAnswer: line.persons_answer,
    request: parseRequestRecord(line),
  };
  const content = await storeContent(mailbox, {
    text: line.text,
    data: line.data && validatePayload(line.data),
    files: line.files?.map(decodeFile),
  });
  const deliveries = to.map((chatId) =>
    unread_by.includes(chatId) ? createDelivery(urgent_for.includes(chatId)) : undefined
  );
  return createRestoreStep(envelope, content, deliveries);
}

function createRestoreStep(
  envelope: Envelope,
  content: Content,
  unread: readonly (Delivery | undefined)[],
): RestoreStep {
  const { id, to } = envelope;
  return async (tx) => {
    // A deleted chat has no unread mail, unless a request to that chat was released after the deletion.
    await Promise.all(to.filter((_, i) => unread[i] && !envelope.request).map((chatId) => requireChat(tx, chatId)));
    await insertMessage(tx, envelope, content);
    for (const dependency of await getMessages(tx, isRequest(envelope) ? getUnmetDependencies(envelope) : [])) {
      // The export may predate the propagation of this dependency's completion.
      if (isRequest(dependency) && getRequestState(dependency) === "done") {
        await enqueueDependencyResolution(tx, dependency.id);
      }
    }
    await Promise.all((isHeldRequest(envelope) ? [] : to).map(async (chatId, i) => {
      if (unread[i]) return deliverMessage(tx, chatId, id, unread[i]);
      tx.set([...keys.read(chatId), id], createDelivery(false));
      if (isUserId(chatId) || await getChat(tx, chatId)) {
        await updateCounters(tx, chatId, (counters) => counters.newest = id);
      }
    }));
  };
}

function createDelivery(urgent: boolean): Delivery {
  return urgent ? { urgent } : {};
}

function parseRequestRecord({ id, to, groups, request }: MessageLine): RequestRecord | undefined {
  if (!request) return undefined;
  const { states, pool, claimed_by, job, needs = [], held_by = [] } = request;
  if ((job === undefined) !== (groups === undefined)) {
    throw createBadExportError('A job has both "request.job" and "groups"; one is missing.');
  }
  if (needs.some((dependency) => dependency >= id)) {
    throw createBadExportError(`"request.needs" refers to a message that is not before #${id}.`);
  }
  requireSubset(held_by.map(String), needs.map(String), "held_by", "needs");
  if (states.length !== to.length) {
    throw createBadExportError(`"request.states" has ${states.length} entries; "to" has ${to.length}.`);
  }
  requireSubset(pool ?? [], to, "pool", "to");
  requireSubset(request.stopped ?? [], to, "stopped", "to");
  requireSubset(request.reassigned ?? [], to, "reassigned", "to");
  requireSubset(claimed_by === undefined ? [] : [claimed_by], pool ?? [], "claimed_by", "pool");
  const claimer = claimed_by === undefined ? undefined : to.indexOf(claimed_by);
  return {
    states,
    pool: pool?.map((chatId) => to.indexOf(chatId)),
    claimer,
    job,
    needs: request.needs,
    heldBy: request.held_by,
    stopped: request.stopped?.map((chatId) => to.indexOf(chatId)),
    reassigned: request.reassigned?.map((chatId) => to.indexOf(chatId)),
    handoffId: request.handoff_id,
    handoff: request.handoff,
  };
}

async function requireChat(tx: Transaction, chatId: ChatId): Promise<void> {
  if (isUserId(chatId) || (await getChat(tx, chatId))?.id === chatId) return;
  throw createBadExportError(`No line before it describes the chat "${chatId}".`);
}

function requireSubset(names: readonly string[], all: readonly string[], field: string, other: string): void {
  const missing = names.find((name) => !all.includes(name));
  if (missing !== undefined) throw createBadExportError(`"${missing}" is in "${field}" but not in "${other}".`);
}
