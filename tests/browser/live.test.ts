import assert from "node:assert/strict";
import { connectStdioChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { sendMessages } from "../support/mail.ts";
import { startLossyProxy } from "../support/proxy.ts";
import { createSandbox } from "../support/sandbox.ts";
import { locateDraftInput, openDashboard, openPage, waitForElement, waitForLiveConnection } from "./browser.ts";

/** From now on, `states` in the page records each text of the badge. */
const watchBadge = (page) =>
  page.evaluate(() => {
    const badge = document.getElementById("connection");
    globalThis.states = [];
    new MutationObserver(() => states.push(badge.textContent)).observe(badge, { childList: true });
  });

const getTopOffset = async (page, selector) => Math.round((await page.locator(selector).boundingBox()).y);
const assertNear = (now, before) => assert.ok(Math.abs(now - before) <= 1, `moved from ${before} to ${now}`);

Deno.test("one event stream delivers all mail, and the badge stays live when a proxy closes it", async () => {
  await using sandbox = createSandbox();
  const proxy = await startLossyProxy(sandbox, await startServer(sandbox));
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  const { stdout } = await sandbox.run(["ui", "--remote", proxy.url, "--no-open"], {
    env: { MCPMESSAGE_TOKEN: OWNER_TOKEN },
  });
  const page = await openPage(sandbox, stdout.trim());
  await waitForLiveConnection(page);
  await watchBadge(page);
  let streams = 0;
  page.on("request", (request) => streams += request.url().endsWith("/events"));
  for (let count = 1; count <= 5; count++) {
    await ana.send({ to: "human", text: `mail ${count}` });
    await waitForElement(page, "main", `mail ${count}`);
  }
  assert.equal(streams, 0);
  await proxy.dropAll();
  await ana.send({ to: "human", text: "after the cut" });
  await waitForElement(page, "main", "after the cut");
  assert.deepEqual(await page.evaluate(() => states), []);
});

Deno.test(
  "an unresponsive server is shown as offline, and as live once it responds",
  { ignore: Deno.build.os === "windows" },
  async () => {
    await using sandbox = createSandbox();
    const { page, ui } = await openDashboard(sandbox);
    ui.child.kill("SIGSTOP");
    await waitForElement(page, "#connection", "Offline");
    ui.child.kill("SIGCONT");
    await waitForLiveConnection(page);
  },
);

Deno.test("the message being read keeps its scroll position when mail arrives", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await sendMessages(ana, 30, () => ({ to: "human", text: "old" }));
  const { page } = await openDashboard(sandbox, "timeline");
  await page.locator("#m5").scrollIntoViewIfNeeded();
  const before = await getTopOffset(page, "#m5");
  await sendMessages(ana, 40, () => ({ to: "human", text: "new\nand\nlonger" }));
  await waitForElement(page, "#m70");
  assertNear(await getTopOffset(page, "#m5"), before);
  await page.getByRole("button", { name: "New mail" }).click();
  assert.ok(await getTopOffset(page, "#m5") > before);
});

Deno.test("the composer keeps its position when replies arrive, and its statuses are current", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: "May I?", request: true });
  const { page } = await openDashboard(sandbox, "thread?id=1");
  await locateDraftInput(page).pressSequentially("I think");
  const before = [await getTopOffset(page, "#composer"), await getTopOffset(page, "#m1")];
  assert.equal(await page.getByLabel("Status").inputValue(), "done");
  await sendMessages(ana, 20, () => ({ reply_to: 1, text: "more\nto\nsay" }));
  await ana.send({ reply_to: 1, status: "cancelled", text: "Never mind" });
  await waitForElement(page, "#m22");
  assertNear(await getTopOffset(page, "#composer"), before[0]);
  assertNear(await getTopOffset(page, "#m1"), before[1]);
  await page.keyboard.type(" so");
  assert.equal(await locateDraftInput(page).inputValue(), "I think so");
  assert.deepEqual(await page.locator("[name=status] option:enabled").allTextContents(), [
    "No status",
    "Offer it again",
  ]);
  assert.deepEqual(page.problems, []);
});

Deno.test("a hidden tab notifies of items that need the user when notifications are enabled", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: "known already" });
  const { page } = await openDashboard(sandbox, "inbox", { permissions: ["notifications"] });
  await page.getByLabel("Notifications").click();
  await waitForElement(page, "#bell[aria-pressed=true]");
  // An automated browser has no desktop notifications, and its page is always visible.
  await page.evaluate(() => {
    globalThis.raised = [];
    globalThis.Notification = class extends Notification {
      constructor(...args) {
        super(...args);
        raised.push(this);
      }
    };
    document.hasFocus = () => false;
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await ana.send({ to: "human", text: "## May I <deploy>?\nDetails", request: true });
  await waitForElement(page, "#m2");
  await ana.send({ to: "ana", text: "not for the user" });
  await waitForElement(page, "#roster-ana .count");
  assert.deepEqual(await page.evaluate(() => raised.map(({ title, body }) => [title, body])), [
    ["ana: request", "May I <deploy>?"],
  ]);
  await page.evaluate(() => raised[0].onclick());
  await page.waitForURL(/thread\?id=2/);
});
