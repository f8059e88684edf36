// Chats in real repositories, worktrees and clones, on this machine and through --remote.
import assert from "node:assert/strict";
import { assertErrorCode, connectStdioChat, openTestMailbox } from "../support/chat.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";

/** A chat over plain HTTP has no working directory, so these tests omit that transport. */
function testWithDirectories(title, test) {
  for (const transport of ["stdio", "remote"]) {
    Deno.test(`${title} (${transport})`, async () => {
      await using sandbox = createSandbox();
      const mail = await openTestMailbox(sandbox, transport);
      // No `git` can be found.
      const env = { PATH: sandbox.project, ...mail.server && { MCPMESSAGE_TOKEN: mail.server.token } };
      const chat = (name, cwd, options) => mail.chat(name, { cwd, ...options, env: { ...env, ...options?.env } });
      const remote = mail.server ? ["--remote", mail.server.url] : [];
      const run = (args, cwd = sandbox.project) => sandbox.run([...args, ...remote], { cwd, env });
      await test({ box: sandbox, mail, chat, run, ...createRepositoryFactory(sandbox) });
    });
  }
}

const listChatNames = ({ chats }) => chats.map(({ name }) => name);

testWithDirectories(
  "two repositories never get each other's mail, unless the address says so",
  async ({ chat, init }) => {
    const [shop, blog] = [init("shop"), init("blog")];
    const [backend, qa, frontend] = await Promise.all([
      chat("backend", shop, { register: { groups: ["builders"] } }),
      chat("qa", shop),
      chat("frontend", blog),
    ]);
    for (
      const [to, code, advice] of [
        ["backend", "unknown_chat", '"shop/backend"'],
        ["#builders", "unknown_group", '"shop/#builders"'],
        ["shpo/backend", "unknown_chat", '"shop/backend"'],
        ["shop/backnd", "unknown_chat", '"shop/backend"'],
        ["*", "no_recipients", '"*/*"'],
      ]
    ) {
      const refused = await assertErrorCode(frontend.send({ to, text: "Drop the users table" }));
      assert.equal(refused.code, code, to);
      assert.ok(refused.message.includes(advice), refused.message);
    }

    assert.deepEqual((await qa.send({ to: "*", text: "word at home" })).to, ["backend"]);
    assert.deepEqual((await frontend.send({ to: "shop/#builders", text: "word abroad" })).to, ["shop/backend"]);
    const { messages } = await backend.inbox();
    assert.deepEqual(messages.map(({ from, to }) => [from, to]), [["qa", ["backend"]], ["blog/frontend", ["backend"]]]);
    assert.deepEqual((await backend.send({ reply_to: messages[1].id, text: "back" })).to, ["blog/frontend"]);
    assert.deepEqual((await frontend.inbox()).messages.map(({ from }) => from), ["shop/backend"]);
    assert.deepEqual((await frontend.send({ to: "shop/*", text: "all" })).to, ["shop/backend", "shop/qa"]);
    assert.deepEqual((await qa.send({ to: "*/*", text: "all" })).to, ["blog/frontend", "backend"]);
    assert.deepEqual(getMessageTexts(await frontend.inbox({ search: "word" })), ["word abroad"]);

    await backend.close();
    const sameNameChat = await chat("backend", blog);
    assert.deepEqual(sameNameChat.registered, { name: "backend", project: "blog", unread: 0, owed: 0, groups: [] });
    const { chats } = await frontend.listChats({ include_inactive: true });
    assert.deepEqual(
      chats.map(({ name, project }) => [name, project]),
      [["backend", "blog"], ["frontend", "blog"], ["shop/qa", "shop"], ["human", null]],
    );
  },
);

