import { INACTIVITY_TIMEOUT_MS } from "../../../limits.ts";
import type { Chat } from "../../model/chat.ts";
import type { SessionRef } from "../../model/session.ts";
import type { Mailbox } from "../../storage/mailbox.ts";

export type ChatStatus = "active" | "idle" | "inactive";

export function isSessionAlive({ store, now }: Mailbox, session: SessionRef | undefined): session is SessionRef {
  if (!session || session.isDisconnected) return false;
  return session.hasProcessLock && store.liveness
    ? store.liveness.isAlive(session.id)
    : now() - session.aliveAt < INACTIVITY_TIMEOUT_MS;
}

/** Prefix of the session id of a `--remote` process. It follows the token's namespace. */
export const REMOTE_SESSION_PREFIX = "remote-";

export function isRemoteSessionId(sessionId: string): boolean {
  return sessionId.includes(`:${REMOTE_SESSION_PREFIX}`);
}

/**
 * Whether `session` is alive and belongs to a process, whose exit is detected within seconds. An HTTP session counts as
 * alive long after its client has exited.
 */
export function isSessionVerifiedAlive(mailbox: Mailbox, session: SessionRef | undefined): session is SessionRef {
  return isSessionAlive(mailbox, session) && (session.hasProcessLock || isRemoteSessionId(session.id));
}

export function getChatStatus(mailbox: Mailbox, chat: Chat): ChatStatus {
  if (!isSessionAlive(mailbox, chat.session)) return "inactive";
  return mailbox.now() - chat.calledAt < INACTIVITY_TIMEOUT_MS ? "active" : "idle";
}
