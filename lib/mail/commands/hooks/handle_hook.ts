/** Applies a client's hook event to the mailbox and returns the hook's result. */
import type { Transaction } from "../../../kv/types.ts";
import { type CallContext, namespaceId } from "../../model/call_context.ts";
import { ACTIVITY_EVENTS, type HookEvent } from "../../model/hook_event.ts";
import { checkEdit } from "../../services/edits/check_edit.ts";
import {
  endChat,
  enterConversation,
  isHeldByOtherProcess,
  linkRegisteredChat,
} from "../../services/identity/conversation_lifecycle.ts";
import { findConversationChat } from "../../services/identity/conversations.ts";
import { countClientProcess } from "../../services/tokens/quotas.ts";
import { saveChat } from "../../storage/chats.ts";
import { getCounters } from "../../storage/counters.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { requireValidPrincipal } from "../../storage/tokens.ts";
import { beginTurn, endTurn } from "../../storage/turns.ts";
import { buildInboxSummary, type InboxSummary } from "../../views/inbox_summary.ts";
import { handleToolHook, type HookResult } from "./handle_tool_hook.ts";
import { updatePresence } from "./presence_hooks.ts";
import { handlePromptHook, handleStopHook } from "./turn_hooks.ts";

/** Returns the inbox summary of the conversation's chat, if any. For a `stop` event, only if the turn must continue. */
export function handleHook(
  mailbox: Mailbox,
  context: CallContext,
  hookEvent: HookEvent,
): Promise<HookResult | undefined> {
  const conversation = namespaceId(context.principal, hookEvent.conversation);
  if (hookEvent.event === "tool") return handleToolHook(mailbox, context, conversation, hookEvent.warnsLater);
  return mailbox.store.transact<HookResult | undefined>(async (tx) => {
    await requireValidPrincipal(tx, context.principal);
    if (hookEvent.event === "edit") {
      const chat = await findConversationChat(tx, conversation);
      return chat && { clash: await checkEdit(tx, mailbox, chat, hookEvent.files ?? [], hookEvent.warnsLater) };
    }
    if (ACTIVITY_EVENTS.some((event) => event === hookEvent.event)) {
      const chat = await findConversationChat(tx, conversation);
      if (chat && !isHeldByOtherProcess(mailbox, chat, hookEvent)) {
        await updatePresence(tx, chat, hookEvent, mailbox.now());
      }
      return undefined;
    }
    const inboxSummary = await applyHookEvent(tx, mailbox, context, conversation, hookEvent);
    if (!hookEvent.queuesWakes || hookEvent.event === "start") return inboxSummary;
    if (hookEvent.event === "prompt" || inboxSummary) {
      if (context.principal.kind === "token") await countClientProcess(tx, context.principal);
      beginTurn(tx, conversation, mailbox.now());
    } else endTurn(tx, conversation);
    return inboxSummary;
  });
}

async function applyHookEvent(
  tx: Transaction,
  mailbox: Mailbox,
  context: CallContext,
  conversation: string,
  hookEvent: HookEvent,
): Promise<InboxSummary | undefined> {
  if (hookEvent.event === "end" && hookEvent.continues) return undefined;
  if (hookEvent.clientProcess !== undefined) {
    const clientProcess = namespaceId(context.principal, hookEvent.clientProcess);
    if (context.principal.kind === "token" && !await tx.get(keys.clientProcess(clientProcess))) {
      await countClientProcess(tx, context.principal);
    }
    await enterConversation(tx, mailbox, clientProcess, conversation, hookEvent);
  }
  if (hookEvent.event === "registered") await linkRegisteredChat(tx, context, conversation, hookEvent);

  const chat = await findConversationChat(tx, conversation);
  if (!chat || isHeldByOtherProcess(mailbox, chat, hookEvent)) return undefined;
  if (hookEvent.event === "end") return void await endChat(tx, chat);
  if (chat.ended) {
    saveChat(tx, { ...chat, ended: false });
    tx.publishTopic(topics.clientProcess(conversation));
    if (hookEvent.clientProcess !== undefined) {
      tx.publishTopic(topics.clientProcess(namespaceId(context.principal, hookEvent.clientProcess)));
    }
  }
  if (hookEvent.event === "stop") {
    const continuation = await handleStopHook(tx, mailbox, chat, hookEvent.wakeBudget);
    await updatePresence(tx, chat, continuation ? { ...hookEvent, event: "busy" } : hookEvent, mailbox.now());
    return continuation;
  }
  await updatePresence(tx, chat, hookEvent, mailbox.now());
  if (hookEvent.event === "prompt") await handlePromptHook(tx, chat.id, hookEvent.human === true);
  return await buildInboxSummary(tx, chat, await getCounters(tx, chat.id));
}
