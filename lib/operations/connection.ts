import * as z from "zod";
import { holdKeepAlive } from "../mail/commands/chats/keep_alive.ts";
import { cancelCall } from "../mail/commands/inbox/cancel_call.ts";
import { beginCall } from "../mail/services/identity/actor.ts";
import { closeSession } from "../mail/services/identity/sessions.ts";
import { clientIdField, EMPTY_INPUT_SCHEMA } from "./fields.ts";
import { defineOperation } from "./operation.ts";

/** Operations on a connection's session and its pending calls. */
export const connectionOperations = {
  attach: defineOperation(
    { name: "attach", access: "any", idempotency: "idempotent" },
    () => EMPTY_INPUT_SCHEMA,
    (mailbox, { context }) =>
      mailbox.store.transact(async (tx) => (await beginCall(tx, mailbox, context))?.names ?? []),
  ),

  holdKeepAlive: defineOperation(
    { name: "keep_contact", access: "any", idempotency: "idempotent", longPoll: "background" },
    () => z.object({ wait: z.number() }),
    (mailbox, call, { wait }) => holdKeepAlive(mailbox, call, wait),
  ),

  cancel: defineOperation(
    { name: "cancel", access: "any", idempotency: "idempotent" },
    () => z.object({ call: clientIdField, unanswered: z.boolean() }),
    (mailbox, { context }, { call, unanswered }) => cancelCall(mailbox, context, call, unanswered),
  ),

  close: defineOperation(
    { name: "close", access: "any", idempotency: "idempotent" },
    () => EMPTY_INPUT_SCHEMA,
    (mailbox, { context }) => closeSession(mailbox, context.session.id),
  ),
} as const;
