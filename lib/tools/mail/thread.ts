import { THREAD_INPUT_SCHEMA } from "../../operations/history.ts";
import { operations } from "../../operations/operations.ts";
import { formatMessageList } from "../text/messages.ts";
import { formatViewerIdentity } from "../text/common.ts";
import { defineTool, READ_ONLY_ANNOTATIONS, type Tool } from "../tool.ts";

export const threadTool: Tool = defineTool({
  name: "mcpmessage_thread",
  description: "Show the whole thread of a message.",
  input: THREAD_INPUT_SCHEMA,
  annotations: READ_ONLY_ANNOTATIONS,
  run: ({ mailboxClient, call }, args) => mailboxClient.call(operations.readThread, args, call),
  formatText: (thread, { packed }) =>
    thread.messages.length > 0
      ? formatMessageList(
        thread,
        thread.messages,
        thread.more && `More: pass after ${thread.messages.at(-1)?.id}.`,
        packed,
      )
      : `${formatViewerIdentity(thread)} No later message in this thread.`,
});
