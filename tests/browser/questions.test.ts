import assert from "node:assert/strict";
import { clickSendButton, locateDraftInput, waitForElement, waitForLiveConnection } from "./browser.ts";
import { clickButton, DESKTOP_VIEWPORT, shareDashboard, waitForRemoval } from "./shared_dashboard.ts";

const createProject = shareDashboard();

const locateAnswerInput = (page, { id }) => page.getByLabel(`Answer #${id}`, { exact: true });
const listTexts = async (chat) => (await chat.readMail()).map(({ text }) => text);
const waitForValue = async (locator, expected) =>
  locator.page().waitForFunction(([field, value]) => field.value === value, [await locator.elementHandle(), expected]);

async function answerQuestion(page, question, text) {
  await locateAnswerInput(page, question).fill(text);
  await page.keyboard.press("Control+Enter");
  await waitForRemoval(page, `#answer-${question.id}`);
}

Deno.test("a reply with a status to a plain message has a row, on the overview and in status", async () => {
  const { page, user, connectChat, open, readStatus } = await createProject();
  const ana = await connectChat("ana");
  const replies = [];
  for (const status of ["needs_input", "failed", "done"]) {
    const { id } = await user.send({ to: "ana", text: "Look at the cart" });
    replies.push({ status, ...await ana.send({ reply_to: id, status, text: `Reply ${status}.` }) });
  }
  await open();
  const printed = await readStatus();
  for (const { id, status } of replies) {
    await waitForElement(page, `#needs_you #m${id}`, new RegExp(`${status.replace("_", " ")}\\s*Reply ${status}`));
    assert.match(printed, new RegExp(`· ${status.replace("_", " ")}\n.*Reply ${status}`));
  }
  assert.match(printed, /^Needs you \(3\)/);
});

Deno.test("a worker's question to the user about its lead's request needs the user, and only the worker gets the answer", async () => {
  const { page, connectChat, open, readStatus } = await createProject();
  const [lead, worker] = [await connectChat("lead"), await connectChat("worker")];
  const { id } = await lead.send({ to: "worker", text: "Migrate the table", request: true });
  await worker.readMail();
  const question = await worker.send({ to: "human", reply_to: id, status: "needs_input", text: "Drop the column?" });
  await open();
  await waitForElement(page, `#needs_you #m${id}`, /Drop the column\?.*waiting on\s*you/s);
  assert.match(await readStatus(), /^Needs you \(1\)[^]*needs input: \S+ asked you/);
  await open(`thread?id=${id}`);
  await locateDraftInput(page).fill("Keep it");
  await clickSendButton(page);
  await waitForElement(page, `#m${id} .progress`, "working");
  assert.deepEqual((await worker.readMail()).map(({ text, reply_to }) => [text, reply_to]), [["Keep it", question.id]]);
  assert.deepEqual(await listTexts(lead), []);
});

Deno.test("a question is answered by itself after another chat's remark in its thread", async () => {
  const { page, connectChat, open } = await createProject();
  const [api, web] = [await connectChat("api"), await connectChat("web")];
  const question = await api.send({ to: "human", text: "Which port?" });
  const remark = await web.send({ to: "human", reply_to: question.id, text: "I use 8080." });
  await open();
  await answerQuestion(page, question, "9000");
  assert.deepEqual([await listTexts(api), await listTexts(web)], [["9000"], []]);
  await waitForElement(page, `#needs_you #m${remark.id}`, "I use 8080.");
});

Deno.test("each assignee's question on one request has its own row", async () => {
  const { page, user, connectChat, open } = await createProject();
  const [api, web] = [await connectChat("api"), await connectChat("web")];
  const { id } = await user.send({ to: ["api", "web"], text: "Ship it", request: true });
  const first = await api.send({ reply_to: id, status: "needs_input", text: "Which version?" });
  const second = await web.send({ reply_to: id, status: "needs_input", text: "Which theme?" });
  await open();
  await answerQuestion(page, first, "2.0");
  await answerQuestion(page, second, "Dark");
  assert.deepEqual([await listTexts(api), await listTexts(web)], [["Ship it", "2.0"], ["Ship it", "Dark"]]);
});

