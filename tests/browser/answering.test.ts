import assert from "node:assert/strict";
import { connectStdioChat } from "../support/chat.ts";
import { startDashboard } from "../support/dashboard.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import {
  clickSendButton,
  locateDraftInput,
  navigateToPage,
  openDashboard,
  waitForElement,
  waitForLiveConnection,
} from "./browser.ts";

const locateReplyTarget = (page) => page.getByLabel("Answering");
const readText = async (page, selector) => (await page.locator(selector).innerText()).replace(/\s+/g, " ");

async function sendUserRequest(sandbox, to, text) {
  const { code, stderr } = await sandbox.run(["send", "--as", "human", "--to", to, "--request", text]);
  assert.equal(code, 0, stderr);
}

Deno.test("the composer targets a newly arrived question, and a reply closes it and marks it read", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: "Deploy to staging?", request: true });
  const { page } = await openDashboard(sandbox, "thread?id=1");
  const waiting = ana.send({ reply_to: 1, text: "And to production?", request: true, wait: 40 });
  await waitForElement(page, ".target", "2 wait for you");
  assert.equal(
    await locateReplyTarget(page).locator(":checked").textContent(),
    "#2 from ana, waits for you: And to production?",
  );
  await locateDraftInput(page).fill("done");
  await page.getByRole("button", { name: "Send and close" }).click();

  const { reply } = await waiting;
  assert.deepEqual([reply.reply_to, reply.status], [2, "done"]);
  await waitForElement(page, "#m2:not(.new) .progress", /done\s*by\s*you/);
  await waitForElement(page, "#m1.new .progress", /waiting on\s*you/);
  assert.equal(await locateReplyTarget(page).inputValue(), "1");
});

Deno.test("a draft reply keeps its target question, can be retargeted, and ends the wait when sent", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: "Run the tests?", request: true });
  const { page } = await openDashboard(sandbox, "thread?id=1");
  await locateDraftInput(page).fill("Yes");
  const waiting = ana.send({ reply_to: 1, text: "Drop the database?", request: true, wait: 40 });
  await waitForElement(page, ".target", "2 wait for you");
  assert.equal(await locateReplyTarget(page).inputValue(), "1");
  await locateReplyTarget(page).selectOption("2");
  await page.reload();
  await waitForLiveConnection(page);
  assert.equal(await locateReplyTarget(page).inputValue(), "2");
  await locateReplyTarget(page).selectOption("1");
  await clickSendButton(page);
  assert.equal((await waiting).reply.reply_to, 1);
});

Deno.test("a chat that needs input is shown as waiting for the user, who can reply from the request", async () => {
  await using sandbox = createSandbox();
  const [backend, docs] = [
    await connectStdioChat(sandbox, { name: "backend" }),
    await connectStdioChat(sandbox, { name: "docs" }),
  ];
  await sendUserRequest(sandbox, "backend,docs", "Ship it");
  const waiting = backend.send({ reply_to: 1, status: "needs_input", text: "Which version?", wait: 40 });
  const { page } = await openDashboard(sandbox, "requests");
  await waitForElement(page, ".item", /needs input\s*waiting on\s*you/);
  await page.locator(".item .open").click();
  await waitForLiveConnection(page);
  await locateDraftInput(page).fill("2.0");
  await clickSendButton(page);
  const { reply } = await waiting;
  assert.deepEqual([reply.text, reply.reply_to, reply.to], ["2.0", 2, ["backend"]]);
  assert.deepEqual(getMessageTexts(await docs.inbox()), ["Ship it"]);
});

Deno.test("a request shows the outcome of each assignee", async () => {
  await using sandbox = createSandbox();
  const chats = await Promise.all(["ana", "bob", "cy"].map((name) => connectStdioChat(sandbox, { name })));
  await sendUserRequest(sandbox, "ana,bob,cy", "Review this");
  for (const chat of chats) {
    await chat.send({ reply_to: 1, status: chat.name === "bob" ? "done" : "rejected", text: "so" });
  }
  const { page } = await openDashboard(sandbox);
  for (const address of ["timeline", "thread?id=1", "message?id=1", "search?q=review"]) {
    await navigateToPage(page, address);
    assert.equal(await readText(page, "#m1 .progress"), "Request rejected by ana cy done by bob", address);
  }
});

const readComposerFields = (page) =>
  page.locator("#composer").evaluate((form) => Object.fromEntries(new FormData(form)));

Deno.test("a whole draft survives a reload and a restart of ui", async () => {
  await using sandbox = createSandbox();
  const [ana] = [await connectStdioChat(sandbox, { name: "ana" }), await connectStdioChat(sandbox, { name: "bob" })];
  await ana.send({ to: "human", text: "Who reviews?", request: true });
  const { page, ui } = await openDashboard(sandbox, "thread?id=1");
  await locateDraftInput(page).fill("Both of you");
  await page.getByPlaceholder("name, #group").fill("ana, bob");
  await page.getByLabel("Status").selectOption("working");
  await page.getByRole("checkbox", { name: "Request" }).check();
  const draft = await readComposerFields(page);
  assert.deepEqual([draft.text, draft.to, draft.status, draft.request], ["Both of you", "ana, bob", "working", "on"]);
  await page.reload();
  await waitForLiveConnection(page);
  assert.deepEqual(await readComposerFields(page), draft);

  ui.child.kill("SIGINT");
  await ui.child.status;
  const home = page.url();
  await (await page.context().newPage()).goto((await startDashboard(sandbox)).link);
  // The old tab follows the new login by itself.
  await page.waitForURL((url) => url.href !== home && url.search === "?id=1");
  await waitForLiveConnection(page);
  assert.deepEqual(await readComposerFields(page), draft);
});

Deno.test("a send whose response was lost is stored once, also after a reload", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: "May I?", request: true });
  const { page } = await openDashboard(sandbox, "thread?id=1");
  await page.evaluate(() => {
    const real = fetch;
    globalThis.fetch = (url, options) =>
      real(url, options).then((response) =>
        options.method === "POST" ? Promise.reject(new TypeError("lost")) : response
      );
  });
  await locateDraftInput(page).fill("Yes");
  await clickSendButton(page);
  await waitForElement(page, ".problem", "did not answer");
  await page.reload();
  await waitForLiveConnection(page);
  assert.equal(await locateDraftInput(page).inputValue(), "Yes");
  await clickSendButton(page);
  await waitForElement(page, "#toast", "already been sent");
  assert.equal(await locateDraftInput(page).inputValue(), "");
  await locateDraftInput(page).fill("Yes");
  await clickSendButton(page);
  await waitForElement(page, "#toast", "Sent #3");
  assert.deepEqual(getMessageTexts(await ana.inbox()), ["Yes", "Yes"]);
});
