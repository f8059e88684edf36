import { type Call, type CallClient, type CallContext, withClient } from "../mail/model/call_context.ts";
import { closeSession } from "../mail/services/identity/sessions.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import type { MemoryLease } from "../mail/storage/memory_limiter.ts";
import type { Operation } from "./operation.ts";

export type CallOptions = Partial<Pick<Call, "id" | "signal">> & Pick<CallClient, "subagentId">;

/** One connection's client for a mailbox, which is in this process or on a server. */
export interface MailboxClient {
  /** The call context. It is replaced when the connection receives more information about its client. */
  context: CallContext;
  /** Aborts when a mailbox in this process shuts down its long polls. */
  readonly closing?: AbortSignal;
  call<Args, Result>(operation: Operation<Args, Result>, args: NoInfer<Args>, options?: CallOptions): Promise<Result>;
  /** Creates a memory lease for data that a tool loads itself. Only a local client has this method. */
  createLease?(): MemoryLease;
  /** Announces a send that takes time to prepare, so that an agent can start sooner. Only a local client has this. */
  prepareRecipients?(recipientNames: readonly string[]): void;
  /** Returns a client for the same mailbox with a different `context`. */
  withCaller(context: CallContext): MailboxClient;
  /** Releases the session's names and awaits the background work of its calls. */
  close(): Promise<void>;
}

export function createLocalMailboxClient(mailbox: Mailbox, context: CallContext): MailboxClient {
  const mailboxClient: MailboxClient = {
    context,
    closing: mailbox.closing.signal,
    call: (operation, args, { id = "", signal, subagentId } = {}) =>
      operation.run(mailbox, { context: withClient(mailboxClient.context, { subagentId }), id, signal }, args),
    createLease: () => mailbox.limiter.createLease(context.principal),
    prepareRecipients: (recipientNames) => mailbox.prestartSupervisor?.(recipientNames),
    withCaller: (other) => createLocalMailboxClient(mailbox, other),
    async close(): Promise<void> {
      await closeSession(mailbox, context.session.id);
      await mailbox.indexing;
    },
  };
  return mailboxClient;
}
