import type { Viewer } from "../../mail/views/view_context.ts";
import { operations } from "../../operations/operations.ts";
import { type PageReadResult, READ_INPUT_SCHEMA } from "../../operations/read.ts";
import { quoteString } from "../../util/format.ts";
import type { BinaryFileView } from "../binary_file_view.ts";
import { buildDataPageJson, formatDataPage } from "../text/data_page.ts";
import { formatViewerIdentity, PEER_AUTHORITY_NOTICE } from "../text/common.ts";
import { defineTool, READ_ONLY_ANNOTATIONS, type Tool } from "../tool.ts";

type ReadToolResult = PageReadResult | (Viewer & { readonly opened: BinaryFileView });

export const readTool: Tool = defineTool({
  name: "mcpmessage_read",
  description: "Read a message's long text, data or file (by name). grep: regex; numbered matches with context. " +
    'lines: "120-180", or "-50" for the end. query: on JSON or CSV, as in .rows | filter(.n > 1) | limit(5)',
  input: READ_INPUT_SCHEMA,
  annotations: READ_ONLY_ANNOTATIONS,
  async run({ mailboxClient, call, packed, output, files }, args): Promise<ReadToolResult> {
    const read = await mailboxClient.call(operations.read, { ...args, packed: packed && output === "text" }, call);
    if ("page" in read) return read;
    const { exact, ...viewer } = read;
    return {
      ...viewer,
      opened: await (await import("../binary_file_view.ts")).buildBinaryFileView(exact, files !== undefined),
    };
  },
  formatText: (read) =>
    `${formatViewerIdentity(read)} ${PEER_AUTHORITY_NOTICE}\n${
      "page" in read ? formatMessagePart(read) : formatOpenedFile(read.opened)
    }`,
  formatJson: (read) =>
    "page" in read
      ? { file: read.file, ...buildDataPageJson(read.page), data_cursor: read.data_cursor }
      : { ...read.opened, image: undefined },
  getImage: (read) => "opened" in read ? read.opened.image : undefined,
});

function formatMessagePart({ file, page, data_cursor }: PageReadResult): string {
  const next = data_cursor ? `\nIts data is at cursor "${data_cursor}".` : "";
  return `${file === undefined ? "" : `file ${quoteString(file)}:\n`}${formatDataPage(page)}${next}`;
}

function formatOpenedFile({ file, note, path }: BinaryFileView): string {
  return `file ${quoteString(file)}: ${note}${
    path ? ` It is saved at ${quoteString(path)} while this chat runs.` : ""
  }`;
}