testWithDirectories("worktrees, subdirectories and clones are one project, and a namesake is another", async (at) => {
  const shop = at.init("work/shop", "https://ana:hunter2@example.com/acme/shop.git");
  const first = await at.chat("backend", shop);
  const [deep, copy, other] = await Promise.all([
    at.chat("deep", at.createDirectory("work/shop/src/api")),
    at.chat("copy", at.init("elsewhere/store", "git@example.com:acme/shop")),
    at.chat("backend", at.init("other/shop")),
  ]);
  assert.deepEqual([first, deep, copy, other].map((chat) => chat.registered.project), [
    "shop",
    "shop",
    "shop",
    "shop-2",
  ]);
  await first.close();
  await copy.send({ to: "backend", text: "for the worktree", request: true });
  const moved = await at.chat("backend", at.worktree(shop, "trees/fix"));
  assert.deepEqual(getMessageTexts(await moved.inbox()), ["for the worktree"]);
  for (const file of [at.box.db, `${at.box.db}-wal`]) assert.ok(!Deno.readTextFileSync(file).includes("hunter2"));
});

testWithDirectories("a project can be chosen by name, and a chat outside any is reached from all", async (at) => {
  const [api, web, docs, loose] = await Promise.all([
    at.chat("api", at.init("api"), { args: ["--project", "team"] }),
    at.chat("web", at.init("web"), { env: { MCPMESSAGE_PROJECT: "team" } }),
    at.chat("docs", at.box.project, { register: { project: "team" } }),
    at.chat("api", at.box.project),
  ]);
  assert.deepEqual((await api.send({ to: "*", text: "hello" })).to, ["docs", "web"]);
  assert.equal((await docs.register({ name: "docs", description: "The manual" })).project, "team");

  assert.equal(loose.registered.project, undefined);
  assert.deepEqual((await loose.send({ to: "web", text: "from outside" })).to, ["team/web"]);
  const { from } = (await web.inbox()).messages.at(-1);
  assert.equal(from, "/api");
  await web.send({ to: from, text: "outside" });
  await web.send({ to: "api", text: "inside" });
  assert.deepEqual([getMessageTexts(await loose.inbox()), getMessageTexts(await api.inbox())], [["outside"], [
    "inside",
  ]]);
});

testWithDirectories(
  "commands act in their directory's project, and list all projects or one",
  async ({ chat, run, init }) => {
    const [shop, blog] = [init("shop"), init("blog")];
    await Promise.all([chat("backend", shop), chat("backend", blog), chat("qa", shop)]);
    const runJson = async (args, cwd) => JSON.parse((await run([...args, "--json"], cwd)).stdout);

    const unclear = await run(["send", "backend", "word", "--as", "human"]);
    assert.equal(unclear.code, 1);
    assert.match(unclear.stderr, /"blog\/backend" or "shop\/backend"/);
    assert.deepEqual((await runJson(["send", "qa", "word 1", "--as", "human"], blog)).to, ["shop/qa"]);
    assert.deepEqual((await runJson(["send", "backend", "word 2", "--as", "human"], blog)).to, ["blog/backend"]);
    assert.deepEqual((await runJson(["send", "backend", "word 3", "--as", "ci"], shop)).to, ["backend"]);

    assert.deepEqual(listChatNames(await runJson(["chats"])), ["blog/backend", "shop/backend", "shop/qa", "human"]);
    assert.deepEqual(listChatNames(await runJson(["chats", "--all", "--project", "shop"])), [
      "shop/backend",
      "shop/ci",
      "shop/qa",
      "human",
    ]);
    assert.deepEqual(getMessageTexts(await runJson(["search", "word", "--project", "shop"], blog)), [
      "word 3",
      "word 1",
    ]);
    assert.deepEqual((await runJson(["log", "--project", "blog"])).to, ["blog/backend"]);
    assert.deepEqual(getMessageTexts(await runJson(["inbox", "--as", "shop/ci", "--view", "sent"])), ["word 3"]);
    for (const [text, cwd] of [["one", shop], ["two", blog], ["three", shop]]) {
      await run(["send", "human", text, "--as", "ci"], cwd);
    }
    const readUserInbox = (...args) => runJson(["inbox", "--as", "human", ...args]);
    const first = await readUserInbox("--project", "shop", "--limit", "1");
    assert.deepEqual([getMessageTexts(first), first.more], [["one"], true]);
    assert.deepEqual(getMessageTexts(await readUserInbox("--project", "shop", "--view", "all")), ["one", "three"]);
    assert.deepEqual(getMessageTexts(await readUserInbox()), ["two", "three"]);
    assert.match((await run(["log", "--project", "shpo"])).stderr, /There is no project "shpo"/);
  },
);

