import { handleHook } from "../mail/commands/hooks/handle_hook.ts";
import type { HookEvent } from "../mail/model/hook_event.ts";
import type { Operation } from "./operation.ts";

/** Defined separately from its schema and the other operations, because importing those would double hook latency. */
export const hookOperation: Omit<Operation<HookEvent, Awaited<ReturnType<typeof handleHook>>>, "getInputSchema"> = {
  name: "hook",
  access: "any",
  idempotency: "idempotent",
  run: (mailbox, { context }, report) => handleHook(mailbox, context, report),
};
