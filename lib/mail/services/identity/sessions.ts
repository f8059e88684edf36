import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { IDLE_SESSION_TTL_MS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import { type CallContext, isCommandSession, MAIN_AGENT_ID } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { foldName, isSameName } from "../../model/names.ts";
import type { ClientProcess, Session, SessionRef } from "../../model/session.ts";
import { getChats, saveChat } from "../../storage/chats.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getSession, listSessionChats, saveSession, sessionCodec } from "../../storage/sessions.ts";
import { requireValidPrincipal } from "../../storage/tokens.ts";
import { isSessionAlive } from "../liveness/session_liveness.ts";
import { countName, countSession } from "../tokens/quotas.ts";
import { reactivateMemberships } from "./groups.ts";

/** Returns the caller's session record. Throws if any server instance revoked the token or closed the HTTP session. */
export async function getValidSession(reader: StoreReader, context: CallContext): Promise<Session | undefined> {
  const [session] = await Promise.all([
    getSession(reader, context.session.id),
    requireValidPrincipal(reader, context.principal),
  ]);
  if (context.session.kind === "http" && !session) {
    throw new AppError("session_closed", "This session has been closed. Connect again.");
  }
  return session;
}

/** Applies `change` to the caller's session record, creating the record if needed, and publishes the session topic. */
export async function updateSession(
  tx: Transaction,
  { now }: Mailbox,
  context: CallContext,
  change: (session: Session) => void,
): Promise<Session> {
  const existing = await getSession(tx, context.session.id);
  if (!existing && context.principal.kind === "token") await countSession(tx, context.principal);
  const session = existing ??
    { names: [], hasProcessLock: context.session.hasProcessLock === true, aliveAt: now(), calledAt: now() };
  change(session);
  saveSession(tx, context.session.id, session);
  tx.publishTopic(topics.session(context.session.id));
  return session;
}

/**
 * Returns all running chats, sorted by id. The cost is linear in the number of sessions, so do not call this in a
 * transaction.
 */
export async function listRunningChats(reader: StoreReader, mailbox: Mailbox): Promise<Chat[]> {
  const sessions = await sessionCodec.list(reader, keys.sessions);
  const alive = sessions.filter(({ id, value }) =>
    value.names.length > 0 && isSessionAlive(mailbox, { ...value, id: String(id) })
  );
  const chats = await getChats(reader, [...new Set(alive.flatMap(({ value }) => value.names))]);
  return chats.filter(({ session }) => isSessionAlive(mailbox, session)).sort((a, b) =>
    foldName(a.id) < foldName(b.id) ? -1 : 1
  );
}

/**
 * Returns the actor for a call without `chat`: the only name of the calling agent or sub-agent. Returns `undefined` if
 * that is ambiguous, because a guess could read another chat's mail.
 */
export function getDefaultChatId(context: CallContext, session: Session | undefined): ChatId | undefined {
  const chatIds = listCallerChatIds(context, session);
  return chatIds.length === 1 ? chatIds[0] : undefined;
}

/** Returns the session's names that can belong to the caller. Empty if several conversations share the session. */
export function listCallerChatIds(
  { client: { isShared, subagentId } }: CallContext,
  { names = [], subAgents }: Partial<Session> = {},
): ChatId[] {
  if (subagentId === undefined) return isShared ? [] : names;
  const subagentIdsByChat = new Map(subAgents);
  return names.filter((chatId) => (subagentIdsByChat.get(chatId) ?? MAIN_AGENT_ID) === subagentId);
}

export function createSessionRef({ store, now }: Mailbox, { session, workspace, client }: CallContext): SessionRef {
  const { id, kind, hasProcessLock = false } = session;
  if (hasProcessLock) store.liveness?.registerProcess(id);
  return {
    id,
    hasProcessLock,
    aliveAt: now(),
    root: workspace.repository?.root,
    isHttp: kind === "http" || undefined,
    isCommand: kind === "command" || undefined,
    clientProcess: client.processId,
    wakeBudget: client.wakeBudget,
    wakes: client.canWake,
  };
}

/** Binds `chat` to the caller's session and saves `chat`. Returns the updated session record. */
export async function acquireName(
  tx: Transaction,
  mailbox: Mailbox,
  context: CallContext,
  chat: Chat,
): Promise<Session> {
  const heldIds = (await listSessionChats(tx, context.session.id)).map(({ id: chatId }) => chatId);
  const ended = isCommandSession(context) && chat.ended;
  if (context.principal.kind === "token") await countName(tx, mailbox, context.principal, chat);
  saveChat(tx, {
    ...chat,
    session: createSessionRef(mailbox, context),
    calledAt: mailbox.now(),
    ended,
    renamedTo: undefined,
    lastSessionWasCli: isCommandSession(context),
  });
  await reactivateMemberships(tx, mailbox, chat);
  // Ends any long poll of the session that is being replaced.
  tx.publishTopic(topics.chat(chat.id));
  const names = heldIds.some((chatId) => isSameName(chatId, chat.id)) ? heldIds : [...heldIds, chat.id];
  return await updateSession(tx, mailbox, context, (session) => {
    const subAgents = session.subAgents?.filter(([chatId]) => heldIds.includes(chatId)) ?? [];
    // A name stays assigned to the sub-agent that first registered it, even if another registers it again.
    if (context.client.subagentId && names !== heldIds) subAgents.push([chat.id, context.client.subagentId]);
    Object.assign(session, { names, aliveAt: mailbox.now(), subAgents: subAgents.length > 0 ? subAgents : undefined });
  });
}

/** Unbinds `chat` from its session and saves `chat`. The chat's mail is kept. */
export async function releaseName(tx: Transaction, chat: Chat): Promise<void> {
  saveChat(tx, { ...chat, session: undefined, activity: undefined });
  tx.delete(keys.chatEdits(chat));
  tx.publishTopic(topics.chat(chat.id));
  const id = chat.session?.id;
  const session = id === undefined ? undefined : await getSession(tx, id);
  if (id === undefined || !session) return;
  saveSession(tx, id, { ...session, names: session.names.filter((chatId) => !isSameName(chatId, chat.id)) });
  tx.publishTopic(topics.session(id));
}

/** Deletes the session `id` and releases its names. */
export async function closeSession({ store }: Mailbox, id: string): Promise<void> {
  await store.transact(async (tx) => {
    if (!await getSession(tx, id)) return;
    for (const chat of await listSessionChats(tx, id)) await releaseName(tx, chat);
    tx.delete(keys.session(id));
    tx.publishTopic(topics.session(id));
  });
  store.liveness?.unregisterProcess(id);
}

/** Deletes the sessions of killed local processes. Their names already count as free. */
export async function sweepDeadSessions(mailbox: Mailbox): Promise<void> {
  await Promise.all(mailbox.store.liveness?.listDeadProcesses().map((id) => closeSession(mailbox, id)) ?? []);
}

/** Deletes the session and client process records that have been idle for longer than `IDLE_SESSION_TTL_MS`. */
export async function sweepAbandonedSessions(mailbox: Mailbox): Promise<void> {
  const { store, now } = mailbox;
  await sweepDeadSessions(mailbox);
  for await (const page of sessionCodec.iteratePages(store, keys.sessions)) {
    const abandoned = page.filter(({ id, value }) =>
      now() - value.aliveAt > (value.names.length > 0 ? IDLE_SESSION_TTL_MS.named : IDLE_SESSION_TTL_MS.unnamed) &&
      !(value.hasProcessLock && store.liveness?.isAlive(String(id)))
    );
    await Promise.all(abandoned.map(({ id }) => closeSession(mailbox, String(id))));
  }
  const clientProcesses = await store.read((reader) => reader.list<ClientProcess>(keys.clientProcesses));
  const stale = clientProcesses.filter(({ value }) => now() - value.at > IDLE_SESSION_TTL_MS.clientProcess);
  await Promise.all(stale.map(({ id }) => store.transact((tx) => tx.delete(keys.clientProcess(String(id))))));
}
