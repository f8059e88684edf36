import assert from "node:assert/strict";
import { AGENT_CLIENTS } from "../../../lib/agents/definitions.ts";
import { MAX_NAME_CHARS } from "../../../lib/limits.ts";
import { assignName } from "../../../lib/mail/commands/chats/assign_name.ts";
import { forgetChat } from "../../../lib/mail/commands/chats/forget_chat.ts";
import { listChats } from "../../../lib/mail/commands/chats/list_chats.ts";
import { registerChat } from "../../../lib/mail/commands/chats/register_chat.ts";
import { isInNamespace } from "../../../lib/mail/model/access.ts";
import { deriveNameStem, listCandidateNames } from "../../../lib/mail/model/automatic_names.ts";
import { parseName } from "../../../lib/mail/model/names.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { superviseRequests } from "../../../lib/mail/services/requests/supervision.ts";
import { AGENT_CLIENT_ALIASES } from "../../../lib/mail/services/routing/unknown_address.ts";
import { indexUpTo } from "../../../lib/mail/storage/bulk_indexes.ts";
import { getCounters } from "../../../lib/mail/storage/counters.ts";
import { createRange, getMessageIds } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

async function createAutomaticChat({ mailbox, connection }, fields, options) {
  const chat = connection(fields);
  const { name } = await assignName(mailbox, chat.context, { client: "claude-code", branch: "main", ...options });
  return { ...chat, name, register: (options) => registerChat(mailbox, chat.context, options) };
}

const readCounters = ({ mailbox }, id) => mailbox.store.read((reader) => getCounters(reader, id));

Deno.test("an automatic name consists of the client and the branch, or else the directory", () => {
  for (
    const [sources, expectedName] of [
      [{ client: "claude-code", branch: "feature/JIRA-12_Login.v2", cwd: "/src/shop" }, "claude-jira-12-login-v2"],
      [{ client: "codex-mcp-client", cwd: "C:\\src\\My Café\\" }, "codex-my-café"],
      [{ client: "codex", cwd: "/" }, "codex-chat"],
      [{ client: "…", branch: "x".repeat(200) }, `mcp-${"x".repeat(24)}`],
      [{ client: "gemini-cli", token: "ana" }, "ana.gemini-chat"],
    ]
  ) assert.equal(deriveNameStem(sources), expectedName);
});

Deno.test("every candidate name for a token is valid and in its namespace, whatever the token's length", () => {
  for (const token of createRange(MAX_NAME_CHARS).map((length) => "t".repeat(length))) {
    const names = listCandidateNames(deriveNameStem({ client: "claude", token }), "seed", token);
    assert.ok(names.length > 0 && names.every((name) => parseName(name) === name && isInNamespace(name, token)), token);
  }
});

Deno.test("an automatic name is never that of a stopped chat, a forgotten chat or a chat without a project", async () => {
  await using mail = await openLocalMailbox();
  const [stopped, forgotten] = [await mail.chat("claude-main"), await mail.chat("claude-main-2")];
  await forgotten.send({ to: ["claude-main"] });
  for (const { context } of [stopped, forgotten]) await closeSession(mail.mailbox, context.session.id);
  await forgetChat(mail.mailbox, "claude-main-2");
  assert.equal((await createAutomaticChat(mail)).name, "claude-main-3");
  assert.equal((await createAutomaticChat(mail, { project: "shop" })).name, "claude-main-2");
});

Deno.test("concurrent chats get distinct names, also beyond the numbered ones", async () => {
  await using mail = await openLocalMailbox();
  const chats = await Promise.all(createRange(25).map(() => createAutomaticChat(mail)));
  assert.equal(new Set(chats.map(({ name }) => name)).size, 25);
});

Deno.test("on a shared connection, only a call with the same retry id gets the same name", async () => {
  await using mail = await openLocalMailbox();
  const getName = async (sessionId, retryId) =>
    (await createAutomaticChat(mail, { sessionId, isShared: true }, { retryId })).name;
  const names = [await getName("A", "1"), await getName("A", "1"), await getName("A", "2"), await getName("B", "1")];
  assert.deepEqual(names, ["claude-main", "claude-main", "claude-main-2", "claude-main-3"]);
});

