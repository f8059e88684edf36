import assert from "node:assert/strict";
import { operations } from "../../lib/operations/operations.ts";
import { clickSendButton, locateDraftInput, waitForElement, waitForLiveConnection } from "./browser.ts";
import { clickButton, shareDashboard } from "./shared_dashboard.ts";

const createProject = shareDashboard();

const JOB = { to: "#dev", text: "Fix the build", request: true };
const listStatuses = async (chat) => (await chat.readMail()).map(({ from, status }) => [from, status]);
const listRowIds = (page) => page.locator(".item").evaluateAll((items) => items.map(({ id }) => Number(id.slice(1))));

/** Creates a job of `lead` that `worker` has failed. */
async function createFailedJob({ connectChat }) {
  const [lead, worker] = [await connectChat("lead"), await connectChat("worker", ["dev"])];
  const { id } = await lead.send(JOB);
  await worker.send({ reply_to: id, status: "failed", text: "No disk" });
  await lead.readMail();
  return { id, lead, worker };
}

Deno.test("a double click on Offer it again reopens a chat's job once, and Cancel it closes the job", async () => {
  const fixture = await createProject();
  const { page, open } = fixture;
  const { id, lead } = await createFailedJob(fixture);
  await open();
  await page.getByRole("button", { name: "Offer it again" }).dblclick();
  await waitForElement(page, `#queued #m${id}`);
  assert.deepEqual(await listStatuses(lead), [["human", "open"]]);
  await clickButton(page, `#m${id}`, "Cancel it");
  await waitForElement(page, `#finished #m${id}`, "cancelled");
  assert.deepEqual(await listStatuses(lead), [["human", "cancelled"]]);
});

Deno.test("Offer it again on a stale page does not reopen a job that has been done since", async () => {
  const fixture = await createProject();
  const { page, open } = fixture;
  const { id, lead, worker } = await createFailedJob(fixture);
  await open();
  await page.evaluate(() => {
    const realFetch = fetch;
    globalThis.fetch = (url, options) => {
      if (options.method === "POST") globalThis.fetch = realFetch;
      return options.method === "POST" ? realFetch(url, options) : Promise.reject(new TypeError("offline"));
    };
  });
  await lead.send({ reply_to: id, status: "open" });
  await worker.send({ reply_to: id, status: "done" });
  await clickButton(page, `#failed #m${id}`, "Offer it again");
  await waitForElement(page, "#toast", "has changed since the page showed it, and is now done");
  await waitForElement(page, `#finished #m${id}`);
});

Deno.test("a chat's finished request can be reopened from its thread", async () => {
  const { page, connectChat, open } = await createProject();
  const [lead, worker] = [await connectChat("lead"), await connectChat("worker")];
  const { id } = await lead.send({ to: "worker", text: "Review", request: true });
  await worker.send({ reply_to: id, status: "done" });
  await open(`thread?id=${id}`);
  await page.getByLabel("Status").selectOption("open");
  await clickSendButton(page);
  await waitForElement(page, `#m${id} .progress`, /waiting on\s*\S*worker/);
  assert.deepEqual((await listStatuses(lead)).at(-1), ["human", "open"]);
});

Deno.test("a job for a group without members needs a project, and is queued in the selected one", async () => {
  const { page, project, connectChat, open } = await createProject();
  await connectChat("lead");
  await open("timeline");
  assert.equal(await page.getByLabel("Project", { exact: true }).inputValue(), project);
  await locateDraftInput(page).fill("Build the release");
  await page.getByPlaceholder("name, #group").fill("#builders");
  await page.getByRole("checkbox", { name: "Request" }).check();
  await page.getByLabel("Project", { exact: true }).selectOption("");
  await clickSendButton(page);
  await waitForElement(page, ".problem", "Choose the project");
  await page.getByLabel("Project", { exact: true }).selectOption(project);
  await clickSendButton(page);
  await waitForElement(page, "#toast", `${project}/#builders`);
  const builder = await connectChat("builder", ["builders"]);
  const { messages } = await builder.client.call(operations.inbox, { claim: true });
  assert.deepEqual(messages.map(({ text }) => text), ["Build the release"]);
});

Deno.test("the selected project holds on every page until All projects is selected", async () => {
  const [shop, blog] = [await createProject(), await createProject()];
  const { page } = shop;
  const sendQuestion = async ({ connectChat }) =>
    (await (await connectChat("ana")).send({ to: "human", text: "Walrus?", request: true })).id;
  const [shopId, blogId] = [await sendQuestion(shop), await sendQuestion(blog)];
  await shop.open();
  await waitForElement(page, ".elsewhere", `outside ${shop.project}`);
  const openTab = async (name, path) => {
    await page.locator("#tabs").getByRole("link", { name }).click();
    await page.waitForURL((url) => url.pathname.endsWith(path) && !url.search);
    await waitForLiveConnection(page);
  };
  for (const [name, path] of [["Timeline", "timeline"], ["For you", "inbox"], ["Requests", "requests"]]) {
    await openTab(name, path);
    assert.deepEqual(await listRowIds(page), [shopId], name);
  }
  await page.locator(".item .open").click();
  await page.waitForURL(/thread/);
  await openTab("Chats", "chats");
  assert.deepEqual(
    await page.locator(".profile h2, #roster bdi").allTextContents(),
    Array(2).fill(`${shop.project}/ana`),
  );
  await page.getByLabel("Search all mail").fill("walrus");
  await page.keyboard.press("Enter");
  await page.waitForURL(/search/);
  await waitForLiveConnection(page);
  assert.deepEqual(await listRowIds(page), [shopId]);
  await page.getByRole("link", { name: "All projects" }).click();
  await waitForElement(page, `#m${blogId}`);
  await openTab("For you", "inbox");
  assert.deepEqual((await listRowIds(page)).slice(0, 2), [blogId, shopId]);
  assert.deepEqual(page.problems, []);
});
