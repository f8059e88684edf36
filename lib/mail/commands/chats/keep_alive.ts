/**
 * Tracks the liveness of `--remote` processes. Each process keeps one keep-alive request open, and a disconnect timer
 * starts when that request ends. Only a new keep-alive, on any server instance, cancels the timer: an ordinary call
 * could be the last call of a dead process. On expiry the session's chats count as disconnected but stay bound to the
 * session, so a process that reconnects regains the names that no other session has acquired.
 */
import { delay } from "../../../util/async.ts";
import type { Transaction } from "../../../kv/types.ts";
import { RECONNECT_GRACE_MS } from "../../../limits.ts";
import { type Call, findToken } from "../../model/call_context.ts";
import type { Session } from "../../model/session.ts";
import { getValidSession } from "../../services/identity/sessions.ts";
import { isRemoteSessionId } from "../../services/liveness/session_liveness.ts";
import { longPoll } from "../../services/long_poll.ts";
import { saveChat } from "../../storage/chats.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getSession, listSessionChats, saveSession, sessionCodec } from "../../storage/sessions.ts";

/** Keeps the caller's session connected until `seconds` elapse or the request is aborted. Does no I/O while waiting. */
export async function holdKeepAlive(mailbox: Mailbox, { context, signal }: Call, seconds: number): Promise<void> {
  const { store, closing } = mailbox;
  const watchedTopics = [topics.session(context.session.id), ...findToken(context) ? [topics.tokens] : []];
  try {
    await longPoll(mailbox, seconds, signal, async () => {
      const session = await store.read((reader) => getValidSession(reader, context));
      if (session?.disconnectTimerId || session?.isDisconnected) {
        await store.transact(async (tx) => {
          if (!signal?.aborted) await setDisconnected(tx, context.session.id);
        });
      }
      return { value: undefined, topics: watchedTopics };
    }, { background: true });
  } finally {
    // If this also fails, the session expires by heartbeat timeout.
    if (!closing.signal.aborted) {
      startDisconnectTimer(mailbox, context.session.id, RECONNECT_GRACE_MS.request).catch(() => {});
    }
  }
}

/**
 * Starts a disconnect timer for each remote session at server startup, to detect processes that exited during downtime.
 */
export async function startDisconnectTimers(mailbox: Mailbox): Promise<void> {
  const remoteSessionIds: string[] = [];
  for await (const page of sessionCodec.iteratePages(mailbox.store, keys.sessions)) {
    for (const { id, value } of page) {
      if (isRemoteSessionId(`${id}`) && hasChatsOrAgents(value)) remoteSessionIds.push(`${id}`);
    }
  }
  await Promise.all(remoteSessionIds.map((id) => startDisconnectTimer(mailbox, id, RECONNECT_GRACE_MS.restart)));
}

function hasChatsOrAgents({ names, agents }: Session): boolean {
  return names.length > 0 || agents !== undefined;
}

async function startDisconnectTimer({ store, closing }: Mailbox, id: string, timeoutMs: number): Promise<void> {
  const disconnectTimerId = crypto.randomUUID();
  const isTimerStarted = await store.transact(async (tx) => {
    const session = await getSession(tx, id);
    if (!session || !hasChatsOrAgents(session) || session.isDisconnected) return false;
    saveSession(tx, id, { ...session, disconnectTimerId });
    tx.publishTopic(topics.session(id));
    return true;
  });
  if (!isTimerStarted) return;
  await delay(timeoutMs, closing.signal);
  if (closing.signal.aborted) return;
  await store.transact(async (tx) => {
    if ((await getSession(tx, id))?.disconnectTimerId === disconnectTimerId) await setDisconnected(tx, id, true);
  });
}

async function setDisconnected(tx: Transaction, id: string, isDisconnected?: true): Promise<void> {
  const session = await getSession(tx, id);
  if (!session) return;
  saveSession(tx, id, { ...session, disconnectTimerId: undefined, isDisconnected });
  tx.publishTopic(topics.session(id));
  for (const agent of session.agents ?? []) tx.publishTopic(topics.chat(agent));
  for (const chat of await listSessionChats(tx, id)) {
    if (!chat.session || chat.session.isDisconnected === isDisconnected) continue;
    saveChat(tx, { ...chat, session: { ...chat.session, isDisconnected } });
    tx.publishTopic(topics.chat(chat.id));
  }
}
