/** Selects one separately readable part of a message: its text, its data or a file. */
import { createPayloadSource, type DataSource } from "../../../data/source.ts";
import { readBlobBytes } from "../../../kv/blob.ts";
import type { CallContext } from "../../model/call_context.ts";
import { isReadableFile } from "../../model/file_kind.ts";
import type { Content, StoredFile } from "../../model/message.ts";
import { readAsCaller } from "../../services/identity/actor.ts";
import { requireMessage } from "../../services/message_access.ts";
import { loadText, measureBlobBytes } from "../../storage/content.ts";
import { createUnknownFileError, loadFile, requireFileByName } from "../../storage/files.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { paginateViews } from "../../views/message_page.ts";
import { buildMessageView } from "../../views/message_view.ts";
import { resolveViewContext, type Viewer } from "../../views/view_context.ts";

export interface PartQuery {
  readonly id: number;
  /** `lines` selects a line-oriented part, preferring a file over data. */
  readonly requestedPart?: "text" | "data" | "lines";
  readonly file?: string;
  readonly chat?: string;
}

export interface MessagePart extends Viewer {
  readonly source: DataSource;
  readonly file?: StoredFile;
  readonly isText: boolean;
  /** Set if the text was selected and the message also has data or files. */
  readonly dataFollows?: boolean;
}

/**
 * Returns the message's data or only file, or else its text. Without `requestedPart`, a text that was truncated in the
 * message's view takes precedence.
 */
export async function findMessagePart(mailbox: Mailbox, context: CallContext, query: PartQuery): Promise<MessagePart> {
  const { id, requestedPart, chat } = query;
  const { viewer, message, view } = await readAsCaller(mailbox, context, async (reader) => {
    const [{ viewer, formatter }, message] = await Promise.all([
      resolveViewContext(reader, mailbox, context, chat),
      requireMessage(reader, context, id),
    ]);
    return { viewer, message, view: await buildMessageView(formatter, message) };
  });
  const { files = [] } = message;
  const data = createDataSource(mailbox, message);
  const createFilePart = (file: StoredFile): MessagePart => ({
    ...viewer,
    source: createFileSource(mailbox, file),
    file,
    isText: false,
  });
  if (query.file !== undefined) return createFilePart(requireFileByName(files, query.file));
  const wasTruncated = paginateViews([view], 1).messages[0].text_chars !== undefined;
  if (requestedPart === "text" || (!requestedPart && wasTruncated) || (!data && files.length === 0)) {
    const source = createPayloadSource({ kind: "text", text: await loadText(mailbox, message) });
    return { ...viewer, source, isText: true, dataFollows: data !== undefined || files.length > 0 };
  }
  const readableFiles = files.filter(isReadableFile);
  if (data && !(requestedPart === "lines" && readableFiles.length > 0)) {
    return { ...viewer, source: data, isText: false };
  }
  const candidates = requestedPart && readableFiles.length > 0 ? readableFiles : files;
  if (candidates.length === 1) return createFilePart(candidates[0]);
  throw createUnknownFileError("That message has several files", candidates);
}

export function createFileSource(mailbox: Mailbox, file: StoredFile): DataSource {
  const kind = file.kind === "json" || file.kind === "table" ? file.kind : "text";
  return { kind, file: file.name, size: file.bytes, load: async () => (await loadFile(mailbox, file)).bytes };
}

export function createDataSource({ store }: Mailbox, { data }: Content): DataSource | undefined {
  if (!data || "text" in data) return data && createPayloadSource(data);
  return { kind: data.kind, size: measureBlobBytes({ data }), load: () => readBlobBytes(store, data.blob) };
}
