import assert from "node:assert/strict";
import { connectHttpChat, connectStdioChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { createLoginLink, startDashboard } from "../support/dashboard.ts";
import { getMessageTexts } from "../support/mail.ts";
import { startTlsProxy } from "../support/nginx.ts";
import { createSandbox } from "../support/sandbox.ts";
import {
  clickSendButton,
  locateDraftInput,
  logOut,
  navigateToPage,
  openDashboard,
  openPage,
  waitForElement,
  waitForLiveConnection,
} from "./browser.ts";

const runUiAsOwner = (sandbox, url, args, env) =>
  sandbox.run(["ui", "--remote", url, ...args], { env: { MCPMESSAGE_TOKEN: OWNER_TOKEN, ...env } });
const waitForLoginPage = (page) => waitForElement(page, "h1", "Log in with a link");

Deno.test("logout ends only this browser's logins, and the server's root URL resolves an existing login", async () => {
  await using sandbox = createSandbox();
  const { url } = await startServer(sandbox);
  await (await connectStdioChat(sandbox, { name: "ana" })).send({ to: "human", text: "the secret plan" });
  const other = await openPage(sandbox, await createLoginLink(sandbox, url));
  const page = await openPage(sandbox, await createLoginLink(sandbox, url));
  await waitForLiveConnection(page);
  const first = page.url();
  await page.goto(await createLoginLink(sandbox, url));
  await waitForLiveConnection(page);
  const second = page.url();
  await page.goto(url);
  await page.waitForURL(second);
  await waitForLiveConnection(page);

  await navigateToPage(page, "download?id=9");
  await waitForElement(page, ".problem", "no message #9");
  await page.goto(second);
  await logOut(page);
  // Deferred, because a navigation during `evaluate` destroys the context before it returns.
  await page.evaluate(() => void setTimeout(() => history.back(), 50));
  await page.waitForURL(second);
  await waitForLoginPage(page);
  assert.equal((await page.goto(first)).status(), 401);
  await other.reload();
  await waitForElement(other, "main", "the secret plan");
});

Deno.test("the owner ends all logins, from a page or from the command line, and open pages close", async () => {
  await using sandbox = createSandbox();
  const { url } = await startServer(sandbox);
  const openLoggedInPage = async () => {
    const page = await openPage(sandbox, await createLoginLink(sandbox, url));
    await waitForLiveConnection(page);
    return page;
  };
  const [phone, desk] = [await openLoggedInPage(), await openLoggedInPage()];
  await logOut(desk, "Log out everywhere");
  await waitForLoginPage(phone);

  const [page, unused] = [await openLoggedInPage(), await createLoginLink(sandbox, url)];
  const refused = await runUiAsOwner(sandbox, url, ["--logout"], { MCPMESSAGE_TOKEN: "wrong" });
  assert.match(refused.stderr, /missing, wrong or revoked/);
  assert.equal((await runUiAsOwner(sandbox, url, ["--logout"])).code, 0);
  await waitForLoginPage(page);
  await page.goto(unused);
  await waitForElement(page, ".problem", "has been used");

  const local = await openDashboard(sandbox);
  assert.equal((await sandbox.run(["ui", "--logout"])).code, 0);
  await waitForLoginPage(local.page);
});

Deno.test("the private page that ui opens logs the browser in", async () => {
  await using sandbox = createSandbox();
  const { stderr } = await startDashboard(sandbox, [], { env: { PATH: sandbox.project } });
  await stderr.find(/No browser was opened/);
  await waitForLiveConnection(await openPage(sandbox, `file://${sandbox.home}/.mcpmessage/login.html`));
});

Deno.test("behind nginx with TLS, a link logs in, mail appears live and a reply is sent", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const proxy = await startTlsProxy(sandbox, server);
  const page = await openPage(sandbox, await createLoginLink(sandbox, proxy.url, { DENO_CERT: proxy.certificate }), {
    ignoreHTTPSErrors: true,
  });
  await waitForLiveConnection(page);
  assert.match(page.url(), /^https:/);
  assert.deepEqual((await page.context().cookies()).map(({ secure }) => secure), [true, true]);
  const ana = await connectHttpChat(sandbox, server, { name: "ana" });
  await ana.send({ to: "human", text: "through the proxy" });
  await waitForElement(page, "main", "through the proxy");
  await navigateToPage(page, "thread?id=1");
  await locateDraftInput(page).fill("and back");
  await clickSendButton(page);
  assert.deepEqual(getMessageTexts(await ana.inbox({ wait: 20 })), ["and back"]);
  assert.deepEqual(page.problems, []);
});
