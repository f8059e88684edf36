import * as z from "zod";
import { MAX_PAGE_SIZE } from "../limits.ts";
import { chatIdField, optionalIdField, optionalStringField } from "./fields.ts";
import { defineOperation, type OperationDescriptor } from "./operation.ts";

function createDescriptor(name: string): OperationDescriptor {
  return { name, access: "owner", idempotency: "idempotent" };
}

/** Loads the handlers lazily, to reduce a chat's startup time. */
function loadHandlers(): Promise<typeof import("./browse_handlers.ts")> {
  return import("./browse_handlers.ts");
}

function createLimitField(): z.ZodInt {
  return z.int().min(1).max(MAX_PAGE_SIZE);
}

function createMessageSchema() {
  return z.object({ id: z.int().min(0), file: optionalStringField });
}

/** Operations through which the owner reads the entire mailbox, as the dashboard does. None marks mail read. */
export const browseOperations = {
  readMailboxSummary: defineOperation(
    createDescriptor("browse_summary"),
    () => z.object({ openRequestLimit: createLimitField(), countedChatLimit: createLimitField() }),
    async (mailbox, _call, limits) => (await loadHandlers()).readMailboxSummary(mailbox, limits),
  ),

  readCountedChats: defineOperation(
    createDescriptor("browse_chats"),
    () => z.object({ ids: z.array(chatIdField).max(MAX_PAGE_SIZE) }),
    async (mailbox, _call, { ids }) => ({ chats: await (await loadHandlers()).readCountedChats(mailbox, ids) }),
  ),

  readMessageSlice: defineOperation(
    createDescriptor("browse_messages"),
    () =>
      z.object({
        selection: z.discriminatedUnion("of", [
          z.object({ of: z.literal("everyone") }),
          z.object({ of: z.enum(["inbox", "chat", "owed"]), name: chatIdField }),
          z.object({ of: z.literal("replies"), thread: z.int().min(0) }),
        ]),
        limit: createLimitField(),
        before: optionalIdField,
        keep: optionalIdField,
        project: optionalStringField,
      }),
    async (mailbox, _call, { selection, ...range }) => (await loadHandlers()).readSlice(mailbox, selection, range),
  ),

  readThreadSummary: defineOperation(
    createDescriptor("browse_thread"),
    () => z.object({ id: z.int().min(0), target: optionalIdField }),
    async (mailbox, { context }, query) => (await loadHandlers()).readThreadSummary(mailbox, context, query),
  ),

  readChangeViews: defineOperation(
    createDescriptor("browse_changes"),
    () => z.object({ ids: z.array(z.int().min(0)).max(MAX_PAGE_SIZE).readonly() }),
    async (mailbox, _call, { ids }) => (await loadHandlers()).readChangeViews(mailbox, ids),
  ),

  findNextReplyCursor: defineOperation(
    createDescriptor("browse_reply_cursor"),
    () => z.object({ thread: z.int().min(0), limit: createLimitField(), before: z.int().min(0) }),
    async (mailbox, _call, { thread, limit, before }) => ({
      cursor: await (await loadHandlers()).findNextReplyCursor(mailbox, thread, limit, before),
    }),
  ),

  readMessageDetails: defineOperation(
    createDescriptor("browse_message"),
    createMessageSchema,
    async (mailbox, { context }, query) => (await loadHandlers()).readMessageDetails(mailbox, context, query),
  ),

  readMessageData: defineOperation(
    createDescriptor("browse_data"),
    () => createMessageSchema().extend({ query: optionalStringField }),
    async (mailbox, { context }, query) => (await loadHandlers()).readMessageData(mailbox, context, query),
  ),

  readLineView: defineOperation(
    createDescriptor("browse_lines"),
    () =>
      createMessageSchema().extend({
        unit: z.enum(["lines", "matches", "characters"]),
        from: optionalIdField,
        line: optionalIdField,
        grep: optionalStringField,
      }),
    async (mailbox, { context }, { id, file, ...selector }) =>
      (await loadHandlers()).readMessageView(mailbox, context, { id, file }, { view: "lines", ...selector }),
  ),

  readDiffView: defineOperation(
    createDescriptor("browse_diff"),
    () => createMessageSchema().extend({ page: optionalIdField, change: optionalIdField }),
    async (mailbox, { context }, { id, file, ...selector }) =>
      (await loadHandlers()).readMessageView(mailbox, context, { id, file }, { view: "diff", ...selector }),
  ),

  readTableView: defineOperation(
    createDescriptor("browse_table"),
    () => createMessageSchema().extend({ from: z.int().min(0), rowLimit: createLimitField() }),
    async (mailbox, { context }, { id, file, ...selector }) =>
      (await loadHandlers()).readMessageView(mailbox, context, { id, file }, { view: "table", ...selector }),
  ),

  readDownload: defineOperation(
    createDescriptor("browse_download"),
    () => createMessageSchema().extend({ query: optionalStringField }),
    async (mailbox, { context }, query) => (await loadHandlers()).readDownload(mailbox, context, query),
  ),

  searchTrackedMessages: defineOperation(
    createDescriptor("browse_search"),
    () => z.object({ search: z.string(), after: optionalIdField }),
    async (mailbox, { context }, query) => (await loadHandlers()).searchTrackedMessages(mailbox, context, query),
  ),
} as const;
