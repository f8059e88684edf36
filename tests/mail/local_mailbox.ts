// A mailbox in this process, with a clock that the test moves, for tests of the mail rules themselves.
import { registerChat } from "../../lib/mail/commands/chats/register_chat.ts";
import { claimJob } from "../../lib/mail/commands/inbox/claim_job.ts";
import { readInbox } from "../../lib/mail/commands/inbox/read_inbox.ts";
import { sendMessage } from "../../lib/mail/commands/send/send_message.ts";
import { openMailbox } from "../../lib/mail/open_mailbox.ts";
import { createTestContext } from "../support/call_context.ts";

/** Use with `await using`. `chat(name, options)` registers a chat, `connection` has no name, and `human` is the user. */
export async function openLocalMailbox(location = ":memory:") {
  const clock = { ms: Date.UTC(2026, 0, 1) };
  const mailbox = await openMailbox(location, { now: () => clock.ms });
  const createActor = (context) => ({
    context,
    send: (draft) => sendMessage(mailbox, context, { text: "text", ...draft }),
    claim: (claim = {}, call = {}) => claimJob(mailbox, { context, id: crypto.randomUUID(), ...call }, claim),
    inbox: (query = {}) => readInbox(mailbox, { context, id: crypto.randomUUID() }, query),
  });
  const connection = (fields) => createActor(createTestContext(fields));

  async function chat(name, { groups, description, ...fields } = {}) {
    const named = connection(fields);
    return { ...named, registered: await registerChat(mailbox, named.context, { name, groups, description }) };
  }

  return {
    mailbox,
    clock,
    chat,
    connection,
    human: createActor(createTestContext({ sessionId: "person", user: "script" })),
    async [Symbol.asyncDispose]() {
      await mailbox.indexing;
      mailbox.store.close();
    },
  };
}
