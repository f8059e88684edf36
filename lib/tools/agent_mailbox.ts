/** The six tools of Kiro's agent-mailbox, implemented on this mailbox. */
import * as z from "zod";
import { MAIN_AGENT_ID } from "../mail/model/call_context.ts";
import { HUMAN } from "../mail/model/users.ts";
import type { MessageView } from "../mail/views/message_view.ts";
import { operations } from "../operations/operations.ts";
import { AppError, toAppError } from "../util/app_error.ts";
import { truncateToResultLimit } from "./result_truncation.ts";
import { stringifyResult } from "./result_json.ts";
import { PEER_AUTHORITY_NOTICE } from "./text/common.ts";
import { defineTool, NON_DESTRUCTIVE_ANNOTATIONS, READ_ONLY_ANNOTATIONS, type Tool, type ToolContext } from "./tool.ts";

const CLOSING_STATUSES = ["done", "failed", "rejected"];

function defineAgentMailboxTool<Input extends z.ZodObject>(definition: Tool<Input, object>): Tool {
  return defineTool({
    annotations: NON_DESTRUCTIVE_ANNOTATIONS,
    ...definition,
    // These tools have no `chat` argument, so all calls on a connection act as the main agent.
    run: (context, args) => definition.run({ ...context, call: { ...context.call, subagentId: MAIN_AGENT_ID } }, args),
    formatJson: (result) => ({ ok: true, ...result }),
    formatError: ({ message }) => stringifyResult({ ok: false, error: message }),
  });
}

/**
 * Returns no messages for an unregistered chat, since agent-mailbox reports `registered: false` instead of an error.
 */
async function readMessagesByKind(
  { mailboxClient, call }: ToolContext,
  kind: "replies" | "others",
): Promise<{ chat?: string; messages: MessageView[]; more?: boolean }> {
  try {
    const { chat, messages, more } = await mailboxClient.call(operations.readInboxByKind, { kind }, call);
    return { chat, messages, more: more || undefined };
  } catch (error) {
    if (toAppError(error).code === "not_registered") return { messages: [] };
    throw error;
  }
}

function getCommonMessageFields(
  { id, from, text, text_chars, data, data_outline, files, sent_at }: MessageView,
): object {
  return { id: String(id), from, text, text_chars, data, data_outline, files, timestamp: sent_at };
}

export const AGENT_MAILBOX_TOOLS: readonly Tool[] = [
  defineAgentMailboxTool({
    name: "register",
    description: "Take a name for this agent, so that others can write to it. A second call gives up the first name.",
    input: z.object({ name: z.string() }),
    async run({ mailboxClient, call }, { name }) {
      const registered = await mailboxClient.call(operations.register, { name, sole: true }, call);
      return { name: registered.name, cwd: mailboxClient.context.workspace.cwd ?? null };
    },
  }),
  defineAgentMailboxTool({
    name: "list_agents",
    description: "List the agents that you can write to.",
    input: z.object({ include_inactive: z.boolean().optional() }),
    annotations: READ_ONLY_ANNOTATIONS,
    async run({ mailboxClient, call }, args) {
      const { chat, chats } = await mailboxClient.call(operations.listChats, { ...args, everywhere: true }, call);
      const allAgents = chats.filter(({ name }) => name !== HUMAN).map(({ name, cwd, status, last_seen }) => ({
        name,
        cwd,
        status,
        last_heartbeat_seconds_ago: Math.max(0, Math.round((Date.now() - Date.parse(last_seen ?? "")) / 1000)),
        is_self: name === chat,
      }));
      const agents = truncateToResultLimit(allAgents);
      return { count: agents.length, agents, not_shown: allAgents.length - agents.length || undefined };
    },
  }),
  defineAgentMailboxTool({
    name: "send_message",
    description: "Send a request to another agent. Its answer comes through check_replies.",
    input: z.object({ to: z.string(), text: z.string() }),
    async run({ mailboxClient, call }, { to, text }) {
      const sent = await mailboxClient.call(
        operations.send,
        { to: [to], text, request: true, any_project: true },
        call,
      );
      return { message_id: String(sent.id), to: sent.to.join(", ") };
    },
  }),
  defineAgentMailboxTool({
    name: "check_inbox",
    description: `Show your mail. A request stays here until you reply. ${PEER_AUTHORITY_NOTICE}`,
    input: z.object({}),
    async run(context) {
      const { chat, messages, more } = await readMessagesByKind(context, "others");
      const inboxMessages = messages.map((message) => ({
        ...getCommonMessageFields(message),
        to: chat,
        status: message.state ?? "info",
      }));
      return {
        registered: chat !== undefined,
        name: chat ?? null,
        count: inboxMessages.length,
        messages: inboxMessages,
        more,
      };
    },
  }),
  defineAgentMailboxTool({
    name: "reply",
    annotations: { ...NON_DESTRUCTIVE_ANNOTATIONS, openWorldHint: true },
    description: "Answer a message and close it. status: a word such as done, failed or rejected.",
    input: z.object({ message_id: z.string(), status: z.string().max(200), text: z.string() }),
    async run({ mailboxClient, call }, { message_id, status: label, text }) {
      const status = CLOSING_STATUSES.find((word) => word === label.trim().toLowerCase()) ?? "done";
      const reply_to = Number(message_id.trim().match(/^#?(\d{1,15})$/)?.[1] ?? 0);
      if (!reply_to) throw new AppError("unknown_message", "There is no such message. Use an id from check_inbox.");
      const sent = await mailboxClient.call(operations.send, { reply_to, text, status, status_label: label }, call);
      return { message_id: String(sent.id), in_reply_to: String(reply_to), to: sent.to.join(", "), status: label };
    },
  }),
  defineAgentMailboxTool({
    name: "check_replies",
    description: `Show the new answers to your messages, each once. ${PEER_AUTHORITY_NOTICE}`,
    input: z.object({}),
    async run(context) {
      const { chat, messages, more } = await readMessagesByKind(context, "replies");
      const replies = messages.map((message) => ({
        ...getCommonMessageFields(message),
        in_reply_to: String(message.reply_to),
        reply_status: message.status ?? null,
      }));
      return { registered: chat !== undefined, count: replies.length, replies, more };
    },
  }),
];
