import { encodeFile } from "../../../../data/source.ts";
import { scanPages } from "../../../../kv/pagination.ts";
import type { Store, StoreReader } from "../../../../kv/types.ts";
import type { Delivery } from "../../../model/counters.ts";
import type { Message } from "../../../model/message.ts";
import type { RequestRecord } from "../../../model/request_state.ts";
import { ignoreIfPruned, loadData, loadText } from "../../../storage/content.ts";
import { loadFile } from "../../../storage/files.ts";
import { keys } from "../../../storage/keys.ts";
import type { Mailbox } from "../../../storage/mailbox.ts";
import { formatIsoTime } from "../../fields.ts";
import type { Transfer } from "../../kind.ts";
import { dispatchLineMapper, type MessageLine } from "./line.ts";

export async function* exportMessages({ mailbox, lastId, onProgress }: Transfer): AsyncGenerator<MessageLine> {
  const { store } = mailbox;
  for await (const page of scanMessagesUpTo(store, lastId)) {
    const unread = await store.read((reader) => listUnreadDeliveries(reader, page));
    for (const [i, message] of page.entries()) {
      const line = await ignoreIfPruned(mailbox, message, buildMessageLine(mailbox, message, unread[i]));
      if (!line) continue;
      yield line;
      onProgress?.(message.id, lastId);
    }
  }
}

/** Yields the messages in their state at `lastId`: request changes made by later replies are reverted. */
async function* scanMessagesUpTo(store: Store, lastId: number): AsyncGenerator<Message[]> {
  const requestSnapshots = new Map<number, RequestRecord>();
  let [lastYieldedId, lastScannedId] = [0, lastId];
  for await (const page of scanPages<Message>(store, keys.messages, { before: lastId + 1 })) {
    // Read the last id after the page, so that the scan finds every reply that changed the page's requests.
    const newest = await store.getLastId();
    for await (
      const replies of scanPages<Message>(store, keys.messages, { after: lastScannedId, before: newest + 1 })
    ) {
      for (const { value: { answers = 0, supersedes } } of replies) {
        if (supersedes && answers > lastYieldedId && answers <= lastId && !requestSnapshots.has(answers)) {
          requestSnapshots.set(answers, supersedes);
        }
      }
    }
    const messages = page.map(({ value }) => {
      const request = requestSnapshots.get(value.id) ?? value.request;
      // A group member is appended to a job's `to` when it first reports a status.
      return { ...value, request, to: value.to.slice(0, request?.states.length) };
    });
    for (const { id } of messages) requestSnapshots.delete(id);
    [lastYieldedId, lastScannedId] = [messages[messages.length - 1].id, newest];
    yield messages;
  }
}

/** Returns the unread delivery, or `undefined`, for each message of `page` and each of its recipients. */
async function listUnreadDeliveries(
  reader: StoreReader,
  page: readonly Message[],
): Promise<(Delivery | undefined)[][]> {
  const range = { after: page[0].id - 1, before: page[page.length - 1].id + 1 };
  const byName = new Map(
    await Promise.all([...new Set(page.flatMap(({ to }) => to))].map(async (name) => {
      const entries = await reader.list<Delivery>(keys.unread(name), range);
      return [name, new Map(entries.map(({ id, value }) => [id, value]))] as const;
    })),
  );
  return page.map(({ id, to }) => to.map((name) => byName.get(name)?.get(id)));
}

async function buildMessageLine(
  mailbox: Mailbox,
  message: Message,
  unread: readonly (Delivery | undefined)[],
): Promise<MessageLine> {
  const { id, from, to, at, thread, replyTo, answers, status, request } = message;
  const [text, data] = await Promise.all([loadText(mailbox, message), loadData(mailbox, message)]);
  const files = message.files && await Promise.all(message.files.map((file) => loadFile(mailbox, file)));
  const urgent = to.filter((_, i) => unread[i]?.urgent);
  return {
    type: "message",
    id,
    from,
    to: [...to],
    groups: message.groups?.map(({ project, name }) => ({ project, name })),
    notice: message.notice,
    sent_at: formatIsoTime(at),
    thread_id: thread,
    reply_to: replyTo,
    answers,
    persons_answer: message.personsAnswer,
    status,
    run: message.run,
    changes: message.changes,
    stopped_by_user: message.stopped,
    asked_for: message.askedFor,
    dispatch: message.dispatch && dispatchLineMapper.encode(message.dispatch) as MessageLine["dispatch"],
    request: request && {
      states: [...request.states],
      pool: request.pool?.map((index) => to[index]),
      claimed_by: request.claimer === undefined ? undefined : to[request.claimer],
      job: request.job,
      needs: request.needs?.slice(),
      held_by: request.heldBy?.slice(),
      stopped: request.stopped?.map((index) => to[index]),
      reassigned: request.reassigned?.map((index) => to[index]),
      handoff_id: request.handoffId,
      handoff: request.handoff && { ...request.handoff, related: [...request.handoff.related] },
    },
    unread_by: to.filter((_, i) => unread[i]),
    urgent_for: urgent.length > 0 ? urgent : undefined,
    text,
    data: data && { kind: data.kind, text: data.text },
    files: files?.map(encodeFile),
  };
}
