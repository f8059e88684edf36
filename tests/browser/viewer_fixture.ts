// One `ui` process and one page for all tests of a file. Each test sends its own messages.
import assert from "node:assert/strict";
import { openLocalMailbox } from "../mail/local_mailbox.ts";
import { createSandbox } from "../support/sandbox.ts";
import { navigateToPage, openDashboard } from "./browser.ts";
import { DESKTOP_VIEWPORT } from "./shared_dashboard.ts";

export const PHONE_VIEWPORT = { width: 390, height: 800 };

/** Returns an object with `page`, `sandbox`, `local` (the mailbox) and `ana` (a chat) while the file's tests run. */
export function createViewerFixture() {
  const dashboard = {
    /** Sends `draft` to the user and returns its id. `draft.files` maps each name to text or bytes. */
    async sendMessage({ files, ...draft }) {
      const attachments = files && Object.entries(files).map(([name, content]) => ({
        name,
        bytes: typeof content === "string" ? new TextEncoder().encode(content) : content,
      }));
      return (await dashboard.ana.send({ to: ["human"], files: attachments, ...draft })).id;
    },
    /** Sends `draft` like `sendMessage`, and opens the message's page. */
    async openMessage(draft) {
      const id = await dashboard.sendMessage(draft);
      await navigateToPage(dashboard.page, `message?id=${id}`);
      return id;
    },
    listTexts: (selector) => dashboard.page.locator(selector).allTextContents(),
    /** Clicks the first link named `name` and waits for the page that it loads. */
    followLink: (name) => loadPage(() => dashboard.page.getByRole("link", { name }).first().click()),
    /** Submits `value` in the field with `label` and waits for the page that it loads. */
    async submitField(label, value) {
      await dashboard.page.getByLabel(label, { exact: true }).fill(value);
      await loadPage(() => dashboard.page.keyboard.press("Enter"));
    },
    isInViewport: (selector) =>
      dashboard.page.locator(selector).first().evaluate((element) => {
        const { top, left } = element.getBoundingClientRect();
        return top >= 0 && top < innerHeight && left >= 0 && left < innerWidth;
      }),
  };
  const loadPage = (navigate) => Promise.all([dashboard.page.waitForEvent("load"), navigate()]);

  Deno.test.beforeAll(async () => {
    const sandbox = createSandbox();
    const { page } = await openDashboard(sandbox);
    const local = await openLocalMailbox(sandbox.db);
    sandbox.defer(() => local[Symbol.asyncDispose]());
    Object.assign(dashboard, { sandbox, page, local, ana: await local.chat("ana") });
  });
  Deno.test.beforeEach(() => dashboard.page.setViewportSize(DESKTOP_VIEWPORT));
  Deno.test.afterEach(() => assert.deepEqual(dashboard.page.problems.splice(0), []));
  Deno.test.afterAll(() => dashboard.sandbox[Symbol.asyncDispose]());
  return dashboard;
}
