import * as z from "zod";
import type { AttachOptions, CollectedAttachments } from "../../data/files/attach.ts";
import { createPayload } from "../../data/payload_parser.ts";
import { MAX_RESULT_CHARS } from "../../limits.ts";
import { REQUEST_STATES } from "../../mail/model/request_state.ts";
import { sendAndWait, shouldClaimNextJob } from "../../operations/long_poll.ts";
import { SEND_INPUT_SCHEMA } from "../../operations/send.ts";
import { AppError } from "../../util/app_error.ts";
import { stringifyResult } from "../result_json.ts";
import { formatViewerIdentity, formatWaitLimitNote } from "../text/common.ts";
import { formatMessageList } from "../text/messages.ts";
import { formatReadyJobCount } from "../text/progress.ts";
import { formatSendResult, formatWaitResult } from "../text/send_result.ts";
import { defineTool, NON_DESTRUCTIVE_ANNOTATIONS, type Tool, type ToolContext } from "../tool.ts";
import { formatNamingNote, runWithName } from "./automatic_name.ts";

export const sendTool: Tool = defineTool({
  name: "mcpmessage_send",
  description: (maxWait) =>
    "Message another AI chat, or start an agent (codex, claude, gemini). No registration needed. " +
    `To get work done, set request and wait (seconds, max ${maxWait}); the result has the answer. ` +
    `Review: {to:"codex",text:"Review my changes",diff:true,request:true,wait:${maxWait}}. ` +
    'to: names, "project/name", "human" (your user), "*" or "#group" (a request is a job for one member). ' +
    'diff: attach uncommitted changes, or all since a revision ("main"). ' +
    "To answer a request: reply_to and status, no to. claim: with done, also take your next job. key: idempotency key.",
  input: SEND_INPUT_SCHEMA.extend({
    // Clients validate arguments against the schema, and some drop a property that has no type.
    to: z.array(z.string()).meta({ anyOf: [{ type: "string" }, { type: "array", items: { type: "string" } }] })
      .optional(),
    needs: SEND_INPUT_SCHEMA.shape.needs.describe("Dependencies: request ids that must be done first"),
    // The server does not enforce the enum, so that it accepts spellings such as "needs input".
    status: z.string().meta({ enum: REQUEST_STATES }).describe(
      "Of the request. Its sender uses cancelled, or open to retry",
    ).optional(),
    data: z.unknown().meta({ anyOf: [{ type: "object" }, { type: "array", items: {} }, { type: "string" }] })
      .optional(),
    claim: z.boolean().optional(),
    chat: z.string().describe("Your name, if told to pass it").optional(),
    files: z.array(z.string()).describe("Paths to attach, instead of pasting content").optional(),
    diff: z.union([z.boolean(), z.string()]).meta({ anyOf: [{ type: "boolean" }, { type: "string" }] }).optional(),
    context: z.int().min(0).describe("Attach your last N exchanges").optional(),
  }),
  // Without this, Claude Code needs a tool search before the first send.
  meta: { "anthropic/alwaysLoad": true },
  rejectedArguments: {
    file: 'Nothing was sent: there is no argument "file". Pass the path in "files", as in files: ["report.json"].',
  },
  annotations: NON_DESTRUCTIVE_ANNOTATIONS,
  async run(context, { files = [], diff, data, context: exchangeCount, ...args }) {
    const payload = data === undefined ? undefined : createPayload(data);
    if (diff && args.to) context.mailboxClient.prepareRecipients?.(args.to);
    let attached = await collectAttachments(context, { paths: files.filter(Boolean), diff });
    if (exchangeCount) {
      const { readConversation, call: { subagentId } } = context;
      const { addConversation } = await import("../conversation_attachment.ts");
      attached = await addConversation(
        attached,
        exchangeCount,
        readConversation && ((count) => readConversation(count, subagentId)),
      );
    }
    const sent = await runWithName(
      context,
      args,
      (chat) =>
        sendAndWait(context.mailboxClient, { ...args, chat, data: payload, files: attached?.files }, context.call),
    );
    return { ...sent, diff_note: attached?.note };
  },
  listIgnoredArguments: (args) => shouldClaimNextJob(args) ? [] : ["claim"],
  async formatText(result, { packed }): Promise<string> {
    const sent = [formatSendResult(result), result.diff_note].filter(Boolean).join(" ");
    const message = result.reply ?? result.next;
    if (message) {
      return formatNamingNote(result) +
        await formatMessageList(result, [message], sent + formatWaitResult(result), packed);
    }
    return `${formatNamingNote(result)}${formatViewerIdentity(result)} ${sent}${formatReadyJobCount(result.jobs)}${
      formatWaitResult(result)
    }${result.timed_out ? formatWaitLimitNote(result) : ""}`;
  },
  formatJson(result): object {
    if (stringifyResult(result).length <= MAX_RESULT_CHARS) return result;
    const { to, woken, inactive, over_budget, blocked, ...rest } = result;
    const counts = {
      woken_count: woken.length,
      inactive_count: inactive.length,
      over_budget_count: over_budget.length,
      blocked_count: blocked?.length,
    };
    return { ...rest, to: to.slice(0, 1), to_count: to.length, ...counts };
  },
});

async function collectAttachments(
  { files, assertMayAttach }: ToolContext,
  { paths, diff }: AttachOptions,
): Promise<CollectedAttachments | undefined> {
  // Models may pass the boolean `diff` as the string "true" or "false".
  const requestedDiff = diff === "true" || (diff !== "false" && diff);
  if (paths.length === 0 && !requestedDiff) return undefined;
  if (!files) {
    throw new AppError(
      "forbidden_path",
      "This server cannot read your files. Pass the content as data, or use --remote.",
    );
  }
  for (const path of paths) await assertMayAttach?.(path, files);
  return await (await import("../../data/files/attach.ts")).collectAttachments({ paths, diff: requestedDiff }, files);
}