Deno.test("a question stays first after progress notes and newer mail, and only shown messages are marked read", async () => {
  const { page, user, connectChat, open } = await createProject();
  const ana = await connectChat("ana");
  const { id } = await user.send({ to: "ana", text: "Migrate", request: true });
  await ana.send({ reply_to: id, status: "needs_input", text: "Which database?" });
  for (let count = 1; count <= 35; count++) await ana.send({ reply_to: id, status: "working", text: `Step ${count}` });
  for (let count = 1; count <= 6; count++) await ana.send({ to: "human", text: `Note ${count}` });
  await open();
  await waitForElement(page, "#needs_you .row:first-child", "Which database?");
  await clickButton(page, `#m${id}`, "Mark as read");
  await waitForElement(page, `#running #m${id}`);
  const unread = await listTexts(user);
  assert.deepEqual(["Which database?", "Step 1", "Step 35"].map((text) => unread.includes(text)), [false, true, false]);
});

Deno.test("a question has one draft while its chat writes again, in its thread and in a second tab", async () => {
  const { page, connectChat, open } = await createProject();
  const ana = await connectChat("ana");
  const question = await ana.send({ to: "human", text: "Blue or red?" });
  await open();
  await locateAnswerInput(page, question).pressSequentially("Blue");
  await ana.send({ reply_to: question.id, text: "Red is cheaper." });
  await waitForElement(page, `#m${question.id}`, "Red is cheaper.");
  await page.keyboard.type(", please");
  assert.equal(await page.locator(".row").count(), 1);
  await page.locator(".row .open").click();
  await page.waitForURL(/thread/);
  await waitForValue(locateDraftInput(page), "Blue, please");

  const tab = await page.context().newPage();
  await tab.goto(page.url());
  await open("./", tab);
  await waitForValue(locateAnswerInput(tab, question), "Blue, please");
  await locateAnswerInput(tab, question).fill("Red");
  await tab.close();
  await waitForValue(locateDraftInput(page), "Red");
  await clickSendButton(page);
  await waitForValue(locateDraftInput(page), "");
  assert.deepEqual(await listTexts(ana), ["Red"]);
});

Deno.test("Send and close without text leaves a question open", async () => {
  const { page, connectChat, open } = await createProject();
  const ana = await connectChat("ana");
  const question = await ana.send({ to: "human", text: "May I force-push?", request: true });
  await open();
  await clickButton(page, `#m${question.id}`, "Send and close");
  await waitForElement(page, ".problem", "needs an answer");
  assert.deepEqual(await listTexts(ana), []);
  await answerQuestion(page, question, "No");
  assert.deepEqual(await listTexts(ana), ["No"]);
});

Deno.test("a report that starts with a Summary heading shows its first sentence", async () => {
  const { page, user, connectChat, open, readStatus } = await createProject();
  const ana = await connectChat("ana");
  const { id } = await user.send({ to: "ana", text: "Review the cart", request: true });
  await ana.send({ reply_to: id, status: "done", text: "## Summary\n\nThe total is off by a cent. It rounds twice." });
  await open();
  assert.equal(await page.locator(".outcome").textContent(), "The total is off by a cent.");
  assert.match(await readStatus(), /│ The total is off by a cent\.\n/);
});

Deno.test("on a phone an empty composer takes one line until it gets the focus", async () => {
  const { page, connectChat, open } = await createProject();
  const { id } = await (await connectChat("ana")).send({ to: "human", text: "May I deploy?", request: true });
  await page.setViewportSize({ width: 390, height: 800 });
  for (const address of ["./", "timeline", `thread?id=${id}`]) {
    await open(address);
    const { height } = await page.locator(".composer").boundingBox();
    assert.ok(height < 56, `The composer of ${address} is ${height} px high.`);
    await page.locator(".composer textarea").click();
    await page.locator(".composer [type=submit]").waitFor();
  }
  await locateDraftInput(page).fill("Yes");
  await page.reload();
  await waitForLiveConnection(page);
  assert.ok(await page.locator(".composer [type=submit]").isVisible());
  await page.setViewportSize(DESKTOP_VIEWPORT);
  assert.deepEqual(page.problems, []);
});
