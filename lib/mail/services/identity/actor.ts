/** Resolves the actor: the chat that a call is made as. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { AppError } from "../../../util/app_error.ts";
import { requireUserId } from "../../model/access.ts";
import { type CallContext, findRunIdentity, isCommandSession, withClient } from "../../model/call_context.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import { type FullName, parseFullName } from "../../model/names.ts";
import type { Session } from "../../model/session.ts";
import { findChat } from "../../storage/chat_names.ts";
import { getChat, saveChat } from "../../storage/chats.ts";
import { assignLegacyProject } from "../../storage/legacy_chats.ts";
import { type Mailbox, requireReady } from "../../storage/mailbox.ts";
import { getCallerProject } from "../../storage/projects.ts";
import { getSession, listSessionChats, saveSession } from "../../storage/sessions.ts";
import { isSessionAlive } from "../liveness/session_liveness.ts";
import { canRegisterName } from "../tokens/authentication.ts";
import { canActAsChat, canShareChat, isTokenHttpSession, refreshSharedChat } from "../tokens/sessions.ts";
import { resetWakeState } from "../wake/reset_wake_state.ts";
import { findChatToResume } from "./conversations.ts";
import { reactivateMemberships } from "./groups.ts";
import { suggestFreeName } from "./name_availability.ts";
import { findHeldNames, findOwnChat } from "./own_name.ts";
import { acquireName, createSessionRef, getDefaultChatId, getValidSession } from "./sessions.ts";

/** Minimum interval between heartbeat writes: for a call, and for an open connection without calls. */
const HEARTBEAT_INTERVAL_MS = { call: 60_000, open: 5 * 60_000 } as const;

function isHeartbeatDue(session: Session, now: number, isCall: boolean): boolean {
  if (session.isDisconnected) return false;
  // Use the absolute difference, because the clock can be set back.
  return isCall
    ? Math.abs(now - session.calledAt) >= HEARTBEAT_INTERVAL_MS.call
    : Math.abs(now - session.aliveAt) >= HEARTBEAT_INTERVAL_MS.open;
}

/**
 * The first step of every call: writes a heartbeat if one is due and reacquires the name of a resumed conversation.
 * Returns the caller's session record.
 */
export async function beginCall(
  tx: Transaction,
  mailbox: Mailbox,
  context: CallContext,
  isCall: boolean = true,
): Promise<Session | undefined> {
  const session = await getValidSession(tx, context);
  // A long poll behind a proxy can outlive its process, so only a new keep-alive reconnects a disconnected session.
  if (session?.isDisconnected) return session;
  const now = mailbox.now();
  if (session && isHeartbeatDue(session, now, isCall)) {
    const callTimestamp = isCall ? { calledAt: now } : {};
    for (const chat of await listSessionChats(tx, context.session.id)) {
      if (!isSessionAlive(mailbox, chat.session)) await reactivateMemberships(tx, mailbox, chat);
      saveChat(tx, { ...chat, ...callTimestamp, session: createSessionRef(mailbox, context) });
    }
    saveSession(tx, context.session.id, { ...session, ...callTimestamp, aliveAt: now });
  }
  if (isCommandSession(context) && session?.names.length) {
    // CLI commands share a name, and the command whose session held it may have exited.
    const chat = await getChat(tx, session.names[0]);
    if (chat && !isSessionAlive(mailbox, chat.session)) return await acquireName(tx, mailbox, context, chat);
  }
  const resumed = session?.names.length ? undefined : await findChatToResume(tx, mailbox, context, isCall);
  if (!resumed) return session;
  if (resumed.hasProvisionalProject) {
    await assignLegacyProject(tx, context, resumed, await getCallerProject(tx, context.workspace));
  }
  const updatedSession = await acquireName(tx, mailbox, withClient(context, { subagentId: undefined }), resumed);
  await resetWakeState(tx, resumed.id, isCall);
  return updatedSession;
}

/**
 * Runs `work` without the write lock. Opens a transaction first only if the session of `context` is due a heartbeat or
 * resumes a conversation.
 */
export async function readAsCaller<T>(
  mailbox: Mailbox,
  context: CallContext,
  work: (reader: StoreReader) => Promise<T>,
  isCall: boolean = true,
): Promise<T> {
  const { store, now } = mailbox;
  const read = <R>(work: (reader: StoreReader) => Promise<R>): Promise<R> =>
    mailbox.limiter.limitConcurrency(context.principal, () => store.read(work));
  const readResult = await read(async (reader) => {
    const [session] = await Promise.all([
      getValidSession(reader, context),
      isCall && requireReady(reader),
    ]);
    if (session && isHeartbeatDue(session, now(), isCall)) return undefined;
    if (!session?.names.length && await findChatToResume(reader, mailbox, context, isCall)) return undefined;
    return { value: await work(reader) };
  });
  if (readResult) return readResult.value;
  await store.transact((tx) => beginCall(tx, mailbox, context, isCall));
  return await read(work);
}

