import assert from "node:assert/strict";
import { exportMailbox } from "../../../lib/mail/backup/export.ts";
import { importMailbox } from "../../../lib/mail/backup/import.ts";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { forgetChatByAddress } from "../../../lib/mail/commands/chats/forget_chat.ts";
import { listChats } from "../../../lib/mail/commands/chats/list_chats.ts";
import { registerChat } from "../../../lib/mail/commands/chats/register_chat.ts";
import { unregisterChat } from "../../../lib/mail/commands/chats/unregister_chat.ts";
import { readThread } from "../../../lib/mail/commands/history/read_thread.ts";
import { handleHook } from "../../../lib/mail/commands/hooks/handle_hook.ts";
import { createToken } from "../../../lib/mail/commands/manage_tokens.ts";
import { sendMessage } from "../../../lib/mail/commands/send/send_message.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { findTokenPrincipal } from "../../../lib/mail/services/tokens/authentication.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { findRepository } from "../../../lib/util/git_repository.ts";
import { hashSha256 } from "../../../lib/util/hash.ts";
import { createTestContext } from "../../support/call_context.ts";
import { HOUR_MS } from "../../support/clock.ts";
import { createRange, getMessageTexts } from "../../support/mail.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { countTransactionReads } from "../transaction_reads.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const DAY = 24 * HOUR_MS;
const createWorkspace = (name, fingerprint = name) => ({
  cwd: `/${fingerprint}`,
  repository: { root: `/${fingerprint}`, name, fingerprints: [fingerprint] },
});
const [SHOP, BLOG] = [createWorkspace("shop"), createWorkspace("blog")];

async function exportText(mailbox) {
  return (await Array.fromAsync(exportMailbox(mailbox))).map((line) => `${JSON.stringify(line)}\n`).join("");
}

/** A chat that registers and ends. */
async function registerAndClose(local, name, options) {
  await closeSession(local.mailbox, (await local.chat(name, options)).context.session.id);
}

Deno.test("a repository keeps its project when moved or given an origin, and a new one at its old path does not get it", async () => {
  await using sandbox = createSandbox();
  await using local = await openLocalMailbox();
  const { init, git } = createRepositoryFactory(sandbox);
  const resolveProject = async (cwd) =>
    (await local.chat(crypto.randomUUID(), { cwd, repository: findRepository(cwd, sandbox.home) })).registered.project;
  const shop = init("my shop");
  assert.equal(await resolveProject(shop), "my-shop");
  git(shop, "remote", "add", "origin", "https://example.com/acme/shop");
  assert.equal(await resolveProject(shop), "my-shop");
  git(shop, "remote", "set-url", "origin", "https://example.com/acme/store");
  Deno.renameSync(shop, `${shop}.old`);
  assert.equal(await resolveProject(`${shop}.old`), "my-shop");
  assert.equal(await resolveProject(init("clone", "git@example.com:acme/store.git")), "my-shop");
  assert.equal(await resolveProject(init("my shop", "https://example.com/other/shop")), "my-shop-2");
});

Deno.test("a repository's former path or origin gives its project to no other repository", async () => {
  await using sandbox = createSandbox();
  await using local = await openLocalMailbox();
  const { init, git, clone } = createRepositoryFactory(sandbox);
  const resolveProject = async (cwd) =>
    (await local.chat(crypto.randomUUID(), { cwd, repository: findRepository(cwd, sandbox.home) })).registered.project;
  const setOrigin = (directory, name) => git(directory, "remote", "set-url", "origin", `https://example.com/${name}`);

  const app = init("app");
  const copy = clone(app, "copy");
  assert.deepEqual([await resolveProject(app), await resolveProject(copy)], ["app", "app"]);
  Deno.renameSync(app, `${app}.moved`);
  assert.deepEqual([await resolveProject(copy), await resolveProject(`${app}.moved`)], ["app", "app"]);
  assert.equal(await resolveProject(init("app")), "app-2");

  const [shop, late, early] = ["shop", "late", "early"].map((name) => init(name, "https://example.com/starter"));
  for (const directory of [shop, late, early]) assert.equal(await resolveProject(directory), "shop");
  for (const directory of [shop, early]) setOrigin(directory, "store");
  assert.deepEqual([await resolveProject(early), await resolveProject(shop), await resolveProject(late)], [
    "early",
    "early",
    "early",
  ]);
  assert.deepEqual([await resolveProject(clone(late, "scratch")), await resolveProject(late)], ["early", "early"]);
  assert.equal(await resolveProject(init("blog", "https://example.com/starter")), "blog");
  setOrigin(late, "late");
  assert.equal(await resolveProject(late), "late");
});

Deno.test("another repository cannot take over a project's fingerprints", async () => {
  await using local = await openLocalMailbox();
  await Promise.all([local.chat("api", SHOP), local.chat("api", BLOG)]);
  for (const n of createRange(10)) {
    await local.chat(`other-${n}`, {
      repository: { root: "/other", name: "other", fingerprints: [`${n}`, "shop", "blog"] },
    });
  }
  for (const workspace of [SHOP, BLOG]) {
    assert.equal((await local.chat("qa", workspace)).registered.project, workspace.repository.name);
  }
});

