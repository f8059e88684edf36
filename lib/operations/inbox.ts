import * as z from "zod";
import { awaitRequests } from "../mail/commands/inbox/await_requests.ts";
import { readInboxByKind } from "../mail/commands/inbox/read_inbox_by_kind.ts";
import { claimJob } from "../mail/commands/inbox/claim_job.ts";
import { readInbox } from "../mail/commands/inbox/read_inbox.ts";
import { AppError } from "../util/app_error.ts";
import { optionalBooleanField, optionalIdField, optionalSecondsField, optionalStringField } from "./fields.ts";
import { defineOperation } from "./operation.ts";

export const INBOX_INPUT_SCHEMA = z.object({
  view: z.enum(["unread", "all", "open", "sent"]).optional(),
  peek: optionalBooleanField,
  wait: optionalSecondsField,
  claim: optionalBooleanField,
  for: z.union([z.array(z.int().min(0)), z.literal("all")]).optional(),
  after: optionalIdField,
  limit: z.int().optional(),
  chat: optionalStringField,
});

/** Operations that read a chat's own mail and can mark it read. */
export const inboxOperations = {
  inbox: defineOperation(
    { name: "inbox", access: "any", idempotency: "replayed", longPoll: "foreground" },
    () => INBOX_INPUT_SCHEMA.extend({ interim: optionalBooleanField, repeated: optionalBooleanField }),
    (mailbox, call, { for: awaited, ...args }) => {
      if ([args.claim, awaited, args.peek].filter(Boolean).length > 1) {
        throw new AppError("bad_arguments", "Give only one of claim, for and peek.");
      }
      if (awaited) return awaitRequests(mailbox, call, { ...args, for: awaited });
      return args.claim ? claimJob(mailbox, call, args) : readInbox(mailbox, call, args);
    },
  ),

  readInboxByKind: defineOperation(
    { name: "take_kind", access: "any", idempotency: "replayed" },
    () => z.object({ kind: z.enum(["replies", "others"]) }),
    (mailbox, call, { kind }) => readInboxByKind(mailbox, call, kind),
  ),
} as const;
