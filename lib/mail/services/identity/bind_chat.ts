import type { Transaction } from "../../../kv/types.ts";
import { MAX_HELD_NAMES } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import { type CallContext, isCommandSession } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import { advanceNotifiedId } from "../../model/wake_policy.ts";
import { updateCounters } from "../../storage/counters.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getSession, listSessionChats } from "../../storage/sessions.ts";
import { getCallerConversation, hasTurnHooks, setOnlyConversation } from "./conversations.ts";
import { acquireName, getDefaultChatId } from "./sessions.ts";
import { unregisterName } from "./unregister_name.ts";

export interface BindOptions {
  /** The git branch of the caller's working directory. */
  readonly branch?: string;
  /** Releases the caller's other names, and acquires this name regardless of the chat's working directory. */
  readonly sole?: boolean;
  /** Leaves the caller's conversation linked to the chat that it currently resumes. */
  readonly omitsConversation?: boolean;
}

/**
 * Binds `chat` to the caller's session, conversation and working directory, and saves `chat`. Returns whether `chat` is
 * now the caller's default chat.
 */
export async function bindChat(
  tx: Transaction,
  mailbox: Mailbox,
  context: CallContext,
  chat: Chat,
  { branch, sole, omitsConversation }: BindOptions,
): Promise<boolean> {
  const subAgents = new Map((await getSession(tx, context.session.id))?.subAgents);
  const others = (await listSessionChats(tx, context.session.id)).filter((held) => held.id !== chat.id);
  for (const other of sole ? others.splice(0) : []) await unregisterName(tx, other);
  if (others.length >= MAX_HELD_NAMES) {
    throw new AppError("too_large", `One connection holds at most ${MAX_HELD_NAMES} names. Leave one first.`);
  }
  const isNew = chat.session?.id !== context.session.id;
  const isMain = !omitsConversation && !context.client.subagentId && !subAgents.has(chat.id) &&
    others.every(({ id }) => subAgents.has(id));
  // The chat is making a tool call, so it is in a turn whose prompt hook found no chat to update.
  const isBusy = isMain && await hasTurnHooks(tx, context, mailbox.now());
  if (isBusy || isNew) chat.activity = isBusy ? { state: "busy", at: mailbox.now() } : undefined;
  // A CLI command uses the name only temporarily, so it must not change the chat's other properties.
  if (!isCommandSession(context)) {
    Object.assign(chat, { cwd: context.workspace.cwd, branch });
    if (isNew || isMain) {
      await setOnlyConversation(tx, chat, isMain ? await getCallerConversation(tx, context) : undefined);
    }
    await resetWakeBudget(tx, context, chat);
  }
  return getDefaultChatId(context, await acquireName(tx, mailbox, context, chat)) === chat.id;
}

async function resetWakeBudget(tx: Transaction, { session }: CallContext, { id }: Chat): Promise<void> {
  const sessionSuffix = session.id.slice(-12);
  await updateCounters(tx, id, (counters) => {
    advanceNotifiedId(counters);
    // Unregistering and registering again from the same session must not reset the wake budget.
    if (counters.registeredBy !== sessionSuffix) {
      Object.assign(counters, { turns: 0, promptsSeen: false, registeredBy: sessionSuffix });
    }
  });
}
