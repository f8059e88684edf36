import assert from "node:assert/strict";
import { registerChat } from "../../../lib/mail/commands/chats/register_chat.ts";
import { unregisterChat } from "../../../lib/mail/commands/chats/unregister_chat.ts";
import { readLog } from "../../../lib/mail/commands/history/read_log.ts";
import { handleHook } from "../../../lib/mail/commands/hooks/handle_hook.ts";
import { awaitReply } from "../../../lib/mail/commands/inbox/await_reply.ts";
import { readInbox } from "../../../lib/mail/commands/inbox/read_inbox.ts";
import { readInboxByKind } from "../../../lib/mail/commands/inbox/read_inbox_by_kind.ts";
import { createToken } from "../../../lib/mail/commands/manage_tokens.ts";
import { sendMessage } from "../../../lib/mail/commands/send/send_message.ts";
import { claimWake } from "../../../lib/mail/commands/wake/claim_wake.ts";
import { watchSession } from "../../../lib/mail/commands/wake/watch_session.ts";
import { openMailbox } from "../../../lib/mail/open_mailbox.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { findTokenPrincipal } from "../../../lib/mail/services/tokens/authentication.ts";
import { hashSha256 } from "../../../lib/util/hash.ts";
import { createTestContext } from "../../support/call_context.ts";

/** Ana can be woken twice. Bob writes to her. */
async function createChatPair() {
  const mailbox = await openMailbox(":memory:");
  const ana = createTestContext({ sessionId: "ana", canWake: true, wakeBudget: 2, conversation: "c1" });
  const bob = createTestContext({ sessionId: "bob" });
  await registerChat(mailbox, ana, { name: "ana" });
  await registerChat(mailbox, bob, { name: "bob" });
  return {
    mailbox,
    ana,
    bob,
    call: { context: ana, id: "1" },
    ask: () => sendMessage(mailbox, bob, { to: ["ana"], text: "?" }),
    [Symbol.dispose]: () => mailbox.store.close(),
  };
}

Deno.test("a wake whose response was lost is replayed only to the same call", async () => {
  using chats = await createChatPair();
  const claimChatWake = (id) => claimWake(chats.mailbox, { context: chats.ana, id, repeatable: true }, false);
  await chats.ask();
  assert.equal((await claimChatWake("a")).unread, 1);
  assert.equal((await claimChatWake("a")).unread, 1);
  assert.equal(await claimChatWake("b"), undefined);
});

Deno.test("unregistering and registering again does not reset the wake budget", async () => {
  using chats = await createChatPair();
  const { mailbox, ana, call } = chats;
  const woken = [];
  for (let round = 0; round < 3; round++) {
    await chats.ask();
    woken.push(await claimWake(mailbox, call, false) !== undefined);
    await readInbox(mailbox, call, {});
    await unregisterChat(mailbox, ana, { name: "ana" });
    await registerChat(mailbox, ana, { name: "ana" });
  }
  assert.deepEqual(woken, [true, true, false]);
});

Deno.test("a timeout result promises a wake only if the reply would cause one", async () => {
  using chats = await createChatPair();
  const { mailbox, ana, call } = chats;
  const isWakePromised = async (draft) =>
    (await awaitReply(mailbox, call, await sendMessage(mailbox, ana, draft), 0.001)).wakes;
  assert.equal(await isWakePromised({ to: ["bob"], text: "first" }), true);
  assert.ok(!await isWakePromised({ replyTo: 1, text: "a follow-up" }));
  assert.equal(await isWakePromised({ replyTo: 1, text: "a request", request: true }), true);
});

Deno.test("a reply that closes a request wakes and ends a wait, regardless of its status", async () => {
  using chats = await createChatPair();
  const { mailbox, ana, bob, call } = chats;
  const sent = await sendMessage(mailbox, ana, { to: ["bob"], text: "?", request: true });
  const reply = await sendMessage(mailbox, bob, {
    replyTo: sent.id,
    text: "!",
    status: "done",
    statusLabel: "working",
  });
  assert.deepEqual(reply.woken, ["ana"]);
  assert.equal((await awaitReply(mailbox, call, sent, 0.001)).reply.id, reply.id);
});

Deno.test("reading only the replies leaves other mail urgent", async () => {
  using chats = await createChatPair();
  const { mailbox, ana, bob, call } = chats;
  const { id } = await sendMessage(mailbox, ana, { to: ["bob"], text: "?" });
  await sendMessage(mailbox, bob, { replyTo: id, text: "!" });
  await chats.ask();
  assert.equal((await readInboxByKind(mailbox, call, "replies")).messages.length, 1);
  assert.equal((await handleHook(mailbox, createTestContext(), { event: "stop", conversation: "c1" })).unread, 1);
});

Deno.test("a command that uses an ended chat's name does not reactivate its server", async () => {
  using chats = await createChatPair();
  const { mailbox, call } = chats;
  await handleHook(mailbox, createTestContext(), { event: "end", conversation: "c1" });
  await registerChat(mailbox, createTestContext({ sessionId: "command", isCommand: true }), { name: "ana" });
  await closeSession(mailbox, "command");
  await watchSession(mailbox, call, undefined, 0);
  assert.deepEqual((await chats.ask()).inactive, ["ana"]);
});

Deno.test("a chat token's log finds its messages behind those of other principals", async () => {
  using chats = await createChatPair();
  const { mailbox } = chats;
  const principal = await findTokenPrincipal(mailbox, hashSha256((await createToken(mailbox, "eve")).token));
  const eve = createTestContext({ sessionId: "eve", principal });
  await registerChat(mailbox, eve, { name: "eve" });
  await sendMessage(mailbox, eve, { to: ["ana"], text: "mine" });
  await Promise.all(Array.from({ length: 250 }, chats.ask));
  const { messages, last } = await readLog(mailbox, { context: eve, id: "1" }, {});
  assert.deepEqual([messages.map(({ text }) => text), last], [["mine"], 251]);
});
