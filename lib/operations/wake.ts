import * as z from "zod";
import { EDIT_LIMITS } from "../limits.ts";
import { reacquireSubagentNames, releaseSubagentNames } from "../mail/commands/hooks/subagent_hooks.ts";
import { cancelWake, claimWake } from "../mail/commands/wake/claim_wake.ts";
import { setInboxSubscription, watchSession } from "../mail/commands/wake/watch_session.ts";
import { API_ERRORS } from "../mail/model/chat_activity.ts";
import { HOOK_EVENTS } from "../mail/model/hook_event.ts";
import {
  branchField,
  clientIdField,
  EMPTY_INPUT_SCHEMA,
  optionalBooleanField,
  optionalIdField,
  optionalSecondsField,
  optionalStringField,
  worktreeField,
} from "./fields.ts";
import { hookOperation } from "./hook.ts";
import { defineOperation } from "./operation.ts";

/** The operations for client hooks, inbox subscriptions and wakes. */
export const wakeOperations = {
  hook: defineOperation(
    hookOperation,
    () =>
      z.object({
        event: z.enum(HOOK_EVENTS),
        conversation: clientIdField,
        clientProcess: clientIdField.optional(),
        continues: optionalBooleanField,
        human: optionalBooleanField,
        queuesWakes: optionalBooleanField,
        name: optionalStringField,
        files: z.array(worktreeField.extend({ path: z.string().max(EDIT_LIMITS.pathChars) })).max(EDIT_LIMITS.files)
          .optional(),
        warnsLater: optionalBooleanField,
        error: z.enum(API_ERRORS).optional(),
        branch: branchField.nullish(),
        omitsTurnStart: optionalBooleanField,
        wakeBudget: optionalIdField,
      }),
    hookOperation.run,
  ),

  stopSubagent: defineOperation(
    { name: "stop_subagent", access: "any", idempotency: "idempotent" },
    () => z.object({ subagentId: clientIdField }),
    (mailbox, { context }, { subagentId }) => releaseSubagentNames(mailbox, context, subagentId),
  ),

  resumeSubagent: defineOperation(
    { name: "resume_subagent", access: "any", idempotency: "idempotent" },
    () => z.object({ subagentId: clientIdField }),
    (mailbox, { context }, { subagentId }) => reacquireSubagentNames(mailbox, context, subagentId),
  ),

  watch: defineOperation(
    { name: "watch", access: "any", idempotency: "idempotent", longPoll: "background" },
    () =>
      z.object({
        seen: z.object({ newest: optionalIdField, wakeIn: optionalSecondsField, known: z.boolean() }).optional(),
        wait: z.number(),
      }),
    (mailbox, call, { seen, wait }) => watchSession(mailbox, call, seen, wait),
  ),

  subscribe: defineOperation(
    { name: "subscribe", access: "any", idempotency: "idempotent" },
    () => z.object({ subscribed: z.boolean() }),
    (mailbox, { context }, { subscribed }) => setInboxSubscription(mailbox, context, subscribed),
  ),

  claimWake: defineOperation(
    { name: "claim_wake", access: "any", idempotency: "idempotent" },
    () => z.object({ mayDrop: z.boolean() }),
    (mailbox, call, { mayDrop }) => claimWake(mailbox, call, mayDrop),
  ),

  cancelWake: defineOperation(
    { name: "drop_wake", access: "any", idempotency: "idempotent" },
    () => EMPTY_INPUT_SCHEMA,
    (mailbox, { context }) => cancelWake(mailbox, context),
  ),
} as const;