Deno.test("a repository joins an existing project that was created explicitly with its name", async () => {
  await using local = await openLocalMailbox();
  await local.chat("web", { project: "Shop" });
  assert.equal((await local.chat("api", SHOP)).registered.project, "Shop");
  assert.equal((await local.chat("api", createWorkspace("shop", "another"))).registered.project, "shop-2");
});

Deno.test("a session can register one name in two projects, and must then specify the project", async () => {
  await using local = await openLocalMailbox();
  const both = await local.chat("api", SHOP);
  assert.equal((await registerChat(local.mailbox, both.context, { name: "api", project: "blog" })).chat, "blog/api");
  await assert.rejects(both.inbox({ chat: "api" }), { code: "chat_required", message: /"shop\/api" or "blog\/api"/ });
  const sent = await both.send({ chat: "shop/api", to: ["blog/api"] });
  assert.equal(sent.chat, "shop/api");
  assert.equal((await both.inbox({ chat: "blog/api" })).messages[0].from, "shop/api");
});

Deno.test("a hook links its conversation to the chat of its own project", async () => {
  await using local = await openLocalMailbox();
  await Promise.all([local.chat("api", SHOP), local.chat("api", BLOG)]);
  await local.human.send({ to: ["blog/api"] });
  const news = await handleHook(local.mailbox, createTestContext(), {
    event: "registered",
    conversation: "c",
    name: "blog/api",
  });
  assert.deepEqual([news.name, news.unread], ["api", 1]);
});

Deno.test("a token reserves its names in every project, and its sessions find them there", async () => {
  await using local = await openLocalMailbox();
  const principal = await findTokenPrincipal(
    local.mailbox,
    hashSha256((await createToken(local.mailbox, "guest")).token),
  );
  for (const name of ["guest", "blog/guest.1"]) await assert.rejects(local.chat(name, SHOP), { code: "name_reserved" });
  const guest = await local.chat("guest.1", { ...SHOP, principal });
  await local.human.send({ to: ["shop/guest.1"] });
  assert.equal((await guest.inbox()).messages.length, 1);
  await assert.rejects(local.chat("guest/api", { principal }), { code: "forbidden" });
});

Deno.test("a member that has not been seen for 7 days gets no group mail until it returns", async () => {
  await using local = await openLocalMailbox();
  await registerAndClose(local, "old", { ...SHOP, groups: ["w"] });
  local.clock.ms += 2 * DAY;
  await registerAndClose(local, "new", { ...SHOP, groups: ["w"] });
  const listRecipients = async () => (await local.human.send({ to: ["shop/#w"] })).to;
  assert.deepEqual(await listRecipients(), ["shop/new", "shop/old"]);
  local.clock.ms += 5 * DAY;
  assert.deepEqual(await listRecipients(), ["shop/new"]);
  local.clock.ms += 2 * DAY;
  await assert.rejects(listRecipients(), { code: "no_recipients", message: /departed/ });
  await registerAndClose(local, "old", SHOP);
  assert.deepEqual(await listRecipients(), ["shop/old"]);
});

Deno.test("hundreds of short-lived workers neither fill a group nor slow down address resolution", async () => {
  await using local = await openLocalMailbox();
  await registerAndClose(local, "first", { ...SHOP, groups: ["w"] });
  for (const n of createRange(450)) {
    local.clock.ms += 1_000;
    await registerAndClose(local, `worker-${n}`, { ...SHOP, groups: ["w"] });
  }
  await Promise.all([local.chat("first", SHOP), local.chat("qa", SHOP)]);
  const lead = await local.chat("lead", SHOP);
  const { to } = await lead.send({ to: ["#w", "qa"] });
  assert.deepEqual(to.toSorted(), ["first", "qa", ...createRange(198).map((n) => `worker-${451 - n}`)].sort());

  const { mailbox, count } = countTransactionReads(local.mailbox);
  const sendTo = (address) => sendMessage(mailbox, lead.context, { to: [address], text: "text" });
  assert.deepEqual((await sendTo("*")).to, ["first", "qa"]);
  await assert.rejects(sendTo("wroker-123"), { code: "unknown_chat", message: /Did you mean "worker-123"/ });
  await assert.rejects(sendTo("#ww"), { code: "unknown_group", message: /Did you mean "#w"/ });
  assert.ok(count() < 100, `${count()} records were read under the lock`);
});

Deno.test("a request reaches the most recipients, with the longest names, in the longest project", async () => {
  for (const letter of ["a", "語"]) {
    await using local = await openLocalMailbox();
    const project = letter.repeat(40);
    const names = createRange(200).map((n) => String(n).padStart(letter === "a" ? 24 : 50, letter));
    await Promise.all(names.map((name) => local.chat(name, { project })));
    const text = "x".repeat(20_000);
    assert.equal((await local.human.send({ to: [`${project}/*`], request: true, text })).to.length, 200);
  }
});

