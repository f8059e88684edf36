import assert from "node:assert/strict";
import { createCallContext, OWNER } from "../../lib/mail/model/call_context.ts";
import { openMailbox } from "../../lib/mail/open_mailbox.ts";
import { listRuns } from "../../lib/mail/storage/agents.ts";
import { createLocalMailboxClient } from "../../lib/operations/mailbox_client.ts";
import { operations } from "../../lib/operations/operations.ts";
import { connectStdioChat } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";
import {
  clickSendButton,
  locateDraftInput,
  navigateToPage,
  openDashboard,
  waitForElement,
  waitForLiveConnection,
} from "./browser.ts";

const listSubjects = (page, within = "main") => page.locator(`${within} .row .open`).allTextContents();
const sendAsUser = (sandbox, ...args) => sandbox.run(["send", "--as", "human", ...args]);

Deno.test("a question can be answered inline on the overview while other items change", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = [
    await connectStdioChat(sandbox, { name: "ana" }),
    await connectStdioChat(sandbox, { name: "bob" }),
  ];
  const { page } = await openDashboard(sandbox);
  await waitForElement(page, ".empty", "Nothing needs you");
  const asking = ana.send({ to: "human", text: "May I deploy?\n\n- 3 **new** tables", request: true, wait: 40 });
  await waitForElement(page, "#needs_you #m1 li", "3 new tables");
  await page.getByLabel("Answer #1").pressSequentially("Yes");
  const { y } = await page.getByLabel("Answer #1").boundingBox();
  await bob.send({ to: "human", text: "Just so you know" });
  await waitForElement(page, "#needs_you #m2");
  assert.ok(Math.abs((await page.getByLabel("Answer #1").boundingBox()).y - y) <= 1);
  await page.keyboard.type(", go");
  await page.keyboard.press("Control+Enter");

  const { reply } = await asking;
  assert.deepEqual([reply.text, reply.status], ["Yes, go", "done"]);
  await waitForElement(page, "#finished #m1 .outcome", "Yes, go");
  await page.locator("#m2").getByRole("button", { name: "Mark as read" }).click();
  await page.locator("#needs_you").waitFor({ state: "detached" });
  assert.deepEqual(page.problems, []);
});

Deno.test("a stalled job shows its notes collapsed, and is reopened for its group with one click", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all(
    ["ana", "bob"].map((name) => connectStdioChat(sandbox, { name, register: { groups: ["dev"] } })),
  );
  await sendAsUser(sandbox, "--to", "#dev", "--request", "Fix the build");
  await ana.send({ reply_to: 1, status: "working", text: "Halfway" });
  await ana.close();
  const { page } = await openDashboard(sandbox);
  await waitForElement(page, "#stalled #m1", /Fix the build.*claimed by\s*ana\s*not running/s);
  assert.equal(await page.getByText("Halfway").isVisible(), false);
  await page.getByText("Latest note").click();
  assert.equal(await page.getByText("Halfway").isVisible(), true);
  await page.getByRole("button", { name: "Offer it again" }).click();
  await waitForElement(page, "#queued #m1", /queued\s*for\s*#dev/);
  assert.equal((await bob.inbox({ claim: true })).messages[0].id, 1);
});

Deno.test("a follow-up request to any message of a job becomes a job for the group", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all(
    ["ana", "bob"].map((name) => connectStdioChat(sandbox, { name, register: { groups: ["dev"] } })),
  );
  await sendAsUser(sandbox, "--to", "#dev", "--request", "Fix the build");
  await ana.send({ reply_to: 1, status: "done", text: "Fixed" });
  const { page } = await openDashboard(sandbox);
  for (const [opened, id] of [[1, 3], [2, 4]]) {
    await navigateToPage(page, `thread?id=${opened}`);
    await waitForLiveConnection(page);
    assert.equal(await page.locator("[name=to]").inputValue(), "ana");
    await locateDraftInput(page).fill("Now the tests");
    await page.getByRole("checkbox", { name: "Request" }).check();
    assert.equal(await page.locator("[name=to]").inputValue(), "#dev");
    await clickSendButton(page);
    await waitForElement(page, `#m${id} .progress`, /queued\s*for\s*#dev/);
  }
  await bob.send({ reply_to: 3, status: "working" });
  await assert.rejects(ana.send({ reply_to: 3, status: "working" }), { code: "claimed" });
});

