/** Previews of a message's data and files. */
import type { FileView, MessageView } from "../../mail/views/message_view.ts";
import { formatByteSize, quoteString } from "../../util/format.ts";

export interface AttachmentPreview {
  /** Absent for the message's own data. */
  readonly file?: FileView;
  /** Whether `body` is only an outline. */
  readonly isOutline: boolean;
  /** Untrusted text from the sender. */
  readonly body: string;
}

export function listAttachmentPreviews(message: MessageView, packed: boolean): Promise<AttachmentPreview[]> {
  const { data, data_outline, files = [] } = message;
  const messageData = { data, outline: data_outline };
  const hasMessageData = (data ?? data_outline) !== undefined && !files.some(({ is_data }) => is_data);
  return Promise.all([
    ...hasMessageData ? [buildAttachmentPreview(messageData, undefined, packed)] : [],
    ...files.map((file) => buildAttachmentPreview(file.is_data ? messageData : file, file, packed)),
  ]);
}

/** Builds the preview of one attachment. The JSON packer is loaded on first use. */
async function buildAttachmentPreview(
  { data, outline }: Pick<FileView, "data" | "outline">,
  file: FileView | undefined,
  packed: boolean,
): Promise<AttachmentPreview> {
  const content = typeof data !== "object"
    ? data
    : packed
    ? (await import("../../data/pack/pack.ts")).packJson(data.$json)
    : data.$json;
  const body = content ?? outline ?? `${formatByteSize(file?.bytes ?? 0)}, ${file?.kind}`;
  return { file, isOutline: content === undefined, body: file?.note ? `${body}\n${file.note}` : body };
}

/** Formats the `note` of each file, which tells the sender that the file was parsed as an unexpected kind. */
export function formatFileNotes(files: readonly FileView[] = []): string {
  return files.map(({ name, kind, note }) => note ? ` ${quoteString(name)} is read as ${kind}. ${note}` : "").join("");
}
