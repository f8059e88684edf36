// One `ui` process and one login for all tests of a file. Each test has a project of its own, whose chats run in the
// test's process.
import { createCallContext, OWNER } from "../../lib/mail/model/call_context.ts";
import { openMailbox } from "../../lib/mail/open_mailbox.ts";
import { createLocalMailboxClient } from "../../lib/operations/mailbox_client.ts";
import { operations } from "../../lib/operations/operations.ts";
import { createSandbox } from "../support/sandbox.ts";
import { navigateToPage, openDashboard, waitForLiveConnection } from "./browser.ts";

export const DESKTOP_VIEWPORT = { width: 1280, height: 900 };

/** Returns a function that starts a test: it creates a project, and returns helpers for it. */
export function shareDashboard() {
  let shared;
  let projectCount = 0;
  Deno.test.afterAll(async () => await (await shared)?.sandbox[Symbol.asyncDispose]());

  async function start() {
    const sandbox = createSandbox();
    const { page } = await openDashboard(sandbox, undefined, { viewport: DESKTOP_VIEWPORT });
    const mailbox = await openMailbox(sandbox.db);
    sandbox.defer(() => mailbox.store.close());
    return { sandbox, page, mailbox };
  }

  return async function createProject() {
    const { sandbox, page, mailbox } = await (shared ??= start());
    const project = `project${++projectCount}`;

    function connect(session) {
      const client = createLocalMailboxClient(mailbox, createCallContext(OWNER, session, { project }));
      return {
        client,
        send: (args) => client.call(operations.send, { ...args, to: args.to && [args.to].flat() }),
        readMail: async () => (await client.call(operations.inbox, {})).messages,
      };
    }

    return {
      sandbox,
      page,
      project,
      user: connect({ user: "interactive" }),
      connect,
      async connectChat(name, groups) {
        const chat = connect();
        await chat.client.call(operations.register, { name, groups });
        return chat;
      },
      /** Opens `address` with the project selected. */
      async open(address = "./", tab = page) {
        const url = new URL(address, page.url());
        url.searchParams.set("project", project);
        await navigateToPage(tab, url.href);
        await waitForLiveConnection(tab);
      },
      readStatus: async () => (await sandbox.run(["status", "--project", project])).stdout,
    };
  };
}

export const clickButton = (page, selector, name) => page.locator(selector).getByRole("button", { name }).click();
export const waitForRemoval = (page, selector) => page.locator(selector).waitFor({ state: "detached" });
