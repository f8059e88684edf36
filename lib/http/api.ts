import * as z from "zod";
import { requireAccess } from "../mail/model/access.ts";
import { type AuthenticatedPrincipal, namespaceId } from "../mail/model/call_context.ts";
import { REMOTE_SESSION_PREFIX } from "../mail/services/liveness/session_liveness.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { chatIdField, clientIdField, pathField, repositoryField, runOriginField } from "../operations/fields.ts";
import type { Operation } from "../operations/operation.ts";
import { operations } from "../operations/operations.ts";
import { AppError } from "../util/app_error.ts";
import { checkArguments } from "../tools/arguments.ts";

const optionalFlagSchema = z.boolean().optional();

const CALL_ENVELOPE_SCHEMA = z.object({
  op: z.string(),
  args: z.unknown(),
  id: clientIdField,
  context: z.object({
    principal: z.union([
      z.object({ kind: z.literal("owner") }),
      z.object({ kind: z.literal("agent_run"), agent: chatIdField, thread: z.int().min(0), origin: runOriginField }),
    ]),
    session: z.object({
      id: z.string().regex(/^[\w-]{1,100}$/),
      kind: z.enum(["process", "command"]),
      user: z.enum(["interactive", "script"]).optional(),
    }),
    workspace: z.object({
      cwd: pathField.optional(),
      repository: repositoryField.optional(),
      project: z.string().optional(),
    }),
    client: z.object({
      processId: clientIdField.optional(),
      conversation: clientIdField.optional(),
      isShared: optionalFlagSchema,
      subagentId: clientIdField.optional(),
      wakeBudget: z.int().min(0).optional(),
      canWake: optionalFlagSchema,
    }),
  }, "is missing: upgrade this client to the server's version"),
});

/** Runs one operation for `--remote`. `authenticated` is the principal of the request's token. */
export async function runApiCall(
  mailbox: Mailbox,
  authenticated: AuthenticatedPrincipal,
  body: unknown,
  signal: AbortSignal,
): Promise<unknown> {
  const { op, args, id, context: reportedContext } = checkArguments(CALL_ENVELOPE_SCHEMA, body);
  const operation = findOperation(op);
  if (!operation) {
    throw new AppError("unknown_operation", "The server does not support the operation in `op`. Upgrade the server.");
  }
  // Only the owner may restrict its access to that of an agent run.
  if (reportedContext.principal.kind === "agent_run") requireAccess(authenticated, "owner");
  const context = {
    ...reportedContext,
    principal: reportedContext.principal.kind === "agent_run" ? reportedContext.principal : authenticated,
    session: {
      ...reportedContext.session,
      id: namespaceId(authenticated, REMOTE_SESSION_PREFIX + reportedContext.session.id),
    },
  };
  return await operation.run(
    mailbox,
    { context, id, repeatable: true, signal },
    checkArguments(operation.getInputSchema(), args),
  );
}

function findOperation(name: unknown): Operation | undefined {
  return Object.values(operations).find((operation) => operation.name === name);
}

/** Returns whether `body` calls a background long poll, which stays open while idle and has a small response. */
export function isBackgroundCall(body: unknown): boolean {
  return findOperation(Object(body).op)?.longPoll === "background";
}
