// Lists and opens the JSON, JSON Lines, CSV and TSV files directly in the documents directory. A document's id is its
// file name.
import { parse } from "node:path";
import { AppError } from "../../util/app_error.ts";
import { formatCount } from "../../util/format.ts";
import { formatLeadingRows, parseContent } from "./content.ts";
import { detectFileFormat } from "./decode.ts";
import { convertFileError, readFile, resolveConfinedPath, wrapFileErrors } from "./file.ts";
import { formatShape } from "../outline.ts";
import type { DataSource } from "../source.ts";
import { formatTruncatedList, quoteExcerpt } from "../format.ts";

const DIRECTORY_LABEL = "the documents directory";

export interface DocumentEntry {
  id: string;
  /** The file size in bytes. */
  size: number;
  /** A summary of the document's structure, or the reason why it is unreadable. */
  shape: string;
}

/** Lists the documents sorted by id. Omits symbolic links that are dangling or point outside `directory`. */
export async function listDocuments(directory: string): Promise<DocumentEntry[]> {
  const entries: DocumentEntry[] = [];
  for (const { id, path, size } of await findDocuments(directory)) {
    const shape = await describeDocument(id, path).catch((error) => `unreadable. ${convertFileError(error).message}`);
    entries.push({ id, size, shape });
  }
  return entries;
}

async function describeDocument(name: string, path: string): Promise<string> {
  const content = await parseContent({ name, bytes: await readFile(path) });
  if (content.kind !== "table") return formatShape(content.text);
  const shape = formatCount(content.rowCount, "row") +
    formatLeadingRows(content, 0, 0).map((row) => ` of ${formatShape(row)}`).join();
  return content.note ? `${shape}. ${content.note}` : shape;
}

/** Finds a document by its id, with or without the extension. */
export async function openDocument(directory: string, id: string): Promise<DataSource> {
  // `id` is only compared with the directory's file names and never joined into a path, which prevents traversal.
  const documents = await findDocuments(directory);
  const normalizedId = id.normalize();
  const found = documents.find((document) => document.id === id) ??
    documents.find((document) => document.id.normalize() === normalizedId) ??
    documents.find((document) => parse(document.id).name.normalize() === normalizedId);
  if (found) {
    const { id: file, size, path } = found;
    const kind = detectFileFormat(file) === "table" ? "table" : "json";
    return { kind, file, size, load: () => wrapFileErrors(file, () => readFile(path)) };
  }
  const ids = formatTruncatedList(documents.map((document) => quoteExcerpt(document.id, 255)), 600);
  throw new AppError(
    "unknown_document",
    `No document has that id. ${
      ids ? `Use one of: ${ids}.` : `Put a .json, .jsonl or .csv file in ${DIRECTORY_LABEL}.`
    }`,
  );
}

async function findDocuments(directory: string): Promise<{ id: string; path: string; size: number }[]> {
  const names = await Array.fromAsync(Deno.readDir(directory), ({ name }) => name).catch((error) => {
    const { code, message } = convertFileError(error);
    throw new AppError(code, `Cannot read ${DIRECTORY_LABEL}. ${message}`);
  });
  const found = await Promise.allSettled(
    names.filter(detectFileFormat).sort().map(async (id) => {
      const path = await resolveConfinedPath(directory, id, DIRECTORY_LABEL);
      const { isFile, size } = await Deno.stat(path);
      return isFile ? [{ id, path, size }] : [];
    }),
  );
  return found.flatMap((result) => result.status === "fulfilled" ? result.value : []);
}
