import * as z from "zod";
import { listDocuments, openDocument } from "../data/files/documents.ts";
import { QUERY_HELP } from "../data/query/help.ts";
import { IN_FLIGHT_LIMITS } from "../limits.ts";
import { findToken } from "../mail/model/call_context.ts";
import { readResultPage } from "../operations/result_pages.ts";
import { quoteString } from "../util/format.ts";
import { truncateToResultLimit } from "./result_truncation.ts";
import { buildDataPageJson, formatDataPage } from "./text/data_page.ts";
import { defineTool, READ_ONLY_ANNOTATIONS, type Tool, type ToolContext } from "./tool.ts";

/** Creates the tools that serve the documents in `directory`. */
export function createDocumentTools(directory: string): Tool[] {
  return [
    defineTool({
      name: "list_documents",
      description: "List the JSON and CSV documents, each with its id, size and shape.",
      input: z.object({ after: z.string().optional() }),
      annotations: READ_ONLY_ANNOTATIONS,
      async run(context, { after }) {
        const allDocuments = await runWithMemoryLease(context, () => listDocuments(directory));
        const remainingDocuments = allDocuments.slice(allDocuments.findIndex(({ id }) => id === after) + 1);
        const documents = truncateToResultLimit(remainingDocuments);
        return { documents, more: documents.length < remainingDocuments.length };
      },
      formatText: ({ documents, more }) =>
        [
          ...documents.map(({ id, size, shape }) => `${quoteString(id)}, ${size} bytes: ${shape.replace(/\s+/g, " ")}`),
          ...more ? ["More: pass the last id as after."] : [],
        ].join("\n") || "There are no documents.",
    }),
    defineTool({
      name: "read_document",
      description: `Read a document by pages, or query it for just what you need. ${QUERY_HELP}`,
      input: z.object({ document_id: z.string(), query: z.string().optional(), cursor: z.string().optional() }),
      annotations: READ_ONLY_ANNOTATIONS,
      run(context, { document_id, query, cursor }) {
        const options = { cursor, packed: context.packed && context.output === "text" };
        const queryContext = { token: findToken(context.mailboxClient.context)?.hash, signal: context.call.signal };
        return runWithMemoryLease(context, async () => {
          return await readResultPage(await openDocument(directory, document_id), { query }, options, queryContext);
        });
      },
      formatText: formatDataPage,
      formatJson: buildDataPageJson,
    }),
  ];
}

/**
 * Runs `work` under a lease of the token's entire memory quota, since a document's size is unknown until it is opened.
 */
async function runWithMemoryLease<T>({ mailboxClient, call }: ToolContext, work: () => Promise<T>): Promise<T> {
  using lease = mailboxClient.createLease?.();
  await lease?.acquireBytes(IN_FLIGHT_LIMITS.tokenBytes, call.signal);
  return await work();
}
