import * as z from "zod";
import type { DataPage } from "../data/pagination.ts";
import { type EncodedFile, encodeFile } from "../data/source.ts";
import { findMessagePart } from "../mail/commands/history/find_message_part.ts";
import { findToken } from "../mail/model/call_context.ts";
import { isReadableFile } from "../mail/model/file_kind.ts";
import type { Viewer } from "../mail/views/view_context.ts";
import { AppError } from "../util/app_error.ts";
import { optionalBooleanField, optionalStringField } from "./fields.ts";
import { defineOperation } from "./operation.ts";
import { readEntireSource, readResultPage } from "./result_pages.ts";

export interface PageReadResult extends Viewer {
  readonly id: number;
  /** The name of the file that the page is from. */
  readonly file?: string;
  readonly page: DataPage;
  /** The cursor of the message's data. Set on the last page of its text. */
  readonly data_cursor?: string;
}

export interface FileReadResult extends Viewer {
  readonly id: number;
  readonly exact: EncodedFile;
}

export const READ_INPUT_SCHEMA = z.object({
  id: z.int().min(0),
  file: optionalStringField,
  grep: optionalStringField,
  lines: optionalStringField,
  query: optionalStringField,
  cursor: optionalStringField,
  chat: optionalStringField,
});

/** The operation that reads a message's text, data or files. */
export const readOperations = {
  /**
   * `cursor` is a prefix (`t` for text, `d` for data and files) followed by the data reader's cursor. A file is
   * returned as bytes if `exact` is set, or if it is an image or binary and neither `grep` nor `lines` is set.
   */
  read: defineOperation(
    { name: "read", access: "any", idempotency: "idempotent" },
    () => READ_INPUT_SCHEMA.extend({ packed: z.boolean(), whole: optionalBooleanField, exact: optionalBooleanField }),
    async (mailbox, { context, signal }, args): Promise<PageReadResult | FileReadResult> => {
      const { id, cursor, query, grep, lines, packed } = args;
      if (cursor !== undefined && !/^[td]/.test(cursor)) {
        throw new AppError(
          "bad_cursor",
          'The argument "cursor" is not a cursor. Pass the value from the previous page, or omit it.',
        );
      }
      const requestedPart = cursor?.startsWith("t")
        ? "text"
        : grep || lines
        ? "lines"
        : cursor || query
        ? "data"
        : undefined;
      const { source, file, isText, dataFollows, ...viewer } = await findMessagePart(mailbox, context, {
        ...args,
        requestedPart,
      });
      using lease = mailbox.limiter.createLease(context.principal);
      await lease.acquireBytes(source.size, signal);
      if (file && (args.exact || (!isReadableFile(file) && requestedPart !== "lines"))) {
        if (query) throw new AppError("not_text", "That file is an image or binary, so it cannot be queried.");
        return { ...viewer, id, exact: encodeFile({ name: file.name, bytes: await source.load() }) };
      }
      const [selection, queryContext] = [{ query, grep, lines }, { token: findToken(context)?.hash, signal }];
      const page = args.whole
        ? await readEntireSource(source, selection, queryContext)
        : await readResultPage(source, selection, { cursor: cursor?.slice(1) || undefined, packed }, queryContext);
      if (grep && file && !isReadableFile(file) && page.text === "") {
        // A pattern never matches UTF-16 text, so an empty result could be a false negative.
        throw new AppError(
          "not_text",
          "That file is binary, or text that is not UTF-8, so grep cannot tell what it holds.",
        );
      }
      return {
        ...viewer,
        id,
        file: file?.name,
        page: { ...page, cursor: page.cursor && `${isText ? "t" : "d"}${page.cursor}` },
        data_cursor: dataFollows && !page.cursor ? "d" : undefined,
      };
    },
  ),
} as const;
