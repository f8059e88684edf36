// Which project's group queues a job, and which chats can claim it.
import assert from "node:assert/strict";
import { importMailbox } from "../../../lib/mail/backup/import.ts";
import { namespaceId } from "../../../lib/mail/model/call_context.ts";
import { forgetChatByAddress } from "../../../lib/mail/commands/chats/forget_chat.ts";
import { findTokenPrincipal } from "../../../lib/mail/services/tokens/authentication.ts";
import { createToken } from "../../../lib/mail/commands/manage_tokens.ts";
import { hashSha256 } from "../../../lib/util/hash.ts";
import { getMessageIds } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const JOB = { to: ["#workers"], request: true };
const MEMBER = { groups: ["workers"] };
const createWorkspace = (name, fingerprint = name) => ({
  cwd: `/${fingerprint}`,
  repository: { root: `/${fingerprint}`, name, fingerprints: [fingerprint] },
});

async function createTokenConnection({ mailbox }) {
  const principal = await findTokenPrincipal(mailbox, hashSha256((await createToken(mailbox, "bob")).token));
  return { principal, sessionId: namespaceId(principal, "1") };
}

/** A format-1 mailbox with `lead` and two workers from another machine. Its job, #1, is pending for both workers. */
async function importLegacyMailbox({ mailbox, clock }) {
  const [now, to] = [new Date(clock.ms).toISOString(), ["w1", "w2"]];
  const createChatLine = (name, cwd, groups) => (
    { type: "chat", name, cwd, groups, description: "", last_seen: now, conversations: [] }
  );
  const request = { states: ["open", "open"], pool: to };
  const lines = [
    { type: "mcpmessage", format: 1, last_id: 1 },
    createChatLine("lead", "/shop", []),
    createChatLine("w1", "/shop", ["workers"]),
    createChatLine("w2", "/blog", ["workers"]),
    { type: "message", id: 1, thread_id: 1, from: "lead", to, unread_by: to, sent_at: now, text: "old", request },
    { type: "end", chats: 3, messages: 1 },
  ];
  await importMailbox(mailbox, new Blob([lines.map((line) => JSON.stringify(line)).join("\n")]).stream());
}

Deno.test("the user's job stays in the sending repository's project, although only another has the group", async () => {
  await using local = await openLocalMailbox();
  const stranger = await local.chat("worker", { ...MEMBER, ...createWorkspace("blog") });
  const user = local.connection({ user: "script", ...createWorkspace("shop") });
  assert.deepEqual((await user.send(JOB)).to, ["shop/#workers"]);
  await assert.rejects(user.send({ to: ["#workers"] }), { code: "unknown_group", message: /blog\/#workers/ });

  const sameNameChat = await local.chat("worker", { ...MEMBER, ...createWorkspace("shop", "another") });
  const own = await local.chat("worker", { ...MEMBER, ...createWorkspace("shop") });
  assert.deepEqual([
    getMessageIds(await stranger.claim()),
    getMessageIds(await sameNameChat.claim()),
    getMessageIds(await own.claim()),
  ], [[], [], [1]]);
});

Deno.test("a token cannot create a group that would intercept mail for another group of that name", async () => {
  for (const [theirs, tokens] of [[createWorkspace("shop"), {}], [{}, createWorkspace("shop")]]) {
    await using local = await openLocalMailbox();
    await local.chat("worker", { ...MEMBER, ...theirs });
    const bob = await createTokenConnection(local);
    await assert.rejects(local.chat("bob", { ...MEMBER, ...tokens, ...bob }), { code: "forbidden" });
  }
});

Deno.test("a token's project can have a group of the same name as another project's", async () => {
  await using local = await openLocalMailbox();
  await local.chat("worker", { ...MEMBER, ...createWorkspace("shop") });
  const bob = await local.chat("bob", { ...MEMBER, ...createWorkspace("blog"), ...await createTokenConnection(local) });
  assert.deepEqual(bob.registered.groups, ["workers"]);
});

Deno.test("new jobs join their project's existing queue after a group without a project appears", async () => {
  await using local = await openLocalMailbox();
  const lead = await local.chat("lead", createWorkspace("shop"));
  await lead.send(JOB);
  const bob = await local.chat("bob", { ...MEMBER, ...await createTokenConnection(local) });
  await lead.send(JOB);
  assert.deepEqual(getMessageIds(await bob.claim()), []);
  assert.equal((await local.chat("worker", { ...MEMBER, ...createWorkspace("shop") })).registered.jobs, 2);
});

Deno.test("after an upgrade, claim returns a legacy job and one sent before its worker returned", async () => {
  await using local = await openLocalMailbox();
  await importLegacyMailbox(local);
  const lead = await local.chat("lead", createWorkspace("shop"));
  assert.deepEqual((await lead.send(JOB)).to, ["#workers"]);
  const [w1, w2] = [await local.chat("w1", createWorkspace("shop")), await local.chat("w2", createWorkspace("blog"))];
  assert.deepEqual(
    [getMessageIds(await w1.claim()), getMessageIds(await w2.claim()), getMessageIds(await w1.claim())],
    [[1], [], [2]],
  );
  assert.equal((await w1.inbox()).unread, 0);
});

Deno.test("forgetting one member leaves a legacy job claimable by the others", async () => {
  await using local = await openLocalMailbox();
  await importLegacyMailbox(local);
  await forgetChatByAddress(local.mailbox, local.human.context, "w2", true);
  const w1 = await local.chat("w1", createWorkspace("shop"));
  assert.equal((await w1.send({ replyTo: 1, status: "done" })).answers.state, "done");
});