Deno.test("a registration moves the mail and the requests of an automatic name, and forwards new mail", async () => {
  await using mail = await openLocalMailbox();
  const [peer, chat] = [await mail.chat("peer"), await createAutomaticChat(mail)];
  const draft = { to: ["peer"], request: true, key: "first" };
  const asked = await chat.send(draft);
  await peer.send({ replyTo: asked.id, status: "working" });
  const assigned = await peer.send({ to: [chat.name], request: true });
  await chat.inbox();
  await indexUpTo(mail.mailbox, assigned.id);
  await chat.send({ replyTo: assigned.id, status: "working" });
  const held = await peer.send({ to: [chat.name], request: true, needs: [assigned.id] });
  const unread = await peer.send({ to: [chat.name] });

  assert.partialDeepStrictEqual(await chat.register({ name: "api" }), { replaced: "claude-main", unread: 1, owed: 1 });
  assert.deepEqual(
    (await listChats(mail.mailbox, peer.context, { include_inactive: true })).chats.map(({ name }) => name),
    ["api", "peer", "human"],
  );
  assert.partialDeepStrictEqual(await readCounters(mail, "claude-main"), { unread: 0, owed: 0, awaited: 0 });
  assert.deepEqual(getMessageIds(await chat.inbox({ view: "sent" })), [asked.id, 4]);
  assert.partialDeepStrictEqual(await chat.send(draft), { id: asked.id, repeated: true });
  assert.equal((await chat.send({ replyTo: assigned.id, status: "done", chat: "claude-main" })).chat, "api");
  const forwarded = await peer.send({ to: ["claude-main"] });
  assert.deepEqual(getMessageIds(await chat.inbox()), [held.id, unread.id, forwarded.id]);

  await closeSession(mail.mailbox, peer.context.session.id);
  await superviseRequests(mail.mailbox, "api", 0);
  assert.partialDeepStrictEqual((await chat.inbox()).messages, [{ status: "stalled", reply_to: asked.id }]);
});

Deno.test("a registration of an existing name merges both names' mail, and counts a shared request once", async () => {
  await using mail = await openLocalMailbox();
  const [peer, earlier, chat] = [await mail.chat("peer"), await mail.chat("api"), await createAutomaticChat(mail)];
  await closeSession(mail.mailbox, earlier.context.session.id);
  const { id } = await peer.send({ to: [chat.name, "api"], request: true });
  await peer.send({ to: ["api"] });
  await chat.send({ replyTo: id, status: "working" });
  assert.partialDeepStrictEqual(await chat.register({ name: "api" }), { unread: 2, owed: 1 });
  assert.partialDeepStrictEqual((await chat.inbox()).messages[0], { to: ["api"], state: "working" });
  assert.equal((await chat.send({ replyTo: id, status: "done" })).answers.state, "done");
  assert.equal((await readCounters(mail, "peer")).awaited, 0);
});

Deno.test("a registration moves more messages than one page or one commit holds", async () => {
  await using mail = await openLocalMailbox();
  const [peer, chat] = [await mail.chat("peer"), await createAutomaticChat(mail)];
  await Promise.all(createRange(450).map(() => peer.send({ to: [chat.name], request: true })));
  assert.partialDeepStrictEqual(await chat.register({ name: "api" }), { unread: 450, owed: 450 });
});

Deno.test("on a shared connection, a registration replaces only the automatic name that it passes", async () => {
  await using mail = await openLocalMailbox();
  const fields = { sessionId: "A", isShared: true };
  const [chat, stranger] = [await createAutomaticChat(mail, fields), await createAutomaticChat(mail)];
  assert.equal((await chat.register({ name: "one" })).replaced, undefined);
  assert.equal((await chat.register({ name: "two", chat: stranger.name })).replaced, undefined);
  assert.equal((await chat.register({ name: "three", chat: chat.name })).replaced, chat.name);
});

Deno.test("workers that register one name with a group each get a name, which a repeat keeps", async () => {
  await using mail = await openLocalMailbox();
  const options = { name: "worker", groups: ["builders"] };
  const workers = await Promise.all(createRange(3).map(() => mail.chat("worker", options)));
  const results = workers.map(({ registered: { name, requested } }) => [name, requested]);
  assert.deepEqual(results, [["worker", undefined], ["worker-2", "worker"], ["worker-3", "worker"]]);
  assert.equal((await registerChat(mail.mailbox, workers[2].context, options)).name, "worker-3");
  const { id } = await mail.human.send({ to: ["#builders"], request: true });
  assert.deepEqual(getMessageIds(await workers[2].claim()), [id]);
});

Deno.test("a send to a client's name without such an agent names the command that adds it", async () => {
  await using mail = await openLocalMailbox();
  const chat = await mail.chat("lead", { project: "shop" });
  await mail.chat("gemini", { project: "blog" });
  assert.deepEqual(new Set(AGENT_CLIENT_ALIASES), new Set(AGENT_CLIENTS.flatMap(({ id, program }) => [id, program])));
  await assert.rejects(chat.send({ to: ["Codex"] }), { code: "unknown_chat", message: /"mcpmessage agent add codex"/ });
  await assert.rejects(chat.send({ to: ["gemini"] }), /"blog\/gemini".*"mcpmessage agent add gemini"/);
  await assert.rejects(chat.send({ to: ["nobody"] }), ({ message }) => !message.includes("agent add"));
});
