/** Serves a message's data and files as downloads. An attachment is never served as HTML. */
import type { Context } from "hono";
import { detectImage } from "../data/files/image.ts";
import { decodeFile } from "../data/source.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { parseIntegerParameter } from "./page_context.ts";
import { revealControlCharacters } from "./visible_text.ts";

const BINARY_MIME_TYPE = "application/octet-stream";

/**
 * Responds with a message's data, a file or a query result as a download. With `isInline`, an image is served inline.
 */
export async function handleDownload(c: Context, mailboxClient: MailboxClient, isInline: boolean): Promise<Response> {
  const id = parseIntegerParameter(c.req.query(), "id") ?? 0;
  const { query, file } = c.req.query();
  const download = await mailboxClient.call(operations.readDownload, { id, file, query });
  if ("page" in download) {
    const { kind, text } = download.page;
    const disposition = `attachment; filename="message-${id}${query ? "-result" : ""}.${
      kind === "json" ? kind : "txt"
    }"`;
    return c.body(text, 200, { "Content-Type": BINARY_MIME_TYPE, "Content-Disposition": disposition });
  }
  const { name, bytes } = decodeFile(download.exact);
  // The MIME type is detected from `bytes`, and is one of four image types that cannot contain a script.
  const type = isInline ? detectImage(bytes)?.mimeType : undefined;
  const encodedName = encodeURIComponent(revealControlCharacters(name)).replace(
    /['()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16)}`,
  );
  return c.body(bytes as Uint8Array<ArrayBuffer>, 200, {
    "Content-Type": type ?? BINARY_MIME_TYPE,
    "Content-Disposition": `${type ? "inline" : "attachment"}; filename*=UTF-8''${encodedName}`,
  });
}
