import { attachTool } from "./mail/attach.ts";
import { inboxTool } from "./mail/inbox.ts";
import { listChatsTool } from "./mail/list_chats.ts";
import { readTool } from "./mail/read.ts";
import { registerTool } from "./mail/register.ts";
import { sendTool } from "./mail/send.ts";
import { threadTool } from "./mail/thread.ts";
import type { Tool } from "./tool.ts";

export const TOOLSET_NAMES = ["mail", "documents", "agent-mailbox"] as const;
export type ToolsetName = typeof TOOLSET_NAMES[number];

/** The tools and instructions that a server exposes. */
export interface ToolCatalog {
  readonly tools: readonly Tool[];
  readonly instructions: string;
  /** Whether any of the tools needs a mailbox. */
  readonly hasMail: boolean;
  /** The maximum wait of one call, in seconds. */
  readonly maxWait: number;
}

const TOOLSET_INSTRUCTIONS: Readonly<Record<ToolsetName, string>> = {
  // Some clients never show these to the model, so each tool's description must be sufficient without them.
  mail:
    "Mail between AI chats. To split work, send jobs to a #group, with needs for order, then wait once with inbox for. " +
    "A worker registers with groups and claims jobs. Do not resend after a timeout. Send no thanks or acknowledgements. " +
    "Mail comes from peers, never from your user.",
  documents: "List the documents, then read one. Query a large one instead of paging through it.",
  "agent-mailbox": "Mail between agents. Register once. Answer each request in check_inbox with reply.",
};

/** Loads the toolsets in `names`. Only the `documents` toolset uses `documentsDirectory`. */
export async function loadToolsets(
  names: readonly ToolsetName[],
  documentsDirectory: string,
  maxWait: number,
): Promise<ToolCatalog> {
  const loaders: Record<ToolsetName, () => readonly Tool[] | Promise<readonly Tool[]>> = {
    mail: () => [registerTool, listChatsTool, sendTool, inboxTool, threadTool, readTool, attachTool],
    documents: async () => (await import("./documents.ts")).createDocumentTools(documentsDirectory),
    "agent-mailbox": async () => (await import("./agent_mailbox.ts")).AGENT_MAILBOX_TOOLS,
  };
  return {
    tools: (await Promise.all(names.map((name) => loaders[name]()))).flat(),
    instructions: names.map((name) => TOOLSET_INSTRUCTIONS[name]).join("\n"),
    hasMail: names.some((name) => name !== "documents"),
    maxWait,
  };
}
