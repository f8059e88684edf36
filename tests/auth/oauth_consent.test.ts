import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { computeCsrfToken } from "../../lib/dashboard/login_store.ts";
import { OAUTH_LIMITS } from "../../lib/limits.ts";
import { listTokens } from "../../lib/mail/commands/manage_tokens.ts";
import { OWNER_TOKEN } from "../support/chat.ts";
import { createRange } from "../support/mail.ts";
import { approveWithChatToken, postConsent } from "../support/oauth.ts";
import { ISSUER, openLocalServer, REDIRECT_URI } from "./local_server.ts";

/** Fails the test if the store is written to from now on. */
function forbidWrites({ mailbox }) {
  const writes = [];
  const transact = mailbox.store.transact.bind(mailbox.store);
  mailbox.store.transact = (work) => writes.push(work) && transact(work);
  return { [Symbol.dispose]: () => assert.equal(writes.length, 0, "store transactions") };
}

async function logInOwner({ logins, formatAuthorizationUrl }) {
  const login = await logins.redeemCode(await logins.createCode(), "browser");
  return {
    url: formatAuthorizationUrl({}, `/ui/${login.path}/authorize`),
    headers: { origin: ISSUER, cookie: `mcpmessage=${login.cookie}` },
    csrf_token: computeCsrfToken(login),
  };
}

Deno.test("the challenge and both metadata documents name the configured issuer, whatever the Host header", async () => {
  await using server = await openLocalServer();
  const headers = { host: "other.example.test", "x-forwarded-host": "other.example.test" };
  const get = (path) => server.fetch(`https://other.example.test${path}`, { headers });
  assert.equal(
    (await get("/mcp")).headers.get("www-authenticate"),
    `Bearer resource_metadata="${ISSUER}/.well-known/oauth-protected-resource/mcp", scope="mail"`,
  );
  const resource = await (await get("/.well-known/oauth-protected-resource/mcp")).json();
  assert.deepEqual([resource.resource, resource.authorization_servers], [`${ISSUER}/mcp`, [ISSUER]]);
  const metadata = await (await get("/.well-known/oauth-authorization-server")).json();
  assert.deepEqual([metadata.issuer, metadata.code_challenge_methods_supported], [ISSUER, ["S256"]]);
  assert.doesNotMatch(JSON.stringify(metadata), /other/);
});

Deno.test("registration issues no secret, and accepts only HTTPS and loopback redirect URIs", async () => {
  await using server = await openLocalServer();
  const invalidUris = ["http://client.example.test/", "app://callback", "https://a@b.test/", `${REDIRECT_URI}#`];
  for (
    const redirect_uris of [
      [],
      ["javascript:alert(1)"],
      ...invalidUris.map((uri) => [uri]),
      Array(99).fill(REDIRECT_URI),
    ]
  ) {
    const { status, error } = await server.register({ redirect_uris });
    assert.deepEqual([status, error], [400, "invalid_client_metadata"], String(redirect_uris));
  }
  const client = await server.register({
    client_name: "a\u202e\u001b\nb",
    redirect_uris: [...invalidUris, REDIRECT_URI],
    token_endpoint_auth_method: "client_secret_post",
  });
  assert.deepEqual(
    [client.client_name, client.redirect_uris, client.token_endpoint_auth_method, client.client_secret],
    ["a b", [REDIRECT_URI], "none", undefined],
  );
});

Deno.test("an invalid authorization request gets an error page, and is never redirected or approved", async () => {
  const unregisteredClientId = Buffer.from('["x","javascript:alert(1)"]').toString("base64url");
  const cases = [
    [{ redirect_uri: "https://other.example.test/callback" }, /Unregistered redirect_uri/],
    [{ redirect_uri: `${REDIRECT_URI}/more` }, /Unregistered redirect_uri/],
    [{ client_id: "unknown" }, /client_id/],
    [{ client_id: unregisteredClientId, redirect_uri: undefined }, /client_id/],
    [{ response_type: "token" }, /parameter &quot;response_type/],
    [{ code_challenge: undefined }, /parameter &quot;code_challenge/],
    [{ code_challenge: "" }, /code_challenge must be/],
    [{ code_challenge_method: "plain" }, /parameter &quot;code_challenge_method/],
    [{ resource: "https://other.example.test/mcp" }, /resource parameter must be/],
    [{ resource: `${ISSUER}/api/call` }, /resource parameter must be/],
  ];
  for (const [fields, expectedMessage] of cases) {
    await using server = await openLocalServer();
    using _ = forbidWrites(server);
    const url = server.formatAuthorizationUrl(fields);
    const posts = ["approve", "deny"].map((decision) =>
      postConsent(url, { decision, chat_token: server.chatToken }, server)
    );
    for (const response of await Promise.all([server.fetch(url), ...posts])) {
      assert.deepEqual([response.status, response.headers.get("location")], [400, null]);
      assert.match(await response.text(), expectedMessage);
    }
  }
});

Deno.test("a loopback redirect URI may differ only in its port", async () => {
  await using server = await openLocalServer();
  const { client_id } = await server.register({ redirect_uris: ["http://127.0.0.1:1/callback"] });
  const getStatus = async (redirect_uri) =>
    (await server.fetch(server.formatAuthorizationUrl({ client_id, redirect_uri }))).status;
  assert.equal(await getStatus("http://127.0.0.1:2/callback"), 200);
  for (
    const uri of ["127.0.0.1:2/other", "127.0.0.1:2/callback#a", "a@127.0.0.1/callback", "127.0.0.1@a.test/callback"]
  ) {
    assert.equal(await getStatus(`http://${uri}`), 400, uri);
  }
});

