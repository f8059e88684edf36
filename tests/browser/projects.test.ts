import assert from "node:assert/strict";
import { connectStdioChat } from "../support/chat.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { clickSendButton, locateDraftInput, openDashboard, waitForElement, waitForLiveConnection } from "./browser.ts";

Deno.test("chats of the same name in two projects have separate pages, mail and addresses", async () => {
  await using sandbox = createSandbox();
  const { init } = createRepositoryFactory(sandbox);
  const [shop, blog] = await Promise.all(
    ["shop", "blog"].map((directory) =>
      connectStdioChat(sandbox, { cwd: init(directory), name: "backend", register: { groups: ["w"] } })
    ),
  );
  await shop.send({ to: "human", text: "From the shop" });
  await blog.send({ to: "human", text: "From the blog" });

  const { page } = await openDashboard(sandbox, "chats");
  await page.locator("#roster a", { hasText: "shop/backend" }).click();
  await waitForElement(page, "article", "From the shop");
  await waitForLiveConnection(page);
  assert.equal(await page.locator("article").count(), 1);
  assert.deepEqual(
    (await page.locator("#addresses option").evaluateAll((options) => options.map(({ value }) => value))).sort(),
    ["*", "blog/#w", "blog/backend", "shop/#w", "shop/backend"],
  );
  await locateDraftInput(page).fill("For the shop");
  await clickSendButton(page);
  await waitForElement(page, "article", "For the shop");
  assert.deepEqual([getMessageTexts(await shop.inbox()), getMessageTexts(await blog.inbox())], [["For the shop"], []]);
  assert.deepEqual(page.problems, []);
});
