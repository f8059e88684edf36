import type { ClientWaker } from "../clients/client_adapter.ts";
import { formatWakePrompt } from "../clients/hooks/wake_prompts.ts";
import { toAppError } from "../util/app_error.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";

/** Wakes a connection's chat, except for mail that a pending long poll is about to return. */
export class ChatWaker {
  readonly #mailboxClient: MailboxClient;
  readonly #waker: ClientWaker;
  readonly #pendingLongPolls = new Set<Promise<void>>();

  constructor(mailboxClient: MailboxClient, waker: ClientWaker) {
    this.#mailboxClient = mailboxClient;
    this.#waker = waker;
  }

  /** Suspends wakes until the returned function is called. */
  suspendWakes(): () => void {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#pendingLongPolls.add(promise);
    return () => {
      this.#pendingLongPolls.delete(promise);
      resolve();
    };
  }

  async wakeIfDue(): Promise<void> {
    await Promise.all(this.#pendingLongPolls);
    const inboxSummary = await this.#mailboxClient.call(operations.claimWake, { mayDrop: this.#waker.mayDrop });
    if (!inboxSummary) return;
    try {
      await this.#waker.wake(formatWakePrompt(inboxSummary), this.#mailboxClient.context.client.conversation);
    } catch (error) {
      console.error("mcpmessage: could not wake the chat: %s", toAppError(error).message);
      await this.#mailboxClient.call(operations.cancelWake, {});
    }
  }
}
