import { AppError } from "../../../util/app_error.ts";
import type { CallContext } from "../../model/call_context.ts";
import { getChatName } from "../../model/ids.ts";
import { getCallerConversation, setOnlyConversation } from "../../services/identity/conversations.ts";
import { checkHandoverNote, recordHandover } from "../../services/identity/handover.ts";
import { requireNameAllowed } from "../../services/identity/name_availability.ts";
import { findOwnChat, parseOwnName } from "../../services/identity/own_name.ts";
import { getDefaultChatId, getValidSession, updateSession } from "../../services/identity/sessions.ts";
import { unregisterName } from "../../services/identity/unregister_name.ts";
import { isSessionAlive } from "../../services/liveness/session_liveness.ts";
import { canActAsChat } from "../../services/tokens/sessions.ts";
import { getChat, saveChat } from "../../storage/chats.ts";
import { getCounters } from "../../storage/counters.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import type { RegisterOptions, RegisterResult } from "./register_chat.ts";

export type UnregisterOptions = Pick<RegisterOptions, "name" | "project"> & { readonly note?: string };

/** Releases a name so that any session of its project can acquire it. The chat's mail and groups are kept. */
export async function unregisterChat(
  mailbox: Mailbox,
  context: CallContext,
  options: UnregisterOptions,
): Promise<RegisterResult> {
  const parsedName = parseOwnName(options);
  const { name } = parsedName;
  checkHandoverNote(options.note);
  return await mailbox.store.transact(async (tx) => {
    await Promise.all([getValidSession(tx, context), requireNameAllowed(tx, context, name)]);
    const chat = await findOwnChat(tx, context, parsedName);
    const holdsName = chat && canActAsChat(mailbox, context, chat);
    if (!chat || (!holdsName && isSessionAlive(mailbox, chat.session))) {
      throw new AppError("not_holder", `You do not hold the name "${name}", so there is nothing to leave.`);
    }
    const conversation = await getCallerConversation(tx, context);
    const wasMain = holdsName && conversation !== undefined && chat.conversations.includes(conversation);
    if (holdsName || options.note) {
      recordHandover(chat, context, options.note);
      await unregisterName(tx, chat);
    }
    const session = await updateSession(tx, mailbox, context, (session) => {
      session.names = session.names.filter((heldId) => heldId !== chat.id);
    });
    const { unread, owed } = await getCounters(tx, chat.id);
    const defaultChatId = getDefaultChatId(context, session);
    // A rename registers the new name before releasing the old one, so hooks and resumes must move to the new name.
    const successor = wasMain && defaultChatId && !new Map(session.subAgents).has(defaultChatId) &&
      await getChat(tx, defaultChatId);
    if (successor) {
      await setOnlyConversation(tx, successor, conversation);
      saveChat(tx, successor);
    }
    return {
      name: getChatName(chat.id),
      project: chat.project,
      unread,
      owed,
      groups: chat.groups,
      default: defaultChatId && getChatName(defaultChatId),
      left: true,
    };
  });
}