Deno.test("approval and denial both redirect with state and iss, for any requested scope", async () => {
  await using server = await openLocalServer();
  const url = server.formatAuthorizationUrl({ state: "a&b=c", scope: "unknown offline_access" });
  const { code, ...parameters } = Object.fromEntries(
    (await approveWithChatToken(url, server.chatToken, server.fetch)).searchParams,
  );
  assert.deepEqual(parameters, { state: "a&b=c", iss: ISSUER });
  assert.equal((await server.exchangeCode(code)).scope, "mail");
  using _ = forbidWrites(server);
  const denial = await postConsent(url, { decision: "deny", chat_token: server.chatToken }, server);
  assert.equal(
    denial.headers.get("location"),
    `${REDIRECT_URI}?${new URLSearchParams({ error: "access_denied", ...parameters })}`,
  );
});

Deno.test("consent requires a chat token, posted from the issuer's own page", async () => {
  await using server = await openLocalServer();
  const { access_token } = await server.signIn();
  using _ = forbidWrites(server);
  const [url, chat_token] = [server.formatAuthorizationUrl(), server.chatToken];
  for (const fields of [{}, { chat_token: OWNER_TOKEN }, { chat_token: access_token }, { token_name: "bob" }]) {
    assert.equal((await postConsent(url, fields, server)).status, 401, JSON.stringify(fields));
  }
  for (
    const headers of [{}, { origin: "null" }, { origin: "https://other.example.test" }, {
      origin: "http://mail.example.test",
    }]
  ) {
    for (const decision of ["approve", "deny"]) {
      assert.equal((await postConsent(url, { chat_token, decision }, { ...server, headers })).status, 403);
    }
  }
  const page = await server.fetch(server.formatAuthorizationUrl({ decision: "approve", chat_token }));
  assert.equal(page.status, 200);
  assert.match(page.headers.get("content-security-policy"), /frame-ancestors 'none'/);
});

Deno.test("the owner's consent requires the login's cookie and its CSRF token", async () => {
  await using server = await openLocalServer();
  const [{ url, headers, csrf_token }, otherLogin] = [await logInOwner(server), await logInOwner(server)];
  using _ = forbidWrites(server);
  assert.equal((await server.fetch(url)).status, 401);
  const cases = [
    [401, { csrf_token }, { origin: ISSUER }],
    [401, { csrf_token: otherLogin.csrf_token }, otherLogin.headers],
    [403, {}, headers],
    [403, { csrf_token: otherLogin.csrf_token }, headers],
    [403, { csrf_token }, { ...headers, origin: "https://other.example.test" }],
  ];
  for (const [status, fields, headers] of cases) {
    assert.equal((await postConsent(url, { new_token_name: "web", ...fields }, { ...server, headers })).status, status);
  }
});

Deno.test("a grant that the owner approves acts as the picked or created token, not as the owner", async () => {
  await using server = await openLocalServer();
  const { url, headers, csrf_token } = await logInOwner(server);
  for (const [name, fields] of [["bob", { token_name: "bob" }], ["web", { token_name: "", new_token_name: "web" }]]) {
    const response = await postConsent(url, { csrf_token, ...fields }, { ...server, headers });
    const { access_token } = await server.exchangeCode(
      new URL(response.headers.get("location")).searchParams.get("code"),
    );
    const session = await server.openSession(access_token);
    assert.equal((await server.callTool(access_token, session, "register_chat", { name })).name, name);
    assert.ok((await server.callTool(access_token, session, "register_chat", { name: "ana" })).error);
  }
  const tokens = await listTokens(server.mailbox);
  assert.deepEqual(tokens.map(({ name, grants }) => [name, grants.length]), [["bob", 1], ["web", 1]]);
});

Deno.test("a flood of unauthenticated requests is rate-limited, stores nothing and does not block a grant", async () => {
  await using server = await openLocalServer();
  const { refresh_token } = await server.signIn();
  const floods = [
    (index) => server.register({ client_name: `client ${index}` }),
    () => server.fetch(server.formatAuthorizationUrl()),
    () => postConsent(server.formatAuthorizationUrl(), { chat_token: "wrong" }, server),
    () => server.postForm("/revoke", { token: "wrong" }),
    () => server.refresh("a".repeat(43) + refresh_token.slice(43)),
  ];
  {
    using _ = forbidWrites(server);
    for (const send of floods) {
      const responses = await Promise.all(createRange(5 * OAUTH_LIMITS.requestsPerSecond).map(send));
      assert.ok(responses.some(({ status }) => status === 429), String(send));
    }
  }
  assert.equal((await server.refresh(refresh_token)).status, 200);
  await server.signIn();
});

Deno.test("an oversized or malformed request is rejected by every endpoint", async () => {
  await using server = await openLocalServer();
  const padding = "x".repeat(OAUTH_LIMITS.requestBytes);
  for (const path of ["/register", "/token", "/revoke", "/authorize"]) {
    assert.equal((await server.fetch(path, { method: "POST", body: `${padding}x` })).status, 413, path);
    for (const body of ["{", "null", '{"code":5}']) {
      assert.ok([400, 401].includes((await server.fetch(path, { method: "POST", body })).status), `${path} ${body}`);
    }
  }
  assert.equal((await server.fetch(server.formatAuthorizationUrl({ state: padding }))).status, 413);
});
