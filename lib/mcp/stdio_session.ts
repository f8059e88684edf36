import type { ClientWaker } from "../clients/client_adapter.ts";
import { withClient } from "../mail/model/call_context.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { ChatWaker } from "./chat_waker.ts";
import { watchMailbox } from "./mailbox_watcher.ts";

/** One session of a stdio server, with its mailbox client, mailbox watcher and waker. */
export class StdioSession {
  readonly mailboxClient: MailboxClient;
  readonly #onMail: () => Promise<void>;
  #waker: ChatWaker | undefined;
  #watch: { readonly stop: AbortController; readonly conversation?: string } | undefined;

  constructor(mailboxClient: MailboxClient, onMail: () => Promise<void>) {
    this.mailboxClient = mailboxClient;
    this.#onMail = onMail;
  }

  /** Starts the mailbox watcher if the session needs wakes, conversation tracking or heartbeats. */
  start(waker: ClientWaker | undefined): void {
    const { client: { wakeBudget, processId }, session: { hasProcessLock } } = this.mailboxClient.context;
    this.#waker = wakeBudget !== undefined && waker ? new ChatWaker(this.mailboxClient, waker) : undefined;
    this.mailboxClient.context = withClient(this.mailboxClient.context, { canWake: this.#waker !== undefined });
    // A session without a process lock must send heartbeats, which the watcher does.
    if (this.#waker || processId !== undefined || !hasProcessLock) this.startWatching();
  }

  /**
   * Starts the watcher, or restarts it if the conversation has changed, because a watcher is bound to one conversation.
   */
  startWatching(): void {
    const { conversation } = this.mailboxClient.context.client;
    if (this.#watch && this.#watch.conversation === conversation) return;
    this.stopWatching();
    this.#watch = { stop: new AbortController(), conversation };
    const callbacks = { onMail: this.#onMail, onWakeDue: async () => await this.#waker?.wakeIfDue() };
    watchMailbox(this.mailboxClient, callbacks, this.#watch.stop.signal);
  }

  stopWatching(): void {
    this.#watch?.stop.abort();
  }

  /** Suspends wakes if `isBlocking` is set, and then returns the callback that resumes them when the tool call ends. */
  beginCall(isBlocking: boolean): (() => void) | undefined {
    if (this.#watch) this.startWatching();
    return isBlocking ? this.#waker?.suspendWakes() : undefined;
  }
}
