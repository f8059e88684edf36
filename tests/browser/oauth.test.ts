import assert from "node:assert/strict";
import { OWNER_TOKEN, startServer } from "../support/chat.ts";
import { createToken } from "../support/http.ts";
import {
  assertGrantRefreshed,
  connectOAuthClient,
  createClientProvider,
  DEPLOYMENTS,
  listGrants,
} from "../support/oauth.ts";
import { createSandbox } from "../support/sandbox.ts";
import { openPage, waitForElement, waitForLiveConnection } from "./browser.ts";

const MARKUP_NAME = '<img src=x onerror="alert(1)"> & Co';

/** Starts the page to which the consent page redirects. `referrers` has the `Referer` header of each request. */
function startCallbackServer(sandbox) {
  const referrers = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url, headers }) => {
    if (new URL(url).pathname === "/callback") referrers.push(headers.get("referer"));
    return new Response("Signed in");
  });
  sandbox.defer(() => server.shutdown());
  return { url: `http://127.0.0.1:${server.addr.port}/callback`, referrers };
}

const clickButton = (page, name) => page.getByRole("button", { name }).click();

async function waitForCallback(page) {
  await page.waitForURL(/\/callback\?/);
  assert.deepEqual(page.problems, []);
  return new URL(page.url());
}

Deno.test("behind nginx with TLS, a teammate approves with a chat token, and the client sends and refreshes", async () => {
  await using sandbox = createSandbox();
  const [deployment, callback] = [await DEPLOYMENTS.tls_proxy(sandbox), startCallbackServer(sandbox)];
  const [server] = deployment.servers;
  const chatToken = await createToken(server, "bob");

  async function approve({ href }) {
    const page = await openPage(sandbox, href, { ignoreHTTPSErrors: true });
    assert.equal(await page.locator("#client-name").innerText(), MARKUP_NAME);
    assert.equal(await page.locator("#redirect-host").innerText(), new URL(callback.url).host);
    await waitForElement(page, "#loopback-warning");
    await clickButton(page, "Deny");
    assert.equal((await waitForCallback(page)).searchParams.get("error"), "access_denied");

    await page.goto(href);
    await page.getByLabel("Your chat token").fill(OWNER_TOKEN);
    await clickButton(page, "Approve");
    await waitForElement(page, ".problem", "is not a chat token");
    await page.getByLabel("Your chat token").fill(chatToken);
    await page.keyboard.press("Enter");
    return await waitForCallback(page);
  }
  const call = await connectOAuthClient(sandbox, deployment, approve, createClientProvider(callback.url, MARKUP_NAME));
  await call("register_chat", { name: "bob" });
  assert.match(await call("send", { to: "human", text: "before the refresh" }), /#1/);
  deployment.expireAccessTokens();
  assert.match(await call("send", { to: "human", text: "after the refresh" }), /#2/);
  await assertGrantRefreshed(server, "bob");
});

Deno.test("once the owner logs in, the consent page creates or picks a token, and leaks no login path", async () => {
  await using sandbox = createSandbox();
  const [server, callback] = [await startServer(sandbox), startCallbackServer(sandbox)];
  await createToken(server, "bob");
  let page;

  async function approveWithNewToken({ href }) {
    page = await openPage(sandbox, href);
    await waitForElement(page, "pre", `mcpmessage ui --remote ${server.url}`);
    const login = await sandbox.run(["ui", "--remote", server.url, "--no-open"], {
      env: { MCPMESSAGE_TOKEN: OWNER_TOKEN },
    });
    const dashboard = await page.context().newPage();
    await dashboard.goto(login.stdout.trim());
    await waitForLiveConnection(dashboard);
    await dashboard.close();

    await page.getByLabel("Name of the new token").fill("bob");
    await clickButton(page, "Approve");
    await waitForElement(page, ".problem", 'There is a token for "bob"');
    await page.getByLabel("Name of the new token").fill("web");
    await clickButton(page, "Approve");
    return await waitForCallback(page);
  }
  async function approveWithExistingToken({ href }) {
    await page.goto(href, { waitUntil: "commit" });
    await page.getByLabel("bob").check();
    await clickButton(page, "Approve");
    return await waitForCallback(page);
  }
  for (const [name, approve] of Object.entries({ web: approveWithNewToken, bob: approveWithExistingToken })) {
    const call = await connectOAuthClient(sandbox, server, approve, createClientProvider(callback.url));
    await call("register_chat", { name });
    assert.equal((await listGrants(server, name)).length, 1);
  }
  assert.deepEqual(callback.referrers, [null, null]);
});
