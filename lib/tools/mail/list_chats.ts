import * as z from "zod";
import { isSameName, isSameProject } from "../../mail/model/names.ts";
import { operations } from "../../operations/operations.ts";
import { truncateToResultLimit } from "../result_truncation.ts";
import { formatChatLine } from "../text/chats.ts";
import { formatProjectSentence, formatViewerIdentity } from "../text/common.ts";
import { defineTool, READ_ONLY_ANNOTATIONS, type Tool } from "../tool.ts";

export const listChatsTool: Tool = defineTool({
  name: "mcpmessage_list_chats",
  description: "List chats and agents: busy, idle or blocked, and their branch.",
  // The description omits `after`: only a truncated result needs it, and that result explains it.
  input: z.object({
    include_inactive: z.boolean().optional(),
    after: z.string().optional(),
    chat: z.string().optional(),
  }),
  annotations: READ_ONLY_ANNOTATIONS,
  async run({ mailboxClient, call }, { after, ...args }) {
    const { chats, ...viewer } = await mailboxClient.call(operations.listChats, args, call);
    const remainingChats = chats.slice(
      after === undefined ? 0 : chats.findIndex(({ name }) => isSameName(name, after)) + 1,
    );
    const pageChats = truncateToResultLimit(remainingChats);
    return { chats: pageChats, more: pageChats.length < remainingChats.length, ...viewer };
  },
  formatText({ chats, more, project, ...viewer }): string {
    const otherProjectChats = chats.filter((chat) => chat.project && !isSameProject(chat.project, project));
    return [
      formatViewerIdentity(viewer) + formatProjectSentence(project),
      ...chats.filter((chat) => !otherProjectChats.includes(chat)).map(formatChatLine),
      otherProjectChats.length > 0 &&
      `Running in other projects: ${otherProjectChats.map(({ name }) => name).join(", ")}`,
      more && `More: pass after "${chats.at(-1)?.name}".`,
    ].filter(Boolean).join("\n");
  },
});