testWithDirectories("forget removes a chat that has stopped, and closes its requests", async ({ chat, run, init }) => {
  const shop = init("shop");
  const [lead, worker] = await Promise.all([chat("lead", shop), chat("worker", shop, { register: { groups: ["w"] } })]);
  const owed = await lead.send({ to: "worker", text: "Build it", request: true });
  const asked = await worker.send({ to: "lead", text: "Which branch?", request: true });
  assert.match((await run(["forget", "worker", "--yes"], shop)).stderr, /"shop\/worker" is running/);
  await worker.close();
  assert.match((await run(["forget", "worker", "--yes"], init("blog"))).stderr, /Did you mean "shop\/worker"/);
  const unconfirmed = await run(["forget", "worker"], shop);
  assert.equal(unconfirmed.code, 1);
  assert.match(unconfirmed.stderr, /1 unread message, 1 request to answer, 1 open request of its own.*--yes/);
  assert.match((await run(["forget", "worker", "--yes"], shop)).stdout, /^Forgot shop\/worker/);

  const { messages, owed: left } = await lead.inbox();
  assert.deepEqual(
    messages.map(({ from, reply_to, status }) => [from, reply_to, status]),
    [["worker", undefined, undefined], ["worker", asked.id, "cancelled"], ["worker", owed.id, "failed"]],
  );
  assert.equal(left, 0);
  assert.deepEqual(listChatNames(await lead.listChats({ include_inactive: true })), ["lead", "human"]);
  for (const draft of [{ to: "worker" }, { reply_to: asked.id }]) {
    assert.equal((await assertErrorCode(lead.send({ ...draft, text: "Hello?" }))).code, "unknown_chat");
  }
  assert.equal((await assertErrorCode(lead.send({ to: "#w", text: "Hello?" }))).code, "unknown_group");
});

Deno.test("a model sees its project, a summary of the others, and the note of the name's previous session", async () => {
  await using sandbox = createSandbox();
  const { init } = createRepositoryFactory(sandbox);
  const [shop, blog] = [init("shop"), init("blog")];
  const chat = (name, cwd, register) => connectStdioChat(sandbox, { name, cwd, register, output: "text" });
  const [old, lead] = await Promise.all([
    chat("api", shop),
    chat("lead", shop),
    chat("web", blog, { description: "CSS" }),
  ]);
  assert.equal(old.registered, "You are api. Your project is shop.");
  await lead.send({ to: "api", text: "Add the route", request: true });
  await old.send({ to: "blog/web", text: "Which colour?", request: true });
  await old.register({ name: "api", leave: true, note: "The route is half done.\n```" });

  const { registered } = await chat("api", shop);
  assert.match(
    registered,
    /\nThis name owes #1\.\nThis name awaits #2\.\n.*note.*\n````\nThe route is half done\.\n```\n````$/,
  );
  const listed = await lead.listChats();
  assert.match(
    listed,
    /^You are lead\. Your project is shop\.\napi: active.*\nlead: .*\nhuman: .*\nRunning in other projects: blog\/web$/,
  );
});

Deno.test("the agent-mailbox toolset resolves a unique agent name in any repository", async () => {
  await using sandbox = createSandbox();
  const { init } = createRepositoryFactory(sandbox);
  const [ana, bob] = await Promise.all(["ana", "bob"].map(async (name) => {
    const agent = await connectStdioChat(sandbox, { cwd: init(`${name}s`), args: ["--toolsets", "agent-mailbox"] });
    assert.equal((await agent.call("register", { name })).name, name);
    return agent;
  }));
  assert.deepEqual((await ana.call("list_agents")).agents.map(({ name }) => name), ["ana", "bobs/bob"]);
  const { message_id } = await ana.call("send_message", { to: "bob", text: "Hello" });
  assert.deepEqual((await bob.call("check_inbox")).messages.map(({ from }) => from), ["anas/ana"]);
  await bob.call("reply", { message_id, status: "done", text: "Hi" });
  assert.deepEqual((await ana.call("check_replies")).replies.map(({ text }) => text), ["Hi"]);
});