Deno.test("each count links to its list, which can be filtered by project and by chat", async () => {
  await using sandbox = createSandbox();
  const connectChat = (name, project) => connectStdioChat(sandbox, { name, register: { project } });
  const [shop, blog] = await Promise.all([
    connectChat("lead", "shop"),
    connectChat("lead", "blog"),
    connectChat("api", "shop"),
    connectChat("web", "shop"),
  ]);
  for (let count = 1; count <= 6; count++) await shop.send({ to: "api", text: `api ${count}`, request: true });
  await shop.send({ to: "web", text: "web", request: true });
  await blog.send({ to: "#writers", text: "post", request: true });
  const { page } = await openDashboard(sandbox);
  assert.equal((await listSubjects(page, "#queued")).length, 5);
  await page.getByRole("link", { name: "shop", exact: true }).click();
  await page.getByRole("link", { name: "7 Queued" }).click();
  await waitForElement(page, "h1", "Requests");
  assert.equal((await listSubjects(page)).length, 7);
  await page.getByLabel("Chat", { exact: true }).fill("web");
  await page.keyboard.press("Enter");
  await page.waitForURL(/chat=web/);
  assert.deepEqual(await listSubjects(page), ["web"]);
  await page.getByRole("link", { name: "Failed 0" }).click();
  await waitForElement(page, ".empty", "None like that");
  await navigateToPage(page, "./?project=blog");
  assert.deepEqual(await listSubjects(page), ["post"]);
  await waitForElement(page, "#m8", "no member can take it");
});

Deno.test("an active run is shown, can be stopped individually, and reports its cost", async () => {
  await using sandbox = createSandbox();
  const lead = await connectStdioChat(sandbox, { name: "lead" });
  // The test acts as the agent's supervisor, so that no client is started.
  const mailbox = await openMailbox(sandbox.db);
  sandbox.defer(() => mailbox.store.close());
  const supervisor = createLocalMailboxClient(mailbox, createCallContext(OWNER));
  const terms = { edits: false, groups: [], tokens: [], maxParallel: 3, maxRuns: 4, maxDepth: 2 };
  await supervisor.call(operations.registerAgents, { agents: [{ name: "codex", ...terms }], hosts: true });
  async function start(id, draft) {
    const { id: message, thread_id: thread } = await lead.send({ to: "codex", ...draft });
    await supervisor.call(operations.startRun, { id, agent: "codex", message, thread });
  }
  await start("review", { text: "Review the diff", request: true });
  await start("audit", { text: "Audit the logins", request: true });
  await start("plain", { text: "Tell me a story" });

  const { page } = await openDashboard(sandbox);
  assert.deepEqual(await listSubjects(page, "#running"), ["Tell me a story", "Audit the logins", "Review the diff"]);
  await waitForElement(page, "#m1 .active-runs", /codex\s*\d+ s/);
  assert.equal(await page.locator(".gone").count(), 0);
  await page.locator("#m2").getByRole("button", { name: "Stop the run" }).click();
  await waitForElement(page, "#m2 .activity", "stopping");
  assert.deepEqual((await mailbox.store.read(listRuns)).filter(({ stop }) => stop).map(({ id }) => id), ["audit"]);

  const usage = { ms: 42_000, tokens: 18_300, cost_usd: 0.21 };
  await supervisor.call(operations.endRun, { id: "review", status: "done", text: "Two findings.", usage });
  await waitForElement(page, "#finished #m1 .runs", "ran 42 s, 18,300 tokens, $0.21");
  assert.match((await sandbox.run(["status"])).stdout, /done by codex · ran 42 s, 18,300 tokens, \$0\.21/);
  await supervisor.close();
  await waitForElement(page, "#stalled #m2", "not running");
});
