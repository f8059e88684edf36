import type { StoreReader } from "../../../kv/types.ts";
import { MAX_NAME_CHARS } from "../../../limits.ts";
import { formatDuration, quoteString } from "../../../util/format.ts";
import { AppError } from "../../../util/app_error.ts";
import { isInNamespace } from "../../model/access.ts";
import { type CallContext, findToken, isCommandSession } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import { getChatName } from "../../model/ids.ts";
import type { FullName } from "../../model/names.ts";
import { findChat } from "../../storage/chat_names.ts";
import { getCounters } from "../../storage/counters.ts";
import { isCallerInChatDirectory } from "../../storage/legacy_chats.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { isSessionAlive, isSessionVerifiedAlive } from "../liveness/session_liveness.ts";
import { canRegisterName } from "../tokens/authentication.ts";
import { canShareChat } from "../tokens/sessions.ts";
import { getCallerConversation } from "./conversations.ts";
import { getPendingHandover } from "./handover.ts";

/**
 * Returns an unused name with a numeric suffix, derived from `name` or the token's name, that the caller may register.
 */
export async function suggestFreeName(
  reader: StoreReader,
  context: CallContext,
  { name, project }: FullName,
): Promise<string> {
  const principal = findToken(context);
  const stem = principal?.name ?? [...name.replaceAll(".", "-")].slice(0, MAX_NAME_CHARS - 5).join("");
  for (let number = 2;; number++) {
    const candidate = `${stem}${principal ? "." : "-"}${number}`;
    // A token whose name leaves no room for a suffix may register only that name.
    if ([...candidate].length > MAX_NAME_CHARS) return stem;
    const isFree = !await findChat(reader, { name: candidate, project });
    if (isFree && await canRegisterName(reader, context, candidate)) return candidate;
  }
}

export async function requireNameAllowed(reader: StoreReader, context: CallContext, name: string): Promise<void> {
  if (await canRegisterName(reader, context, name)) return;
  const principal = findToken(context);
  throw principal && !isInNamespace(name, principal.name)
    ? new AppError(
      "forbidden",
      `This token may register only "${principal.name}" and names that start "${principal.name}.".`,
    )
    : new AppError(
      "name_reserved",
      `"${name}" is reserved for a chat token. Choose a free name such as "${await suggestFreeName(reader, context, {
        name,
      })}".`,
    );
}

/** Whether `chat` belongs to the caller's conversation, and no running process is known to hold it. */
export async function canResumeChat(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  chat: Chat,
): Promise<boolean> {
  const conversation = await getCallerConversation(reader, context);
  return conversation !== undefined && chat.conversations.includes(conversation) &&
    !isSessionVerifiedAlive(mailbox, chat.session);
}

export async function requireNameAvailable(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  chat: Chat,
  fromAnyDirectory: boolean | undefined,
): Promise<void> {
  const isHeld = isSessionAlive(mailbox, chat.session);
  if (isHeld && isCommandSession(context) && chat.session?.isCommand) return;
  if (await canResumeChat(reader, mailbox, context, chat)) return;
  const { unread, owed } = await getCounters(reader, chat.id);
  // The working directory identifies the owner of the mail only for a chat without a project.
  const isInOtherDirectory = !fromAnyDirectory && !chat.project && !getPendingHandover(chat) &&
    !(chat.hasProvisionalProject && isCallerInChatDirectory(context, chat)) && chat.cwd !== context.workspace.cwd &&
    chat.cwd !== undefined &&
    context.workspace.cwd !== undefined;
  if (!isHeld && !(isInOtherDirectory && unread + owed > 0)) return;

  const name = getChatName(chat.id);
  const details = [
    chat.description && quoteString(chat.description),
    chat.cwd && `in ${quoteString(chat.cwd)}`,
    `last seen ${formatDuration(mailbox.now() - chat.calledAt)} ago`,
  ].filter(Boolean).join(", ");
  throw new AppError(
    isHeld && chat.session?.isCommand ? "name_in_use" : "name_taken",
    `"${name}" ${
      isHeld ? "is held by a live chat" : "has mail waiting for a chat in another directory"
    } (${details}). ` +
      `${isCommandSession(context) ? "Use" : "Register"} a free name such as "${await suggestFreeName(reader, context, {
        ...chat,
        name,
      })}". ` +
      (canShareChat(mailbox, context, chat)
        ? `If that chat is this same one, pass chat: "${getChatName(chat.id)}" on your calls instead.`
        : `Use ${isCommandSession(context) ? "--" : ""}takeover only if that chat is this same one.`),
  );
}
