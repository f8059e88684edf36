import { AppError } from "../../util/app_error.ts";
import { type CallContext, findToken, type Principal, type RunIdentity } from "./call_context.ts";
import { type ChatId, getChatName } from "./ids.ts";
import type { Envelope, Message } from "./message.ts";
import { foldName, isSameName } from "./names.ts";
import { getTokenUserId, HUMAN, OWNER_ADDRESS } from "./users.ts";

/** Whether `name` is `root`, `root.*` or the user id of the token named `root`. */
export function isInNamespace(name: string, root: string): boolean {
  return isSameName(name, root) || foldName(name).startsWith(`${foldName(root)}.`) || name === getTokenUserId(root);
}

/** Returns the run whose access rules apply to the call, or `undefined` for other principals, including `system`. */
export function findRestrictedRun({ principal }: CallContext): RunIdentity | undefined {
  return principal.kind === "agent_run" ? principal : undefined;
}

/** Always false for a run, whose access depends on the thread: see `filterReadable`. */
export function canReadMessage(context: CallContext, message: Pick<Message, "from" | "to">): boolean {
  return !findRestrictedRun(context) && isVisibleToToken(findToken(context)?.name, message);
}

export function isVisibleToToken(token: string | undefined, { from, to }: Pick<Message, "from" | "to">): boolean {
  return token === undefined || [from, ...to].some((chat) => isInNamespace(getChatName(chat), token));
}

/** Whether the caller may see a run's activity and usage. A chat token sees only the runs that it has started. */
export function canSeeRun({ principal }: CallContext, { token }: { readonly token?: string }): boolean {
  return principal.kind === "owner" ||
    (principal.kind === "token" && token !== undefined && isSameName(token, principal.name));
}

/** `user` admits every principal except a chat token that was created without `--person`. */
export type AccessLevel = "owner" | "user" | "any";

export function hasAccess(principal: Principal, level: AccessLevel): boolean {
  if (level === "owner") return principal.kind === "owner";
  return level === "any" || principal.kind !== "token" || principal.hasOwnUser === true;
}

export function requireAccess(principal: Principal, level: AccessLevel): void {
  if (hasAccess(principal, level)) return;
  throw new AppError(
    "forbidden",
    level === "owner"
      ? "Only the owner's token may do that. Put it in MCPMESSAGE_TOKEN."
      : `Only the owner's token, or one that was made with --person, may act as "human". Name a chat with --as.`,
  );
}

/** Returns the user id to which the address `human` resolves for the caller. */
export function getUserId({ principal }: CallContext): ChatId {
  return principal.kind === "token" && principal.hasOwnUser ? getTokenUserId(principal.name) : HUMAN;
}

/** Returns the user that the caller may act as, or throws. */
export function requireUserId(context: CallContext): ChatId {
  requireAccess(context.principal, "user");
  return getUserId(context);
}

/** Returns the address of `userId` for a viewer whose own user, `ownUserId`, is always `human`. */
export function formatUserAddress(ownUserId: ChatId, userId: ChatId): string {
  return userId === ownUserId ? HUMAN : userId === HUMAN ? OWNER_ADDRESS : userId;
}

/** Whether `sender` sent or received the message. A request may expose only such messages to a token. */
export function isParticipant({ from, to }: Envelope, sender: ChatId): boolean {
  return from === sender || to.includes(sender);
}

/** Whether the caller is the mailbox's owner at a terminal or the dashboard, and not a chat, a script or a token. */
export function isInteractiveOwner({ principal, session }: CallContext): boolean {
  return principal.kind === "owner" && session.user === "interactive";
}
