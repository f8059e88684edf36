/**
 * Per-token quotas. Names and sessions are released in many code paths, so their counters are only incremented, and are
 * recomputed when they reach the quota.
 */
import type { KeyRange, StoreReader, Transaction } from "../../../kv/types.ts";
import { TOKEN_QUOTA } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import { namespaceId, type TokenPrincipal } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import { getChatName } from "../../model/ids.ts";
import type { Message } from "../../model/message.ts";
import { getNamedRecipients } from "../../model/request_state.ts";
import type { ClientProcess } from "../../model/session.ts";
import type { Token } from "../../model/token.ts";
import { getChat } from "../../storage/chats.ts";
import { measureBlobBytes, measureStoredBytes } from "../../storage/content.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { sessionCodec } from "../../storage/sessions.ts";
import { findReservingToken, listIndexedTokenChats, updateToken } from "../../storage/tokens.ts";

/** Estimated bytes of fields, keys and index entries, charged once per message and once per recipient. */
const OVERHEAD_BYTES = 200;

/** Counts `chat` against the token's name quota, unless the name is already in use. Throws if the quota is exceeded. */
export async function countName(
  tx: Transaction,
  { now }: Mailbox,
  principal: TokenPrincipal,
  chat: Chat,
): Promise<void> {
  const isInUse = ({ calledAt, session }: Chat): boolean =>
    now() - Math.max(calledAt, session?.aliveAt ?? 0) < TOKEN_QUOTA.nameInUseMs;
  const key = keys.tokenChat(principal.hash, chat.id);
  if (isInUse(chat) && await tx.get(key)) return;
  await updateToken(tx, principal, async (token) => {
    token.names ??= 0;
    if (token.names >= TOKEN_QUOTA.names) {
      const chats = await Promise.all((await listIndexedTokenChats(tx, principal)).map((id) => getChat(tx, id)));
      token.names = chats.filter((chat) => chat && isInUse(chat)).length;
    }
    if (++token.names <= TOKEN_QUOTA.names) return;
    throw new AppError(
      "over_quota",
      `A chat token has at most ${TOKEN_QUOTA.names} names in use, and one stays in use for ` +
        `${TOKEN_QUOTA.nameInUseMs / 86_400_000} days. Register one that you have used recently.`,
    );
  });
  tx.set(key, chat.id);
}

/** Counts a new HTTP session or remote process. Over the quota, closes the oldest sessions that hold no name. */
export async function countSession(tx: Transaction, principal: TokenPrincipal): Promise<void> {
  await updateToken(tx, principal, async (token) => {
    token.sessions = (token.sessions ?? 0) + 1;
    if (token.sessions <= TOKEN_QUOTA.sessions) return;
    const sessions = await sessionCodec.list(tx, keys.sessions, getTokenIdRange(principal));
    const holdsName = await Promise.all(sessions.map(async ({ id, value }) => {
      const chats = await Promise.all(value.names.map((name) => getChat(tx, name)));
      return chats.some((chat) => chat?.session?.id === id);
    }));
    const closed = sessions.filter((_, i) => !holdsName[i]).sort((a, b) => a.value.aliveAt - b.value.aliveAt)
      .slice(0, countSurplus(sessions));
    for (const { id } of closed) {
      tx.delete(keys.session(String(id)));
      tx.publishTopic(topics.session(String(id)));
    }
    token.sessions = sessions.length - closed.length + 1;
  });
}

/**
 * Counts a client process record written by a hook. Over the quota, deletes the oldest; their next hook recreates them.
 */
export async function countClientProcess(tx: Transaction, principal: TokenPrincipal): Promise<void> {
  await updateToken(tx, principal, async (token) => {
    token.clientProcesses = (token.clientProcesses ?? 0) + 1;
    if (token.clientProcesses <= TOKEN_QUOTA.sessions) return;
    const lists = ["", "turn "].map((prefix) =>
      tx.list<ClientProcess>(keys.clientProcesses, getTokenIdRange(principal, prefix))
    );
    const records = (await Promise.all(lists)).flat().sort((a, b) => a.value.at - b.value.at);
    const dropped = records.slice(0, countSurplus(records));
    for (const { id } of dropped) tx.delete(keys.clientProcess(String(id)));
    token.clientProcesses = records.length - dropped.length + 1;
  });
}

/** Returns the number of records to delete to reach half the quota, which makes recounts infrequent. */
function countSurplus({ length }: readonly unknown[]): number {
  return Math.min(TOKEN_QUOTA.sessions, Math.max(0, length - TOKEN_QUOTA.sessions / 2));
}

/** Returns the key range of the ids that `namespaceId` creates for `principal`, preceded by `prefix`. */
export function getTokenIdRange(principal: TokenPrincipal, prefix: string = ""): KeyRange {
  const first = prefix + namespaceId(principal, "");
  return { after: first, before: `${first.slice(0, -1)};` };
}

export function getStorageQuota(token: Token): number {
  return token.storage ?? TOKEN_QUOTA.storedBytes;
}

/** Adds the size of message `id` to the token's stored bytes. Throws if the storage quota is exceeded. */
export async function chargeMessage(tx: Transaction, principal: TokenPrincipal, id: number): Promise<void> {
  const bytes = await measureMessageBytes(tx, id);
  await updateToken(tx, principal, (token) => {
    token.countedFrom ??= id;
    token.storedBytes = (token.storedBytes ?? 0) + bytes;
    if (token.storedBytes <= getStorageQuota(token)) return;
    throw new AppError(
      "over_quota",
      `Nothing was sent: this token may store ${getStorageQuota(token) / 2 ** 20} MiB of mail. ` +
        `Ask the server's owner to prune, or for "token set ${token.name} --storage MIB".`,
    );
  });
}

/** Subtracts the size of a message that is being deleted from the stored bytes of its sender's token. */
export async function creditMessage(tx: Transaction, { id, from }: Message): Promise<void> {
  const principal = await findReservingToken(tx, getChatName(from));
  if (!principal) return;
  const bytes = await measureMessageBytes(tx, id);
  await updateToken(tx, principal, (token) => {
    if (id < (token.countedFrom ?? Infinity)) return;
    token.storedBytes = Math.max(0, (token.storedBytes ?? 0) - bytes);
  });
}

/** Returns 0 for a system message, and for a missing message, which a concurrent prune may have deleted. */
async function measureMessageBytes(reader: StoreReader, id: number): Promise<number> {
  const message = await reader.get<Message>(keys.message(id));
  if (!message || message.notice) return 0;
  const { text, long, data, files } = message;
  // Excludes the members that claimed the job after the message was charged.
  const to = getNamedRecipients(message);
  const attachmentBytes = files?.reduce((sum, { bytes }) => sum + bytes + OVERHEAD_BYTES, measureStoredBytes(files)) ??
    0;
  return measureStoredBytes([text, data, to]) + attachmentBytes + measureBlobBytes({ long, data }) +
    OVERHEAD_BYTES * (1 + to.length);
}
