import type { HookResult } from "../mail/commands/hooks/handle_tool_hook.ts";
import { createCallContext, OWNER } from "../mail/model/call_context.ts";
import type { HookEvent } from "../mail/model/hook_event.ts";
import { hookOperation } from "../operations/hook.ts";
import type { CommandInvocation } from "./command.ts";
import { resolveMailboxLocation } from "./mailbox_location.ts";
import { openMailboxWithProgress } from "./open_mailbox.ts";

/** A hook acquires no chat name, so it needs no `MailboxClient` to open and close a session. */
const HOOK_CALL_FIELDS = { id: "", context: createCallContext(OWNER, { id: "hook" }) } as const;

export async function sendHookReport(
  invocation: CommandInvocation,
  report: HookEvent,
): Promise<HookResult | undefined> {
  const location = resolveMailboxLocation(invocation);
  if ("db" in location) {
    return await hookOperation.run(await openMailboxWithProgress(location.db), HOOK_CALL_FIELDS, report);
  }
  const { ServerConnection } = await import("../operations/remote/server_connection.ts");
  return await new ServerConnection(location.remote, location.token).post({
    op: hookOperation.name,
    args: report,
    ...HOOK_CALL_FIELDS,
  });
}
