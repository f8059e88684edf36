import * as z from "zod";
import { assignName } from "../mail/commands/chats/assign_name.ts";
import { forgetChatByAddress } from "../mail/commands/chats/forget_chat.ts";
import { listChats } from "../mail/commands/chats/list_chats.ts";
import { listConversations } from "../mail/commands/chats/list_conversations.ts";
import { registerChat } from "../mail/commands/chats/register_chat.ts";
import { unregisterChat } from "../mail/commands/chats/unregister_chat.ts";
import { branchField, clientIdField, optionalBooleanField, optionalStringField } from "./fields.ts";
import { defineOperation } from "./operation.ts";

export const REGISTER_INPUT_SCHEMA = z.object({
  name: z.string(),
  project: optionalStringField,
  description: optionalStringField,
  groups: z.array(z.string()).optional(),
  editing: z.array(z.string()).optional(),
  takeover: optionalBooleanField,
  leave: optionalBooleanField,
  note: optionalStringField,
  chat: optionalStringField,
});

/** Operations that register, list and remove chats. */
export const chatOperations = {
  register: defineOperation(
    { name: "register", access: "any", idempotency: "idempotent" },
    () => REGISTER_INPUT_SCHEMA.extend({ sole: optionalBooleanField, branch: branchField.optional() }),
    (mailbox, { context, id, repeatable }, args) =>
      args.leave
        ? unregisterChat(mailbox, context, args)
        : registerChat(mailbox, context, args, repeatable ? id : undefined),
  ),

  assignName: defineOperation(
    { name: "assign_name", access: "any", idempotency: "idempotent" },
    () =>
      z.object({ client: clientIdField.optional(), branch: branchField.optional(), retryId: clientIdField.optional() }),
    (mailbox, { context, id, repeatable }, args) =>
      assignName(mailbox, context, { ...args, retryId: args.retryId ?? (repeatable ? id : undefined) }),
  ),

  listChats: defineOperation(
    { name: "chats", access: "any", idempotency: "idempotent" },
    () =>
      z.object({ include_inactive: optionalBooleanField, everywhere: optionalBooleanField, chat: optionalStringField }),
    (mailbox, { context }, args) => listChats(mailbox, context, args),
  ),

  listConversations: defineOperation(
    { name: "conversations", access: "user", idempotency: "idempotent" },
    () => z.object({ address: z.string() }),
    (mailbox, { context }, { address }) => listConversations(mailbox, context, address),
  ),

  forgetChat: defineOperation(
    { name: "forget", access: "owner", idempotency: "idempotent" },
    () => z.object({ name: z.string(), confirmed: z.boolean() }),
    (mailbox, { context }, { name, confirmed }) => forgetChatByAddress(mailbox, context, name, confirmed),
  ),
} as const;
