import type * as z from "zod";
import type { NotifyingMailbox } from "../mail/commands/wake/user_notifications.ts";
import { type AccessLevel, requireAccess } from "../mail/model/access.ts";
import type { Call } from "../mail/model/call_context.ts";
import { appendErrorHint, type ErrorHints } from "../util/app_error.ts";

/** Remediation hints that are appended to store errors. */
const STORE_ERROR_HINTS: ErrorHints = {
  outcome_unknown: "Check before you repeat a send that has no key.",
  store_failed: 'Try again, or run "mcpmessage doctor".',
};

/** The metadata that transports and clients need about an operation. */
export interface OperationDescriptor {
  readonly name: string;
  readonly access: AccessLevel;
  /**
   * The effect of retrying a call whose response was lost. `idempotent`: none. `replayed`: the retry returns the mail
   * that the first attempt marked read. `keyed`: like `replayed`, and `key` prevents a duplicate message. `none`: the
   * retry fails.
   */
  readonly idempotency: "idempotent" | "replayed" | "keyed" | "none";
  /**
   * Set if the call blocks for its `wait` argument. `background` polls have a much longer timeout than `foreground`.
   */
  readonly longPoll?: "foreground" | "background";
  /** For idempotency `none`: instructions for checking the effect of a call that failed with `outcome_unknown`. */
  readonly recoveryHint?: string;
}

/** One action on a mailbox. Its arguments and result are plain JSON, so it can run in this process or on a server. */
export interface Operation<Args = unknown, Result = unknown> extends OperationDescriptor {
  /** Returns the schema for arguments received over the network. The schema is built lazily, to reduce startup time. */
  getInputSchema(): z.ZodType<Args>;
  /** Throws if the call's principal lacks `access`. */
  run(mailbox: NotifyingMailbox, call: Call, args: Args): Promise<Result>;
}

export function defineOperation<Args, Result>(
  descriptor: OperationDescriptor,
  createSchema: () => z.ZodType<Args>,
  execute: Operation<Args, Result>["run"],
): Operation<Args, Result> {
  let schema: z.ZodType<Args> | undefined;
  return {
    ...descriptor,
    getInputSchema: () => schema ??= createSchema(),
    async run(mailbox, call, args): Promise<Result> {
      requireAccess(call.context.principal, descriptor.access);
      try {
        return await execute(mailbox, call, args);
      } catch (error) {
        throw appendErrorHint(error, STORE_ERROR_HINTS);
      }
    },
  };
}
