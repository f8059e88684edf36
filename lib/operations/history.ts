import * as z from "zod";
import { readLog } from "../mail/commands/history/read_log.ts";
import { readThread } from "../mail/commands/history/read_thread.ts";
import { searchMessages } from "../mail/commands/history/search_messages.ts";
import { optionalIdField, optionalSecondsField, optionalStringField } from "./fields.ts";
import { INBOX_INPUT_SCHEMA } from "./inbox.ts";
import { defineOperation } from "./operation.ts";

export const THREAD_INPUT_SCHEMA = z.object({ id: z.int().min(0), after: optionalIdField, chat: optionalStringField });

/** Read-only operations on stored messages. */
export const historyOperations = {
  search: defineOperation(
    { name: "search", access: "any", idempotency: "idempotent" },
    () => INBOX_INPUT_SCHEMA.pick({ after: true, limit: true, chat: true }).extend({ search: z.string() }),
    (mailbox, { context }, args) => searchMessages(mailbox, context, args),
  ),

  readThread: defineOperation(
    { name: "thread", access: "any", idempotency: "idempotent" },
    () => THREAD_INPUT_SCHEMA,
    (mailbox, { context }, args) => readThread(mailbox, context, args),
  ),

  readLog: defineOperation(
    { name: "log", access: "any", idempotency: "idempotent", longPoll: "foreground" },
    () => z.object({ after: optionalIdField, limit: z.int().optional(), wait: optionalSecondsField }),
    readLog,
  ),
} as const;
