import assert from "node:assert/strict";
import { agentTest, encodeScript, installStubClient } from "../agents/agents.ts";
import { connectStdioChat } from "../support/chat.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { clickSendButton, locateDraftInput, navigateToPage, openDashboard, waitForElement } from "./browser.ts";
import { clickButton } from "./shared_dashboard.ts";

async function sendToAgent(page, text, project, isRequest = true) {
  await navigateToPage(page, "timeline");
  await locateDraftInput(page).fill(text);
  await page.getByPlaceholder("name, #group").fill("helper");
  await page.getByRole("checkbox", { name: "Request" }).setChecked(isRequest);
  await page.getByLabel("Project", { exact: true }).selectOption(project);
  await clickSendButton(page);
}

agentTest("the dashboard of the ui command controls an agent that works in every project", async (t) => {
  await using sandbox = createSandbox();
  const agents = installStubClient(sandbox);
  await agents.add("helper", ["--everywhere"]);
  const { init } = createRepositoryFactory(sandbox);
  const [shop, blog] = [init("shop"), init("blog")];
  // No chat stays running, so only the `ui` process can start the supervisor.
  await Promise.all([shop, blog].map(async (cwd) => (await connectStdioChat(sandbox, { cwd, name: "lead" })).close()));
  await agents.idle();
  const { page } = await openDashboard(sandbox);
  const gate = agents.gate();

  await t.step("a request without a project is refused", async () => {
    await sendToAgent(page, "Review", "");
    await waitForElement(page, ".problem", "works in every project. Choose one.");
  });

  await t.step("a request starts a run in the selected project's directory, which its row names", async () => {
    await sendToAgent(page, encodeScript({ until: gate.path }), "shop");
    await waitForElement(page, "#toast", "Starting helper");
    assert.equal((await agents.started(1)).cwd, shop);
    await navigateToPage(page, "./?project=shop");
    await waitForElement(page, "#running #m1 .directory", shop);
    await navigateToPage(page, "chats?project=");
    await waitForElement(page, ".profile", /helper\s*active/);
    await navigateToPage(page, "./?project=shop");
  });

  await t.step("a run that the user stops is finished, not failed", async () => {
    await clickButton(page, "#m1", "Stop the run");
    await waitForElement(page, "#finished #m1 .progress", /stopped\s*for\s*helper/);
    assert.match(
      (await sandbox.run(["status"])).stdout,
      new RegExp(`^Finished \\(1\\)[^]*stopped for helper.* in ${shop}`),
    );
  });

  await t.step("Offer it again starts a new run in the same directory", async () => {
    await agents.idle();
    gate.open();
    await clickButton(page, "#m1", "Offer it again");
    await waitForElement(page, "#finished #m1 .progress", /done\s*by\s*helper/);
    assert.equal((await agents.started(2)).cwd, shop);
  });

  await t.step("the answer to a plain message has a row in its project", async () => {
    await sendToAgent(page, "Hello", "blog", false);
    assert.equal((await agents.started(3)).cwd, blog);
    await navigateToPage(page, "./?project=blog");
    await waitForElement(page, "#needs_you .row", /re: Hello/);
    assert.deepEqual(await page.locator(".row .directory").allTextContents(), [blog]);
  });
  assert.deepEqual(page.problems, []);
});
