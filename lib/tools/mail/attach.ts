import * as z from "zod";
import { operations } from "../../operations/operations.ts";
import { defineTool, type Tool } from "../tool.ts";

/**
 * The unlisted tool through which a client's hook gives the server its conversation id, so that the chat can be woken
 * before the model's first call. Claude Code's hooks also report a sub-agent's calls and its stop through this tool.
 */
export const attachTool: Tool = defineTool({
  name: "mcpmessage_attach",
  // `call` is the id of the next tool call, and `agent` the id of the sub-agent that makes it. See `SubagentTracker`.
  input: z.object({ call: z.string().optional(), agent: z.string().optional(), stopped_agent: z.string().optional() }),
  async run({ mailboxClient, call }, { agent, stopped_agent: stoppedAgent }) {
    if (stoppedAgent) return await mailboxClient.call(operations.stopSubagent, { subagentId: stoppedAgent }, call);
    if (agent) await mailboxClient.call(operations.resumeSubagent, { subagentId: agent }, call);
    await mailboxClient.call(operations.attach, {}, call);
  },
  formatText: () => "",
  formatJson: () => ({}),
});
