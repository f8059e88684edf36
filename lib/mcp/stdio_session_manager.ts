import type { ClientTraits, ClientWaker, HookInput } from "../clients/client_adapter.ts";
import type { Environment } from "../util/environment.ts";
import { withClient } from "../mail/model/call_context.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { handleHookInServer } from "./hook_tool.ts";
import { StdioSession } from "./stdio_session.ts";

/**
 * The sessions of one stdio server, usually only `defaultSession`. If a client shares the server among conversations
 * and identifies the conversation of each call, each conversation gets a separate session.
 */
export class StdioSessionManager {
  readonly defaultSession: StdioSession;
  readonly #onMail: () => Promise<void>;
  readonly #conversationSessions = new Map<string, StdioSession>();
  #waker: ClientWaker | undefined;

  constructor(mailboxClient: MailboxClient, onMail: () => Promise<void>) {
    this.defaultSession = new StdioSession(mailboxClient, onMail);
    this.#onMail = onMail;
  }

  /** Applies `traits` to the default session, starts that session, and connects to the client's plugin, if any. */
  async start(traits: ClientTraits, wakeBudget: number | undefined, env: Environment): Promise<void> {
    const { conversation, clientProcess, isSharedServer, waker, plugin } = traits;
    const { mailboxClient } = this.defaultSession;
    mailboxClient.context = withClient(mailboxClient.context, {
      conversation: mailboxClient.context.client.conversation ?? conversation,
      processId: clientProcess,
      isShared: isSharedServer,
      wakeBudget,
    });
    this.defaultSession.start(waker);
    if (!plugin) return;
    const { connectPluginSocket } = await import("./plugin_socket.ts");
    // A hook event creates its conversation's session, so that a resumed chat can be woken before its first tool call.
    const handleHook = (input: HookInput) =>
      handleHookInServer(this.getOrCreateSession(input.session_id).mailboxClient, plugin.hooks, input, env);
    this.#waker = connectPluginSocket(plugin.socket, handleHook);
  }

  getOrCreateSession(conversation: unknown): StdioSession {
    if (typeof conversation !== "string" || !conversation) return this.defaultSession;
    const existingSession = this.#conversationSessions.get(conversation);
    if (existingSession) return existingSession;
    const { mailboxClient } = this.defaultSession;
    const callSession = { ...mailboxClient.context.session, id: crypto.randomUUID() };
    const context = withClient({ ...mailboxClient.context, session: callSession }, { conversation, isShared: false });
    const session = new StdioSession(mailboxClient.withCaller(context), this.#onMail);
    this.#conversationSessions.set(conversation, session);
    session.start(this.#waker);
    return session;
  }

  stopWatching(): void {
    for (const session of this.#listSessions()) session.stopWatching();
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#listSessions().map(({ mailboxClient }) => mailboxClient.close()));
  }

  #listSessions(): StdioSession[] {
    return [this.defaultSession, ...this.#conversationSessions.values()];
  }
}