Deno.test("a handover note is shown once to the next session, regardless of the previous session's later calls", async () => {
  await using local = await openLocalMailbox();
  const [lead, old] = [await local.chat("lead"), await local.chat("api", { cwd: "/one" })];
  const owed = await lead.send({ to: ["api"], request: true });
  const asked = await old.send({ to: ["lead"], request: true });
  await assert.rejects(unregisterChat(local.mailbox, old.context, { name: "api", note: "x".repeat(4_001) }), {
    code: "too_large",
  });
  await unregisterChat(local.mailbox, old.context, { name: "api", note: "Half done." });
  assert.equal((await registerChat(local.mailbox, old.context, { name: "api" })).handover, undefined);
  await old.inbox();
  await closeSession(local.mailbox, old.context.session.id);
  await registerAndClose(local, "api", { isCommand: true });

  const next = local.connection({ cwd: "/two" });
  const readHandover = async (call) =>
    (await registerChat(local.mailbox, next.context, { name: "api" }, call)).handover;
  const handover = { note: "Half done.", owes: [owed.id], awaits: [asked.id] };
  assert.deepEqual([await readHandover("lost"), await readHandover("lost"), await readHandover("later")], [
    handover,
    handover,
    undefined,
  ]);
});

Deno.test("prune forgets inactive chats with nothing pending, and deletes an empty project", async () => {
  await using local = await openLocalMailbox();
  const { mailbox, clock, human } = local;
  const chats = await Promise.all(["done", "unread", "owes", "awaits", "note"].map((name) => local.chat(name, SHOP)));
  const [done, , owes, awaits, note] = chats;
  await registerAndClose(local, "web", BLOG);
  await done.send({ to: ["unread"], text: "still here" });
  await awaits.send({ to: ["owes"], request: true });
  await owes.inbox();
  await unregisterChat(mailbox, note.context, { name: "note", note: "Read me." });
  for (const { context } of chats) await closeSession(mailbox, context.session.id);
  clock.ms += DAY;
  await registerAndClose(local, "recent", SHOP);

  const before = clock.ms - HOUR_MS;
  assert.equal((await pruneMailbox(mailbox, { before, confirmed: false })).chats, 2);
  assert.equal((await pruneMailbox(mailbox, { before, confirmed: true })).chats, 2);
  const left = await listChats(mailbox, human.context, { include_inactive: true });
  assert.deepEqual(
    left.chats.map(({ name }) => name),
    ["shop/awaits", "shop/note", "shop/owes", "shop/recent", "shop/unread", "human"],
  );
  assert.equal((await readThread(mailbox, human.context, { id: 1 })).messages[0].from, "shop/done");
  assert.equal((await local.chat("a", createWorkspace("blog", "another"))).registered.project, "blog");
  assert.equal((await local.chat("a", createWorkspace("shop", "a third"))).registered.project, "shop-2");
});

Deno.test("projects, notes and the mail of a forgotten chat survive export and import", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  const other = createWorkspace("shop", "another");
  const [api, gone] = [await local.chat("api", { ...SHOP, groups: ["w"] }), await local.chat("api", other)];
  await api.send({ to: ["shop-2/api"], request: true });
  await gone.send({ to: ["shop/#w"], text: "last words" });
  await closeSession(local.mailbox, gone.context.session.id);
  await forgetChatByAddress(local.mailbox, local.human.context, "shop-2/api", true);
  await unregisterChat(local.mailbox, api.context, { name: "api", note: "Read me." });

  const text = await exportText(local.mailbox);
  await importMailbox(copy.mailbox, new Blob([text]).stream());
  assert.equal(await exportText(copy.mailbox), text);
  const { project, unread, owed } = (await copy.chat("api", other)).registered;
  assert.deepEqual([project, unread, owed], ["shop-2", 0, 0]);
  const next = await copy.chat("api", SHOP);
  assert.equal(next.registered.handover.note, "Read me.");
  assert.equal(getMessageTexts(await next.inbox())[0], "last words");
  assert.deepEqual((await copy.human.send({ to: ["#w"] })).to, ["shop/api"]);
});

Deno.test("the recipient of a held request is kept until forgetting the requester cancels its requests and jobs", async () => {
  await using local = await openLocalMailbox();
  const { mailbox, human } = local;
  await registerAndClose(local, "qa", SHOP);
  const lead = await local.chat("lead", SHOP);
  const job = await lead.send({ to: ["#builders"], request: true });
  const held = await lead.send({ to: ["qa"], needs: [job.id] });
  await closeSession(mailbox, lead.context.session.id);
  assert.equal((await pruneMailbox(mailbox, { before: ++local.clock.ms, confirmed: true })).chats, 0);
  await assert.rejects(forgetChatByAddress(mailbox, human.context, "qa", true), {
    code: "mail_waiting",
    message: /#2 is held/,
  });

  assert.equal((await forgetChatByAddress(mailbox, human.context, "lead", true)).awaited, 2);
  for (const { id } of [job, held]) {
    assert.equal((await readThread(mailbox, human.context, { id })).messages[0].state, "cancelled");
  }
  assert.equal((await forgetChatByAddress(mailbox, human.context, "qa", false)).name, "shop/qa");
  assert.deepEqual(await mailbox.store.read((reader) => reader.list(keys.allCounters)), []);
});
