import type { RegisterResult } from "../../mail/commands/chats/register_chat.ts";
import type { HandoverView } from "../../mail/services/identity/handover.ts";
import { REGISTER_INPUT_SCHEMA } from "../../operations/chats.ts";
import { operations } from "../../operations/operations.ts";
import { formatOverlapLines } from "../text/chats.ts";
import {
  formatPendingRequestCount,
  formatProjectSentence,
  formatViewerIdentity,
  PEER_AUTHORITY_NOTICE,
  wrapInCodeFence,
} from "../text/common.ts";
import { defineTool, type Tool } from "../tool.ts";
import { formatReadyJobCount } from "../text/progress.ts";
import { findCallerBranch } from "./caller_branch.ts";

export const registerTool: Tool = defineTool({
  name: "mcpmessage_register_chat",
  description: "Optional: choose this chat's name, and get the mail waiting for it. description: your task. " +
    'groups: receive mail and jobs sent to "#group". editing: globs you will change. ' +
    "project: only if not your repository's. takeover: only if the holder is this same chat. " +
    "leave: release the name, with a note for its next holder.",
  input: REGISTER_INPUT_SCHEMA.extend({
    chat: REGISTER_INPUT_SCHEMA.shape.chat.describe("Your automatic name, to replace"),
  }),
  // `destructiveHint` keeps its default of true, because `takeover` takes the name from another session.
  annotations: { idempotentHint: true },
  run: ({ mailboxClient, call }, args) =>
    mailboxClient.call(operations.register, { ...args, branch: findCallerBranch(mailboxClient) }, call),
  listIgnoredArguments: ({ leave, ...args }) =>
    Object.keys(args).filter((name) => leave ? !["name", "project", "note"].includes(name) : name === "note"),
  formatText(result): string {
    const { name, project, unread, owed, jobs, left, chat, handover, overlaps, default: defaultChat } = result;
    if (left) {
      return `You have left ${name}; its mail is kept. ${
        defaultChat ? formatViewerIdentity({ chat: defaultChat }) : ""
      }`.trim();
    }
    const usageHint = chat ? ` Pass chat "${chat}" in each call to act as it.` : "";
    return formatViewerIdentity({ chat: name, unread }) + formatProjectSentence(project) +
      formatNameChange(result) + formatPendingRequestCount(owed) + formatReadyJobCount(jobs) + usageHint +
      formatOverlapLines({ overlaps }) +
      formatHandover(handover);
  },
});

function formatNameChange({ requested, replaced }: RegisterResult): string {
  return (requested ? ` Another running chat holds "${requested}".` : "") +
    (replaced ? ` The mail and requests of ${replaced} are now under this name.` : "");
}

function formatHandover({ note, owes = [], awaits = [] }: Partial<HandoverView> = {}): string {
  const formatIds = (ids: readonly number[]): string => ids.map((id) => `#${id}`).join(", ");
  return [
    owes.length > 0 && `\nThis name owes ${formatIds(owes)}.`,
    awaits.length > 0 && `\nThis name awaits ${formatIds(awaits)}.`,
    note && `\nIts last holder left a note. ${PEER_AUTHORITY_NOTICE}\n${wrapInCodeFence(note)}`,
  ].filter(Boolean).join("");
}
