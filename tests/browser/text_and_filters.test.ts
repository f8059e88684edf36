import assert from "node:assert/strict";
import { registerChat } from "../../lib/mail/commands/chats/register_chat.ts";
import { keys } from "../../lib/mail/storage/keys.ts";
import { OWNER_TOKEN, startServer } from "../support/chat.ts";
import { createLoginLink } from "../support/dashboard.ts";
import { createSandbox } from "../support/sandbox.ts";
import { navigateToPage, openPage, waitForElement, waitForLiveConnection } from "./browser.ts";
import { createViewerFixture } from "./viewer_fixture.ts";

const dashboard = createViewerFixture();
const { followLink, listTexts, openMessage, sendMessage, submitField } = dashboard;

const listMessageIds = () =>
  dashboard.page.locator("main .item").evaluateAll((items) => items.map(({ id }) => Number(id.slice(1))));

async function registerProjectChat(project, name, groups = []) {
  const chat = dashboard.local.connection();
  await registerChat(dashboard.local.mailbox, chat.context, { project, name, groups });
  return chat;
}

Deno.test("asterisks stay, prose after an unfenced diff stays prose, and a task list has check boxes", async () => {
  const sentence = "Delete src/**/*.test.ts and lib/**/*.js? Cost is 2*3*4.";
  await openMessage({ text: `${sentence}\n@@ -1 +1 @@\n-a\n+b\n\nThat is **all**.\n\n- [x] tests\n- [ ] docs` });
  assert.deepEqual(await listTexts(".markdown > p"), [sentence, "That is all."]);
  assert.deepEqual(await listTexts(".markdown pre"), ["@@ -1 +1 @@\n-a\n+b\n"]);
  assert.deepEqual(await listTexts(".markdown li"), ["tests", "docs"]);
  assert.deepEqual(await listTexts(".markdown li:has(input:checked:disabled)"), ["tests"]);
});

Deno.test("a group's address selects exactly its members, as a link and as a typed filter", async () => {
  const lead = await registerProjectChat("shop", "lead");
  await registerProjectChat("shop", "member", ["workers"]);
  await registerProjectChat("shop", "night", ["workers2"]);
  await registerProjectChat("workshop", "other", ["workers"]);
  const { id } = await lead.send({ to: ["#workers"], request: true });
  await navigateToPage(dashboard.page, `thread?id=${id}`);
  await followLink("shop/#workers");
  assert.deepEqual(await listTexts(".profile h2"), ["shop/member"]);
  await submitField("Filter chats", "Workshop/#Workers");
  assert.deepEqual(await listTexts(".profile h2"), ["workshop/other"]);
  await followLink(/^#workers$/);
  assert.deepEqual(await listTexts(".profile h2"), ["workshop/other"]);
});

Deno.test("a chat's count of owed requests leads to exactly those requests", async () => {
  const bob = await dashboard.local.chat("bob");
  const ids = [];
  for (const text of ["closed", "first", "second"]) ids.push(await sendMessage({ to: ["bob"], text, request: true }));
  await bob.send({ replyTo: ids[0], status: "done" });
  await bob.send({ to: ["ana"], request: true });
  await navigateToPage(dashboard.page, "chats?filter=@bob");
  await followLink("owes 2 requests");
  assert.deepEqual(await listMessageIds(), [ids[2], ids[1]]);
});

Deno.test("search finds a phrase before punctuation or Chinese text, a message id and a file name", async () => {
  const whale = await sendMessage({ text: "A blue whale surfaced" });
  await sendMessage({ text: "The whale is blue" });
  const chinese = await sendMessage({ text: "部署完成，测试失败" });
  const log = await sendMessage({ text: "See the attachment", files: { "build.log": "ok" } });
  for (
    const [search, id] of [['"blue whale".', whale], ['"部署完成"测试', chinese], [`#${whale}`, whale], [
      "build.log",
      log,
    ]]
  ) {
    await submitField("Search all mail", search);
    assert.deepEqual(await listMessageIds(), [id], search);
  }
});

Deno.test("a mistyped filter or query keeps its page and its field's text", async () => {
  const id = await sendMessage({ request: true, files: { "rows.json": "[1]" } });
  for (
    const [address, label, value, cause] of [
      ["requests", "Chat", "anna", /no chat "anna"/],
      ["requests", "Chat", "a?b", /no chat "a\?b"/],
      [`message?id=${id}`, "Query the data", "(((", /query failed/],
    ]
  ) {
    await navigateToPage(dashboard.page, address);
    await submitField(label, value);
    assert.match((await listTexts(".problem")).join(), cause);
    assert.equal(await dashboard.page.getByLabel(label, { exact: true }).inputValue(), value);
    assert.ok((await listMessageIds()).includes(id));
  }
});

Deno.test("a run's cost below one cent is shown with its digits", async () => {
  const key = keys.message(await sendMessage({}));
  const run = { ms: 3_000, cost_usd: 0.0042 };
  await dashboard.local.mailbox.store.transact(async (tx) => tx.set(key, { ...await tx.get(key), run }));
  await navigateToPage(dashboard.page, "timeline");
  await waitForElement(dashboard.page, ".progress", "3 s, $0.0042");
});

Deno.test("a login stays ended after the owner's token is changed and changed back", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const page = await openPage(sandbox, await createLoginLink(sandbox, server.url));
  await waitForLiveConnection(page);
  const home = page.url();
  await page.goto("about:blank");
  await server.kill();
  await (await startServer(sandbox, { token: `${OWNER_TOKEN}-new` })).kill();
  await startServer(sandbox, { port: server.port });
  assert.equal((await page.goto(home)).status(), 401);
});
