import assert from "node:assert/strict";
import { join } from "node:path";
import { startServer } from "../support/chat.ts";
import { createToken } from "../support/http.ts";
import {
  approveWithChatToken,
  assertGrantRefreshed,
  connectOAuthClient,
  DEPLOYMENTS,
  listGrants,
} from "../support/oauth.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/timeouts.ts";
import { createRawClient } from "./local_server.ts";

const createFetch = ({ url }) => (path, init) => fetch(new URL(path, url), init);

Deno.test("on loopback the SDK's client signs in without options, and the grant is listed but not exported", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const chatToken = await createToken(server, "bob");
  const call = await connectOAuthClient(sandbox, server, (url) => approveWithChatToken(url, chatToken));
  await call("register_chat", { name: "bob" });
  assert.match(
    (await sandbox.run(["token", "list"])).stdout,
    /^bob .*\n {2}OAuth grant to "Test client" at 127\.0\.0\.1:9 {2}created 2\S+ {2}refreshed 2\S+\n$/,
  );
  assert.doesNotMatch(server.stderr.text(), /mcpm_/);

  const db = ["--db", join(sandbox.root, "imported.kv")];
  assert.equal((await sandbox.run(["import", ...db], { input: (await sandbox.run(["export"])).stdout })).code, 0);
  assert.match((await sandbox.run(["token", "list", ...db])).stdout, /^bob .*\n$/);
});

Deno.test("behind a proxy without --public-url OAuth is off, and an insecure URL is a usage error", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox, { args: ["--allow-host", "mail.example.test"] });
  await server.stderr.find(/OAuth is off/);
  const challenge = await fetch(`${server.url}/mcp`);
  assert.equal(challenge.headers.get("www-authenticate"), "Bearer", await challenge.text());
  for (const path of ["/.well-known/oauth-protected-resource/mcp", "/register"]) {
    const response = await fetch(server.url + path);
    assert.equal(response.status, 404);
    assert.match((await response.json()).error_description, /--public-url/);
  }
  for (const url of ["http://mail.example.test", "https://mail.example.test/mail"]) {
    const { code, stderr } = await sandbox.run(["--transport", "http"], { env: { MCPMESSAGE_PUBLIC_URL: url } });
    assert.equal(code, 2);
    assert.match(stderr, /--public-url must be/);
  }
});

Deno.test("on two instances the SDK's client signs in, sends and refreshes, until its token is revoked", async () => {
  await using sandbox = createSandbox();
  const deployment = await DEPLOYMENTS.two_instances(sandbox);
  const [server] = deployment.servers;
  const chatToken = await createToken(server, "bob");
  const call = await connectOAuthClient(sandbox, deployment, (url) => approveWithChatToken(url, chatToken));
  await call("register_chat", { name: "bob" });
  assert.match(await call("send", { to: "human", text: "before the refresh" }), /#1/);
  deployment.expireAccessTokens();
  assert.match(await call("send", { to: "human", text: "after the refresh" }), /#2/);
  await assertGrantRefreshed(server, "bob");

  assert.equal((await sandbox.run(["token", "revoke", "bob"])).code, 0);
  for (const _ of deployment.servers) {
    await assert.rejects(call("send", { to: "human", text: "after the revocation" }), /revoked|Unauthorized/);
  }
});

Deno.test("when two instances get one code or refresh token at once, one exchange succeeds and the grant ends", async () => {
  await using sandbox = createSandbox();
  const deployment = await DEPLOYMENTS.two_instances(sandbox);
  const [server] = deployment.servers;
  const instanceFetches = deployment.servers.map(createFetch);
  const client = await createRawClient(deployment.url, await createToken(server, "bob"), createFetch(deployment));
  for (let round = 0; round < 3; round++) {
    const [code, { refresh_token }] = [await client.createCode(), await client.signIn()];
    for (
      const exchange of [
        (send) => client.exchangeCode(code, {}, send),
        (send) => client.refresh(refresh_token, {}, send),
      ]
    ) {
      const responses = await Promise.all(instanceFetches.map(exchange));
      assert.deepEqual(responses.map(({ status }) => status).sort(), [200, 400]);
      const { access_token } = responses.find(({ status }) => status === 200);
      for (const send of instanceFetches) assert.equal(await client.getMcpStatus(access_token, send), 401);
    }
  }
  assert.deepEqual(await listGrants(server, "bob"), []);

  const { access_token } = await client.signIn();
  assert.equal(await client.getMcpStatus(access_token, instanceFetches[0]), 200);
  await client.postForm("/revoke", { token: access_token }, instanceFetches[1]);
  await waitUntil(async () => await client.getMcpStatus(access_token, instanceFetches[0]) === 401, "the revocation");
});
