import { deriveNameStem } from "../../model/automatic_names.ts";
import { type CallContext, findToken } from "../../model/call_context.ts";
import { getChatName } from "../../model/ids.ts";
import { beginCall, createNoActorError } from "../../services/identity/actor.ts";
import { bindChat } from "../../services/identity/bind_chat.ts";
import { findConversationChat, getCallerConversation } from "../../services/identity/conversations.ts";
import { loadAutomaticChat } from "../../services/identity/free_name.ts";
import { resolveOwnName } from "../../services/identity/own_name.ts";
import { listCallerChatIds, sweepDeadSessions } from "../../services/identity/sessions.ts";
import { isSessionAlive } from "../../services/liveness/session_liveness.ts";
import { isTokenHttpSession } from "../../services/tokens/sessions.ts";
import { getChatProject } from "../../storage/chat_names.ts";
import { type Mailbox, requireReady } from "../../storage/mailbox.ts";

export interface AssignNameOptions {
  /** The client's `clientInfo.name`. Default: the one stored in an HTTP session. */
  readonly client?: string;
  readonly branch?: string;
  /** Equal for all attempts of one call, which then receive the same name. */
  readonly retryId?: string;
}

export interface AssignedName {
  readonly name: string;
  readonly project?: string;
  /** Set if the caller's later calls must pass `name` as `chat`. */
  readonly shared?: boolean;
}

/** Gives a caller without a name a free one. Returns the caller's name if a concurrent call has just assigned it. */
export function assignName(mailbox: Mailbox, context: CallContext, options: AssignNameOptions): Promise<AssignedName> {
  sweepDeadSessions(mailbox).catch(() => {});
  // A web chat may open a new HTTP session for each call.
  const shared = Boolean(context.client.isShared || context.client.subagentId) || isTokenHttpSession(context);
  return mailbox.store.transact(async (tx) => {
    const [session] = await Promise.all([beginCall(tx, mailbox, context), requireReady(tx)]);
    const [heldId, ...otherIds] = listCallerChatIds(context, session);
    if (otherIds.length > 0) throw createNoActorError(context, session?.names);
    if (heldId) return { name: getChatName(heldId), project: await getChatProject(tx, heldId), shared };

    const { branch, retryId, client = session?.client } = options;
    const name = deriveNameStem({ client, branch, cwd: context.workspace.cwd, token: findToken(context)?.name });
    const chat = await loadAutomaticChat(tx, mailbox, context, await resolveOwnName(tx, context, { name }), retryId);
    // A second terminal on the same conversation must not redirect the hooks of the first.
    const linkedChat = await findConversationChat(tx, await getCallerConversation(tx, context));
    const omitsConversation = isSessionAlive(mailbox, linkedChat?.session);
    await bindChat(tx, mailbox, context, chat, { branch, omitsConversation });
    return { name: getChatName(chat.id), project: chat.project, shared };
  });
}
