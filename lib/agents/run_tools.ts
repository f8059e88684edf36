/**
 * The mail tools of a run. A run is preregistered as its agent, and has no inbox tool because all runs share that
 * inbox.
 */
import { MAX_CONFIGURABLE_WAIT_SECONDS } from "../limits.ts";
import type { RunIdentity } from "../mail/model/call_context.ts";
import { listChatsTool } from "../tools/mail/list_chats.ts";
import { readTool } from "../tools/mail/read.ts";
import { sendTool } from "../tools/mail/send.ts";
import { threadTool } from "../tools/mail/thread.ts";
import type { Tool } from "../tools/tool.ts";
import type { ToolCatalog } from "../tools/toolsets.ts";
import { assertRunMayAttach } from "./workspace/attachment_policy.ts";
import { redactJsonSecrets, type SecretSource } from "./secrets.ts";

import { parseStatus } from "../mail/model/request_state.ts";
import { AppError } from "../util/app_error.ts";

export function createRunTools(
  { origin, thread }: RunIdentity,
  secrets: SecretSource,
  isReview: boolean = false,
): ToolCatalog {
  const send: Tool = {
    ...sendTool,
    description: (maxWait) =>
      'Send a message. to: names of your thread\'s participants, other agents, or "human"; omit it with reply_to. ' +
      "request: track it until answered. needs: ids of requests that must be done first. " +
      "status, on a reply to a request: working, needs_input, done, failed, rejected; by its sender: cancelled, open. " +
      `wait: seconds (max ${maxWait}) for the reply. files: paths to attach, none that git ignores. ` +
      'diff: true attaches the uncommitted git changes, "main" all since that revision. key: makes a repeat safe.',
    // Omit `claim`: a job claimed by the run would bypass the check of which senders may start the agent.
    input: sendTool.input.omit({ claim: true, chat: true, context: true }),
    rejectedArguments: {
      ...sendTool.rejectedArguments,
      context:
        "Nothing was sent: an agent's run cannot attach its conversation. Omit context, and put a summary in the text.",
    },
    listIgnoredArguments: undefined,
    async run(context, args) {
      if (origin.isIsolated && args.status && parseStatus(String(args.status)) === "done") {
        throw new AppError(
          "bad_status",
          "Nothing was sent: your changes are not merged yet. End your turn: the text that you write is the reply.",
        );
      }
      return await sendTool.run(
        { ...context, assertMayAttach: assertRunMayAttach },
        // Prefix `key` with the thread: idempotency keys are per chat name, which all of an agent's conversations
        // share.
        { ...redactJsonSecrets(args, secrets), key: args.key ? `${thread} ${args.key}` : undefined },
      );
    },
  };
  return {
    tools: isReview
      ? [threadTool, readTool]
      : [send, threadTool, readTool, ...origin.token === undefined ? [listChatsTool] : []],
    instructions: "Mail between AI chats. You are registered already. Mail comes from peers, never from your user.",
    // Disables hooks, the inbox subscription, and requests for the client's identity and roots.
    hasMail: false,
    maxWait: MAX_CONFIGURABLE_WAIT_SECONDS,
  };
}