/**
 * Returns the id of the chat named `requestedName`, or else of the caller's default chat, or `undefined` without one.
 */
export async function findActor(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  requestedName: string | undefined,
): Promise<ChatId | undefined> {
  const run = findRunIdentity(context);
  if (run) {
    await requireReady(reader);
    return run.agent;
  }
  if (context.session.user) {
    const userId = requireUserId(context);
    await requireReady(reader);
    return userId;
  }
  const session = await getSession(reader, context.session.id);
  const defaultId = getDefaultChatId(context, session);
  const parsedName = requestedName === undefined ? undefined : parseFullName(requestedName);
  const [id] = parsedName ? await findHeldNames(reader, session, parsedName) : [defaultId];
  if (id === undefined) {
    if (!parsedName) return undefined;
    const ownChat = await findOwnChat(reader, context, parsedName);
    // A wait that began before a rename still passes the former name.
    const successor = ownChat?.renamedTo && await getChat(reader, ownChat.renamedTo);
    if (successor && canActAsChat(mailbox, context, successor)) return successor.id;
    if (ownChat && canShareChat(mailbox, context, ownChat)) return ownChat.id;
    throw await createNotHolderError(
      reader,
      mailbox,
      context,
      { name: parsedName.name, project: ownChat?.project },
      defaultId,
    );
  }
  const chat = await getChat(reader, id);
  if (chat?.session?.id === context.session.id || (isCommandSession(context) && chat?.session?.isCommand)) return id;
  if (chat && parsedName && canShareChat(mailbox, context, chat)) return id;
  const replacedName = { name: getChatName(id), project: chat?.project };
  throw new AppError(
    "replaced",
    `Another chat has taken over the name "${replacedName.name}". Register again, ` +
      `for example as "${await suggestFreeName(reader, context, replacedName)}".`,
  );
}

async function createNotHolderError(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  fullName: FullName,
  defaultId: ChatId | undefined,
): Promise<AppError> {
  const isHeld = isSessionAlive(mailbox, (await findChat(reader, fullName))?.session);
  const hint = isHeld || !await canRegisterName(reader, context, fullName.name)
    ? `${isHeld ? "Another chat holds it" : "It is not available to you"}; register a free name such as ` +
      `"${await suggestFreeName(reader, context, fullName)}"`
    : "To act as it, register it first";
  const currentNameHint = defaultId ? ` You are "${getChatName(defaultId)}".` : "";
  return new AppError(
    "not_holder",
    `You do not hold the name "${fullName.name}".${currentNameHint} ${hint}, or omit "chat".`,
  );
}

/** Creates the error for a call that has no actor. `names` are the names that the caller's session holds. */
export function createNoActorError(context: CallContext, names: readonly string[] = []): AppError {
  const earlierNameHint = isTokenHttpSession(context) ? ', or pass the name that you registered earlier as "chat"' : "";
  if (names.length === 0) {
    return new AppError("not_registered", `This chat has no name yet: register first${earlierNameHint}.`);
  }
  const subject = context.client.isShared ? "Conversations" : "A chat and its sub-agents";
  return new AppError(
    "chat_required",
    `${subject} share this connection: ` +
      'pass the name that you registered as "chat". If you have none, register first.',
  );
}

/** Runs `work` in a transaction as the chat `requestedName`, or as the caller's default chat. */
export function transactAsActor<T>(
  mailbox: Mailbox,
  context: CallContext,
  requestedName: string | undefined,
  work: (tx: Transaction, actorId: ChatId) => Promise<T>,
): Promise<T> {
  async function runAsActor(tx: Transaction): Promise<T> {
    const session = await beginCall(tx, mailbox, context);
    const actorId = await findActor(tx, mailbox, context, requestedName);
    if (actorId === undefined) throw createNoActorError(context, session?.names);
    if (isTokenHttpSession(context)) await refreshSharedChat(tx, mailbox, context, actorId);
    return await work(tx, actorId);
  }
  return mailbox.limiter.limitConcurrency(context.principal, () => mailbox.store.transact(runAsActor));
}
