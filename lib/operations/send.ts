import * as z from "zod";
import { validatePayload } from "../data/payload_parser.ts";
import { decodeFile } from "../data/source.ts";
import { Upload } from "../data/upload.ts";
import { awaitReply, type AwaitReplyResult } from "../mail/commands/inbox/await_reply.ts";
import { sendMessage } from "../mail/commands/send/send_message.ts";
import type { SendResult } from "../mail/commands/send/send_result.ts";
import { parseStatus } from "../mail/model/request_state.ts";
import { toAppError } from "../util/app_error.ts";
import { optionalBooleanField, optionalIdField, optionalSecondsField, optionalStringField } from "./fields.ts";
import { isAddressedToLocalUser, notifyOfOrphanedRequest, notifyOwner } from "./notifications.ts";
import { defineOperation } from "./operation.ts";

export type SendOperationResult = SendResult & Partial<AwaitReplyResult> & {
  readonly wait_failed?: string;
  /** For mail to a user: whether a notification was shown. */
  readonly notified?: boolean;
  /** Whether the sender's process must notify its user and then start the wait. */
  readonly notify_here?: boolean;
};

/** Validates a payload from the network by the same rules as a local one. */
const payloadField = z.object({ kind: z.enum(["json", "text"]), text: z.string().or(z.instanceof(Upload)) })
  .transform(({ kind, text }) =>
    typeof text === "string"
      ? validatePayload({ kind, text })
      : text.toPayload((text) => validatePayload({ kind, text }))
  );

export const SEND_INPUT_SCHEMA = z.object({
  text: optionalStringField,
  to: z.array(z.string()).optional(),
  reply_to: optionalIdField,
  request: optionalBooleanField,
  needs: z.array(z.int().min(0)).optional(),
  status: optionalStringField,
  wait: optionalSecondsField,
  key: optionalStringField,
  chat: optionalStringField,
});

/** Reports a failed wait as a result field, not as an error, because the message is already stored. */
export function createWaitFailureResult(error: unknown): { wait_failed: string } {
  return { wait_failed: toAppError(error).code };
}

/** Operations that send a message and wait for its reply. */
export const sendOperations = {
  send: defineOperation(
    { name: "send", access: "any", idempotency: "keyed", longPoll: "foreground" },
    () =>
      SEND_INPUT_SCHEMA.extend({
        data: payloadField.optional(),
        files: z.array(z.object({ name: z.string(), base64: z.string() })).optional(),
        any_project: optionalBooleanField,
        status_label: z.string().max(200).optional(),
        notifies: optionalBooleanField,
        awaited: optionalBooleanField,
        request_version: optionalStringField,
      }),
    async (mailbox, call, args): Promise<SendOperationResult> => {
      const { text = "", to, data, request, needs, key, chat, wait } = args;
      const status = args.status === undefined ? undefined : parseStatus(args.status);
      // Models that set every argument pass `reply_to: 0` for a message that is not a reply.
      const [replyTo, statusLabel] = [args.reply_to || undefined, args.status_label];
      const sent = await sendMessage(mailbox, call.context, {
        text,
        to,
        data,
        files: args.files?.map(decodeFile),
        replyTo,
        request,
        needs,
        status,
        statusLabel,
        requestVersion: args.request_version,
        anyProject: args.any_project,
        awaited: args.awaited || (wait ?? 0) > 0,
        key,
        chat,
      });
      data?.release?.();
      if (sent.answers && status) await notifyOfOrphanedRequest(mailbox, sent.answers.id, status);
      if (args.notifies && isAddressedToLocalUser(call.context, sent)) return { ...sent, notify_here: true };
      const result = { ...sent, notified: await notifyOwner(mailbox, call.context, sent) };
      if (!wait || wait <= 0) return result;
      return { ...result, ...await awaitReply(mailbox, call, sent, wait).catch(createWaitFailureResult) };
    },
  ),

  /** Continues to wait for the reply to the sent message `id`. */
  awaitReply: defineOperation(
    { name: "await_reply", access: "any", idempotency: "replayed", longPoll: "foreground" },
    () => z.object({ id: z.int().min(0), chat: z.string(), wait: optionalSecondsField }),
    (mailbox, call, { id, chat, wait }) => awaitReply(mailbox, call, { id, chat, repeated: true }, wait),
  ),
} as const;
