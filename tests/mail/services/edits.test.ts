import assert from "node:assert/strict";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { registerChat } from "../../../lib/mail/commands/chats/register_chat.ts";
import { handleHook } from "../../../lib/mail/commands/hooks/handle_hook.ts";
import { sendMessage } from "../../../lib/mail/commands/send/send_message.ts";
import { claimWake } from "../../../lib/mail/commands/wake/claim_wake.ts";
import { openMailbox } from "../../../lib/mail/open_mailbox.ts";
import { beginCall } from "../../../lib/mail/services/identity/actor.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { createTestContext } from "../../support/call_context.ts";
import { MINUTE_MS } from "../../support/clock.ts";

/** Ana and Bob, on a clock that the test moves. */
async function createChatPair() {
  let time = Date.now();
  const mailbox = { ...await openMailbox(":memory:"), now: () => time };
  const [ana, bob] = ["ana", "bob"].map((
    name,
  ) => (createTestContext({ sessionId: name, conversation: name, canWake: true, wakeBudget: 9 })));
  for (const context of [ana, bob]) await registerChat(mailbox, context, { name: context.session.id });
  const hook = ({ client: { conversation } }, event, more) =>
    handleHook(mailbox, createTestContext(), { conversation, event, ...more });
  return {
    mailbox,
    ana,
    bob,
    hook,
    edit: async (context, path) =>
      (await hook(context, "edit", { files: [{ root: "", fingerprints: [], path }] })).clash,
    /** Only these chats send a heartbeat. */
    async pass(minutes, alive = [ana, bob]) {
      time += minutes * MINUTE_MS;
      for (const context of alive) await mailbox.store.transact((tx) => beginCall(tx, mailbox, context));
    },
    [Symbol.dispose]: () => mailbox.store.close(),
  };
}

Deno.test("an edit expires after 30 minutes, and a declaration when its chat stops", async () => {
  using chats = await createChatPair();
  const { mailbox, ana, bob, edit, pass } = chats;
  await registerChat(mailbox, ana, { name: "ana", editing: ["/declared"] });
  await Promise.all([edit(ana, "/a"), edit(ana, "/b")]);
  await pass(29);
  assert.deepEqual([await edit(bob, "/a"), await edit(bob, "/declared")], ["same directory", "same directory"]);
  await pass(2);
  assert.deepEqual([await edit(bob, "/b"), await edit(bob, "/declared")], [undefined, undefined]);
  await pass(31);
  assert.equal(await edit(bob, "/declared"), "same directory");
});

Deno.test("one of two concurrent edits of a file is blocked", async () => {
  using chats = await createChatPair();
  const clashes = await Promise.all([chats.edit(chats.ana, "/a"), chats.edit(chats.bob, "/a")]);
  assert.deepEqual(clashes.filter(Boolean), ["same directory"]);
});

Deno.test("prune deletes only the edits of an inactive chat", async () => {
  using chats = await createChatPair();
  const { mailbox, ana, bob } = chats;
  await Promise.all([chats.edit(ana, "/a"), chats.edit(bob, "/b")]);
  await chats.pass(31, [bob]);
  await pruneMailbox(mailbox, { before: 0, confirmed: true });
  const left = await mailbox.store.read((reader) => reader.list(keys.edits));
  assert.deepEqual(left.map(({ value }) => value.chat), ["bob"]);
});

Deno.test("tool calls keep a long turn active, so that no wake is queued behind it", async () => {
  using chats = await createChatPair();
  const { mailbox, ana, bob, hook, pass } = chats;
  const wake = () => claimWake(mailbox, { context: ana, id: "1" }, false);
  await hook(ana, "prompt", { queuesWakes: true });
  await pass(4);
  await hook(ana, "tool", { queuesWakes: true });
  await pass(4);
  await sendMessage(mailbox, bob, { to: ["ana"], text: "hello" });
  assert.equal(await wake(), undefined);
  await pass(2);
  assert.equal((await wake()).unread, 1);
});

Deno.test("a directory keeps its identity when its repository gets an origin, and differs from another machine's", async () => {
  using chats = await createChatPair();
  const edit = async (context, fingerprints) =>
    (await chats.hook(context, "edit", { files: [{ root: "/shop", fingerprints, path: "a.ts" }] })).clash;
  await edit(chats.ana, ["disk 1", "path /shop"]);
  assert.equal(await edit(chats.bob, ["origin shop", "disk 1"]), "same directory");
  await edit(chats.bob, ["origin shop", "disk 1"]);
  assert.equal(await edit(chats.ana, ["origin shop", "disk 2"]), "other worktree");
});
