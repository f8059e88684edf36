/** Handles hooks in the running server, which avoids starting a process for each event. */
import * as z from "zod";
import type { HookAdapter, HookInput } from "../clients/client_adapter.ts";
import { CLIENT_ADAPTERS } from "../clients/client_adapters.ts";
import { HOOK_TOOL_NAME } from "../clients/hooks/common_protocol.ts";
import { applyHookTimeout, formatHookError, parseHookCall } from "../clients/hooks/hook_call.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { defineTool, type Tool } from "../tools/tool.ts";
import type { Environment } from "../util/environment.ts";

/** Returns the hook's output. On an error, logs it and returns `undefined`, so that the client is never blocked. */
export async function handleHookInServer(
  mailboxClient: MailboxClient,
  hookAdapter: HookAdapter,
  input: HookInput,
  env: Environment,
): Promise<string | undefined> {
  try {
    const call = parseHookCall(hookAdapter, input, env, mailboxClient.context.client.wakeBudget);
    return call?.formatOutput(await applyHookTimeout(mailboxClient.call(operations.hook, call.report)));
  } catch (error) {
    console.error("%s", formatHookError(error));
  }
}

/**
 * Creates the tool that `mcp_tool` hooks call. A model can also call it, so it rejects events that reset the wake
 * budget.
 */
export function createHookTool(env: Environment): Tool {
  return defineTool({
    name: HOOK_TOOL_NAME,
    input: z.object({
      client: z.string(),
      hook_event_name: z.string().regex(/^(Pre|Post)ToolUse$/),
      session_id: z.string().optional(),
      cwd: z.string().optional(),
      tool_input: z.unknown().optional(),
    }),
    async run({ mailboxClient }, { client, session_id = mailboxClient.context.client.conversation, ...input }) {
      const hookAdapter = CLIENT_ADAPTERS.find(({ id }) => id === client)?.hooks;
      return hookAdapter && await handleHookInServer(mailboxClient, hookAdapter, { ...input, session_id }, env);
    },
    formatText: (output) => output ?? "",
    formatJson: (output) => JSON.parse(output ?? "{}"),
  });
}
