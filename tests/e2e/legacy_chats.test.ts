// Legacy chats, created before projects existed.
import assert from "node:assert/strict";
import { join } from "node:path";
import { assertErrorCode, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { getMessageIds, getMessageTexts } from "../support/mail.ts";
import { checkOutReleasedVersion, testWithReleasedVersion } from "../support/released_version.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";

const CONVERSATION = { meta: { threadId: "conversation-1" } };

/** Has version 0.1.0 run two chats in shop, one in blog and a script. */
async function createLegacyMailbox(sandbox) {
  const main = checkOutReleasedVersion(sandbox);
  const { init, createDirectory } = createRepositoryFactory(sandbox);
  const [shop, blog] = [init("shop"), init("blog")];
  const [lead, backend, web] = await Promise.all([
    connectStdioChat(sandbox, { main, cwd: shop, name: "lead" }),
    connectStdioChat(sandbox, { main, cwd: createDirectory("shop/api") }),
    connectStdioChat(sandbox, { main, cwd: blog, name: "web" }),
  ]);
  await backend.register({ name: "backend", groups: ["builders"] }, CONVERSATION);
  await lead.send({ to: "backend", text: "read", request: true });
  await backend.inbox();
  await web.send({ to: "backend", text: "unread" });
  await sandbox.run(["send", "lead", "built", "--as", "ci"], { main, cwd: shop });
  await lead.send({ to: "ci", text: "again" });
  await Promise.all([lead, backend, web].map((chat) => chat.close()));
  return { main, shop, blog, api: createDirectory("shop/api") };
}

/** Each upgrades that mailbox to this version and returns a function that starts a chat on it. */
const UPGRADES = {
  "a mailbox": (sandbox) => (options) => connectStdioChat(sandbox, options),
  async "an export"(sandbox, { main }) {
    const { stdout } = await sandbox.run(["export"], { main });
    sandbox.env.MCPMESSAGE_DB = join(sandbox.root, "restored.kv");
    assert.equal((await sandbox.run(["import"], { input: stdout })).code, 0);
    return (options) => connectStdioChat(sandbox, options);
  },
  async "a server that cannot see the directories"(sandbox, { shop, blog }) {
    for (const path of [shop, blog]) Deno.renameSync(path, `${path}.away`);
    const server = await startServer(sandbox);
    for (const path of [shop, blog]) Deno.renameSync(`${path}.away`, path);
    return (options) => connectRemoteChat(sandbox, server, options);
  },
};

for (const [what, upgrade] of Object.entries(UPGRADES)) {
  testWithReleasedVersion(`legacy chats keep their mail, groups and requests in their projects: ${what}`, async () => {
    await using sandbox = createSandbox();
    const old = await createLegacyMailbox(sandbox);
    const chat = await upgrade(sandbox, old);

    const stranger = await chat({ cwd: old.blog, name: "backend" });
    assert.deepEqual(stranger.registered, { name: "backend", project: "blog", unread: 0, owed: 0, groups: [] });
    const [lead, web, backend] = await Promise.all([
      chat({ cwd: old.shop, name: "lead" }),
      chat({ cwd: old.blog, name: "web" }),
      chat({ cwd: old.api }),
    ]);
    const { messages, owed } = await backend.inbox({}, CONVERSATION);
    assert.deepEqual([messages.map(({ from, text }) => [from, text]), owed], [[["blog/web", "unread"]], 1]);
    assert.deepEqual((await backend.send({ reply_to: 1, status: "done", text: "done" })).answers.state, "done");
    assert.deepEqual((await lead.send({ to: "#builders", text: "more" })).to, ["backend"]);
    assert.deepEqual(getMessageTexts(await lead.inbox()), ["built", "done"]);
    assert.equal((await assertErrorCode(web.send({ to: "lead", text: "text" }))).code, "unknown_chat");

    // The bare name is free again, and shares nothing with the chat that has moved.
    const loose = await chat({ cwd: sandbox.project, name: "backend" });
    await loose.send({ to: "shop/backend", text: "from a namesake" });
    assert.deepEqual(getMessageIds(await loose.inbox({ view: "all" })), []);
    assert.deepEqual((await backend.inbox()).messages.map(({ from }) => from), ["lead", "/backend"]);

    const script = await sandbox.run(["inbox", "--as", "ci", "--json"], { cwd: old.shop });
    assert.deepEqual(getMessageTexts(JSON.parse(script.stdout)), ["again"]);

    const { stdout } = await sandbox.run(["export"]);
    const copy = ["--db", join(sandbox.root, "copy.kv")];
    assert.equal((await sandbox.run(["import", ...copy], { input: stdout })).code, 0);
    assert.equal((await sandbox.run(["export", ...copy])).stdout, stdout);
  });
}

testWithReleasedVersion(
  "a legacy chat is immediately unreachable from other projects, and can still join a team",
  async () => {
    await using sandbox = createSandbox();
    const old = await createLegacyMailbox(sandbox);
    const env = { MCPMESSAGE_PROJECT: "team" };
    const web = await connectStdioChat(sandbox, { cwd: old.blog, name: "web", env });
    assert.match((await assertErrorCode(web.send({ to: "backend", text: "text" }))).message, /"shop\/backend"/);

    const backend = await connectStdioChat(sandbox, { cwd: old.api, name: "backend", env });
    assert.deepEqual(backend.registered, {
      name: "backend",
      project: "team",
      unread: 1,
      owed: 1,
      groups: ["builders"],
    });
    assert.deepEqual((await web.send({ to: ["backend", "#builders"], text: "text" })).to, ["backend"]);
    assert.equal((await connectStdioChat(sandbox, { cwd: old.api, name: "backend" })).registered.unread, 0);
  },
);
