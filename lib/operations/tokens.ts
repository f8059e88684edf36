import * as z from "zod";
import { EMPTY_INPUT_SCHEMA, optionalBooleanField } from "./fields.ts";
import { defineOperation } from "./operation.ts";

const TOKEN_NAME_SCHEMA = z.object({ name: z.string() });
const TOKEN_PERMISSIONS_SCHEMA = TOKEN_NAME_SCHEMA.extend({
  groups: z.array(z.string()).optional(),
  storage: z.int().min(0).optional(),
});

/** Loads the token commands lazily, to reduce a chat's startup time. */
function loadTokenCommands(): Promise<typeof import("../mail/commands/manage_tokens.ts")> {
  return import("../mail/commands/manage_tokens.ts");
}

/** Operations with which the owner manages the tokens of a hosted mailbox. */
export const tokenOperations = {
  createToken: defineOperation(
    {
      name: "token_create",
      access: "owner",
      idempotency: "none",
      recoveryHint: 'If "token list" shows a new token, nobody has its secret: revoke it and create it again.',
    },
    () => TOKEN_PERMISSIONS_SCHEMA.extend({ withMail: optionalBooleanField, person: optionalBooleanField }),
    async (mailbox, _call, { name, ...options }) => (await loadTokenCommands()).createToken(mailbox, name, options),
  ),

  setToken: defineOperation(
    { name: "token_set", access: "owner", idempotency: "idempotent" },
    () => TOKEN_PERMISSIONS_SCHEMA,
    async (mailbox, _call, { name, ...permissions }) =>
      (await loadTokenCommands()).setTokenPermissions(mailbox, name, permissions),
  ),

  listTokens: defineOperation(
    { name: "token_list", access: "owner", idempotency: "idempotent" },
    () => EMPTY_INPUT_SCHEMA,
    async (mailbox) => ({ tokens: await (await loadTokenCommands()).listTokens(mailbox) }),
  ),

  revokeToken: defineOperation(
    {
      name: "token_revoke",
      access: "owner",
      idempotency: "none",
      recoveryHint: '"token list" shows whether the token is gone.',
    },
    () => TOKEN_NAME_SCHEMA,
    async (mailbox, _call, { name }) => (await loadTokenCommands()).revokeToken(mailbox, name),
  ),

  purgeToken: defineOperation(
    { name: "token_purge", access: "owner", idempotency: "none", recoveryHint: "Run it again to see what is left." },
    () => TOKEN_NAME_SCHEMA.extend({ confirmed: z.boolean() }),
    async (mailbox, _call, args) => {
      return (await import("../mail/backup/purge.ts")).purgeNamespace(mailbox, args.name, args.confirmed);
    },
  ),
} as const;
