import assert from "node:assert/strict";
import { assertErrorCode, connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { generateRecords } from "../support/load_generators.ts";
import { createToken } from "../support/http.ts";
import { getMessageIds, getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

/** A server, a local chat `ana` in #builders, and the owner's `token` command through that server. */
async function setUpServer(sandbox) {
  const server = await startServer(sandbox);
  const ana = await connectStdioChat(sandbox, { name: "ana", register: { groups: ["builders"] } });
  const run = (...args) =>
    sandbox.run(["token", ...args, "--remote", server.url], { env: { MCPMESSAGE_TOKEN: server.token } });
  async function command(...args) {
    const { code, stdout, stderr } = await run(...args, "--json");
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  }
  return { server, ana, run, command };
}

const getErrorCode = async (call) => (await assertErrorCode(call)).code;
const listGroups = async (viewer, name) =>
  (await viewer.listChats({ include_inactive: true })).chats.find((chat) => chat.name === name).groups;

Deno.test("a token joins only its own or granted groups, and leaves them when the grant is removed", async () => {
  await using sandbox = createSandbox();
  const { server, ana, command } = await setUpServer(sandbox);
  const { token } = await command("create", "bob");
  const [bob, helper] = await Promise.all([1, 2].map(() => connectHttpChat(sandbox, server, { token })));
  assert.equal(await getErrorCode(bob.register({ name: "bob", groups: ["Builders"] })), "forbidden");
  await bob.register({ name: "bob", groups: ["crew"] });
  await helper.register({ name: "bob.helper", groups: ["crew"] });

  await ana.register({ name: "ana", groups: ["builders", "crew"] });
  await bob.register({ name: "bob", groups: ["crew"] });
  assert.equal(await getErrorCode(bob.register({ name: "bob.late", groups: ["crew"] })), "forbidden");

  assert.deepEqual((await command("set", "bob", "--groups", "builders")).groups, ["builders"]);
  await bob.register({ name: "bob", groups: ["crew", "builders"] });
  await ana.send({ to: "#builders", text: "for builders" });
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["for builders"]);

  await command("set", "bob", "--groups", "");
  assert.deepEqual(await listGroups(ana, "bob"), ["crew"]);
  await command("revoke", "bob");
  assert.deepEqual([await listGroups(ana, "bob"), await listGroups(ana, "bob.helper")], [[], []]);
  assert.equal(await getErrorCode(ana.send({ to: "#crew", text: "anyone?" })), "no_recipients");
});

Deno.test("a token can join an empty group that has its own jobs, but not one that has others' jobs", async () => {
  await using sandbox = createSandbox();
  const { server, ana, command } = await setUpServer(sandbox);
  const lead = await connectHttpChat(sandbox, server, await command("create", "bob"));
  await ana.send({ to: "#reviewers", text: "a secret job", request: true });
  await lead.send({ to: "#crew", text: "own job", request: true });
  assert.equal(await getErrorCode(lead.register({ name: "bob.w", groups: ["reviewers"] })), "forbidden");
  await lead.register({ name: "bob.w", groups: ["crew"] });
  assert.deepEqual(getMessageTexts(await lead.inbox({ chat: "bob.w", claim: true })), ["own job"]);
});

Deno.test("creating a token for names that have mail requires --with-mail", async () => {
  await using sandbox = createSandbox();
  const { server, ana, run, command } = await setUpServer(sandbox);
  const old = await connectHttpChat(sandbox, server, { name: "bob.old" });
  await ana.send({ to: "bob.old", text: "secret" });
  await old.close();
  for (const name of ["bob", "Bob.old", "ana"]) {
    const { code, stderr } = await run("create", name);
    assert.deepEqual([code, /--with-mail/.test(stderr)], [1, true], name);
  }
  assert.deepEqual((await command("list")).tokens, []);
  const bob = await connectHttpChat(sandbox, server, { name: "bob", ...await command("create", "bob", "--with-mail") });
  assert.deepEqual(getMessageTexts(await bob.inbox({ search: "secret" })), ["secret"]);
  assert.equal((await run("revoke", "bob", "--with-mail")).code, 2);
});

Deno.test("a token stores up to its quota, and can store more after a prune or a quota increase", async () => {
  await using sandbox = createSandbox();
  const { server, ana, command } = await setUpServer(sandbox);
  const bob = await connectHttpChat(sandbox, server, await command("create", "bob", "--storage", "1"));
  const large = { to: "ana", text: "large", data: generateRecords(600_000) };
  await bob.send({ ...large, key: "first" });
  assert.equal(await getErrorCode(bob.send(large)), "over_quota");
  assert.equal((await bob.send({ ...large, key: "first" })).repeated, true);
  assert.deepEqual(getMessageIds(await ana.inbox()), [1]);

  await using copy = createSandbox();
  await copy.run(["import"], { input: (await sandbox.run(["export"])).stdout });
  assert.deepEqual(JSON.parse((await copy.run(["token", "list", "--json"])).stdout), await command("list"));

  await sandbox.run(["prune", "--older-than", "0s", "--yes"]);
  assert.equal((await command("list")).tokens[0].stored_bytes, 0);
  await bob.send(large);
  await command("set", "bob", "--storage", "2");
  await bob.send(large);
});

Deno.test("the owner can delete the data of a revoked token, and nothing else", async () => {
  await using sandbox = createSandbox();
  const { server, ana, run, command } = await setUpServer(sandbox);
  const bob = await connectHttpChat(sandbox, server, await command("create", "bob"));
  await bob.send({ to: "ana", text: "junk", data: generateRecords(100_000), request: true });
  await ana.send({ to: ["bob", "ana"], text: "no junk" });
  assert.match((await run("purge", "bob", "--yes")).stderr, /Revoke it first/);
  await command("revoke", "bob");

  assert.deepEqual(await command("purge", "bob"), { name: "bob", deleted: false, messages: 1, chats: 1 });
  assert.deepEqual(getMessageIds(await ana.inbox({ peek: true })), [1, 2]);
  assert.equal((await command("purge", "bob", "--yes")).messages, 1);
  const inbox = await ana.inbox();
  assert.deepEqual([getMessageIds(inbox), inbox.unread, inbox.owed], [[2], 0, 0]);
  assert.deepEqual(getMessageIds(await ana.inbox({ search: "junk" })), [2]);
  assert.equal(await getErrorCode(ana.read({ id: 1 })), "unknown_message");
  assert.equal(await getErrorCode(ana.send({ to: "bob", text: "still there?" })), "unknown_chat");
});

for (const ends of [false, true]) {
  Deno.test(`a web chat keeps its name in a new session for each call${ends ? ", which it ends" : ""}`, async () => {
    await using sandbox = createSandbox();
    const { server, ana } = await setUpServer(sandbox);
    const token = await createToken(server, "bob");
    async function web(tool, args) {
      const session = await connectHttpChat(sandbox, server, { token });
      return await session[tool](args).finally(() => ends && session.close());
    }
    await web("register", { name: "bob.web" });
    const asking = web("send", { chat: "bob.web", to: "ana", text: "ready?", request: true, wait: 40 });
    const { messages: [{ id, from }] } = await ana.inbox({ wait: 40 });
    assert.deepEqual(getMessageIds(await web("thread", { chat: "bob.web", id })), [id]);
    assert.deepEqual(getMessageIds(await web("inbox", { chat: "bob.web" })), []);
    await ana.send({ reply_to: id, status: "done", text: "yes" });
    assert.deepEqual([from, (await asking).reply.text], ["bob.web", "yes"]);

    assert.partialDeepStrictEqual(await web("inbox", {}), { messages: [], named: { shared: true } });
    assert.equal(await getErrorCode(web("inbox", { chat: "bob.new" })), "not_holder");
    assert.equal((await web("register", { name: "bob.web", leave: true })).left, true);
  });
}

Deno.test("a session cannot act as a running --remote chat, nor without a chat token as another session", async () => {
  await using sandbox = createSandbox();
  const { server, ana } = await setUpServer(sandbox);
  const token = await createToken(server, "bob");
  const [laptop, web, owners] = await Promise.all([
    connectRemoteChat(sandbox, server, { name: "bob", token }),
    connectHttpChat(sandbox, server, { name: "bob.web", token }),
    connectHttpChat(sandbox, server, {}),
    connectHttpChat(sandbox, server, { name: "cy" }),
  ]);
  await ana.send({ to: "bob", text: "for the laptop" });
  for (const [caller, chat] of [[web, "bob"], [web, "cy"], [laptop, "bob.web"], [owners, "cy"], [owners, "bob.web"]]) {
    assert.equal(await getErrorCode(caller.inbox({ chat })), "not_holder", chat);
  }
  await laptop.close();
  assert.deepEqual(getMessageTexts(await web.inbox({ chat: "bob" })), ["for the laptop"]);
  assert.equal((await web.inbox()).chat, "bob.web");
});
