import assert from "node:assert/strict";
import { GrantStore } from "../../lib/auth/oauth/grant_store.ts";
import { MAX_CALLS_PER_SECOND, OAUTH_LIMITS, OAUTH_TTL_MS } from "../../lib/limits.ts";
import { pruneMailbox } from "../../lib/mail/backup/prune.ts";
import { createToken, listTokens, revokeToken } from "../../lib/mail/commands/manage_tokens.ts";
import { listOAuthGrants } from "../../lib/mail/storage/oauth_grants.ts";
import { requireToken } from "../../lib/mail/storage/tokens.ts";
import { hashSha256 } from "../../lib/util/hash.ts";
import { createRange } from "../support/mail.ts";
import { ISSUER, openLocalServer, REDIRECT_URI } from "./local_server.ts";

const listStoredGrants = ({ mailbox, chatToken }) =>
  mailbox.store.read((reader) => listOAuthGrants(reader, hashSha256(chatToken)));

async function assertOAuthError(response, expectedError = "invalid_grant") {
  const { status, error, access_token } = await response;
  assert.deepEqual([status, error, access_token], [400, expectedError, undefined]);
}

async function assertGrantEnded(server, { access_token, refresh_token }) {
  assert.equal(await server.getMcpStatus(access_token), 401);
  await assertOAuthError(server.refresh(refresh_token));
}

Deno.test("a code is exchanged only with its own verifier, client, redirect URI and resource", async () => {
  await using server = await openLocalServer();
  const code = await server.createCode();
  const { client_id } = await server.register({ client_name: "Another client" });
  for (
    const fields of [{ code_verifier: "w".repeat(43) }, { code_verifier: "" }, { client_id }, {
      redirect_uri: `${REDIRECT_URI}2`,
    }]
  ) {
    await assertOAuthError(server.exchangeCode(code, fields));
  }
  await assertOAuthError(server.exchangeCode(code, { code_verifier: undefined }), "invalid_request");
  await assertOAuthError(server.exchangeCode(code, { resource: "https://other.example.test/mcp" }), "invalid_target");
  const { status, error } = await server.exchangeCode(code, { client_id: "unknown" });
  assert.deepEqual([status, error], [401, "invalid_client"]);
  assert.equal(
    (await server.exchangeCode(code, { redirect_uri: REDIRECT_URI, resource: `${ISSUER}/mcp` })).status,
    200,
  );
});

Deno.test("each credential works only in its own role, and none of them is stored", async () => {
  await using server = await openLocalServer();
  const code = await server.createCode();
  assert.equal(await server.getMcpStatus(code), 401);
  await assertOAuthError(server.refresh(code));
  const { access_token, refresh_token } = await server.exchangeCode(code);
  assert.equal(await server.getMcpStatus(refresh_token), 401);
  await assertOAuthError(server.refresh(access_token));
  await assertOAuthError(server.exchangeCode(refresh_token));
  // An access token reveals the grant's key, but not the family secret that would make this a replay.
  await assertOAuthError(server.refresh(`${access_token}.${"a".repeat(48)}`));
  assert.equal(await server.getMcpStatus(access_token), 200);

  const storedText = JSON.stringify(await listStoredGrants(server));
  for (const secret of [code, access_token, refresh_token].flatMap((credential) => credential.split(".").slice(2))) {
    assert.ok(!storedText.includes(secret));
  }
});

Deno.test("a replayed code ends its grant, but only with the right verifier", async () => {
  await using server = await openLocalServer();
  const code = await server.createCode();
  const tokens = await server.exchangeCode(code);
  await assertOAuthError(server.exchangeCode(code, { code_verifier: "w".repeat(43) }));
  assert.equal(await server.getMcpStatus(tokens.access_token), 200);
  await assertOAuthError(server.exchangeCode(code));
  await assertGrantEnded(server, tokens);
});

Deno.test("a refresh rotates the refresh token, and a replay of any earlier one ends only that grant", async () => {
  await using server = await openLocalServer();
  const [first, otherGrant] = [await server.signIn(), await server.signIn()];
  const second = await server.refresh(first.refresh_token);
  const third = await server.refresh(second.refresh_token);
  for (const { access_token } of [first, second, third]) assert.equal(await server.getMcpStatus(access_token), 200);
  await assertOAuthError(server.refresh(first.refresh_token));
  await assertGrantEnded(server, third);
  assert.equal(await server.getMcpStatus(otherGrant.access_token), 200);
});

Deno.test("a code, an access token and an unused refresh token each expire, and prune deletes their grants", async () => {
  await using server = await openLocalServer();
  const [code, tokens, unusedTokens] = [await server.createCode(), await server.signIn(), await server.signIn()];
  server.clock.ms += OAUTH_TTL_MS.code;
  await assertOAuthError(server.exchangeCode(code));
  assert.equal(await server.getMcpStatus(tokens.access_token), 200);
  server.clock.ms += OAUTH_TTL_MS.accessToken - OAUTH_TTL_MS.code;
  assert.equal(await server.getMcpStatus(tokens.access_token), 401);
  const { refresh_token } = await server.refresh(tokens.refresh_token);
  server.clock.ms += OAUTH_TTL_MS.refreshToken - 1;
  await assertOAuthError(server.refresh(unusedTokens.refresh_token));
  assert.equal((await listTokens(server.mailbox))[0].grants.length, 1);

  for (const [confirmed, expectedCount] of [[false, 3], [true, 1]]) {
    await pruneMailbox(server.mailbox, { before: 0, confirmed });
    assert.equal((await listStoredGrants(server)).length, expectedCount);
  }
  assert.equal((await server.refresh(refresh_token)).status, 200);
});

Deno.test("a grant's credentials are rejected by the server's other endpoints, and by a server with another URL", async () => {
  await using server = await openLocalServer();
  const [code, { access_token, refresh_token }] = [await server.createCode(), await server.signIn()];
  assert.equal(await server.getMcpStatus(access_token), 200);
  for (const path of ["/api/call", "/ui/api/call"]) {
    assert.equal((await server.postWithToken(access_token, { op: "chats" }, { path })).status, 401, path);
  }
  await assertOAuthError(
    server.refresh(refresh_token, { resource: "https://other.example.test/mcp" }),
    "invalid_target",
  );
  const otherServer = await server.serve("https://other.example.test");
  await assertGrantEnded(otherServer, { access_token, refresh_token });
  await assertOAuthError(otherServer.exchangeCode(code));
  assert.equal(await otherServer.getMcpStatus(server.chatToken), 200);
});

Deno.test("the revocation endpoint ends a grant by either of its tokens, for its own client only", async () => {
  await using server = await openLocalServer();
  const { client_id } = await server.register({ client_name: "Another client" });
  for (const name of ["access_token", "refresh_token"]) {
    const tokens = await server.signIn();
    for (const fields of [{ token: "unknown" }, { token: tokens[name], client_id }]) {
      assert.equal((await server.postForm("/revoke", fields)).status, 200);
    }
    assert.equal(await server.getMcpStatus(tokens.access_token), 200);
    assert.equal((await server.postForm("/revoke", { token: tokens[name] })).status, 200);
    await assertGrantEnded(server, tokens);
  }
});

Deno.test("an ended grant fails calls that are already authenticated, and its session continues under a new grant", async () => {
  await using server = await openLocalServer();
  const { access_token } = await server.signIn();
  const { principal } = await new GrantStore(server.mailbox, `${ISSUER}/mcp`).verifyAccessToken(access_token);
  const session = await server.openSession(access_token);
  await server.callTool(access_token, session, "register_chat", { name: "bob" });
  await server.postForm("/revoke", { token: access_token });
  await assert.rejects(server.mailbox.store.read((reader) => requireToken(reader, principal)), {
    code: "unauthorized",
  });
  const newGrant = await server.signIn();
  assert.equal((await server.callTool(newGrant.access_token, session, "send", { to: "human", text: "Hello" })).id, 1);
});

Deno.test("revoking a chat token deletes its grants, and a new token of that name does not restore them", async () => {
  await using server = await openLocalServer();
  const [code, tokens] = [await server.createCode(), await server.signIn()];
  await revokeToken(server.mailbox, "bob");
  assert.deepEqual(await listStoredGrants(server), []);
  await createToken(server.mailbox, "bob");
  await assertGrantEnded(server, tokens);
  await assertOAuthError(server.exchangeCode(code));
});

Deno.test("a token's grants share its call rate limit", async () => {
  await using server = await openLocalServer();
  const grants = await Promise.all(createRange(4).map(() => server.signIn()));
  const batch = Array(MAX_CALLS_PER_SECOND * 0.9).fill({});
  const responses = await Promise.all(grants.map(({ access_token }) => server.postWithToken(access_token, batch)));
  assert.ok(responses.some(({ status }) => status === 429));
});

Deno.test("at a token's grant limit, a new grant replaces an unexchanged code before a grant in use", async () => {
  await using server = await openLocalServer();
  const { refresh_token } = await server.signIn();
  const grants = new GrantStore(server.mailbox, `${ISSUER}/mcp`);
  const token = { kind: "token", name: "bob", hash: hashSha256(server.chatToken) };
  const request = { clientId: "id", clientName: "name", redirectUri: REDIRECT_URI, codeChallenge: "challenge" };
  await Promise.all(createRange(OAUTH_LIMITS.grantsPerToken + 5).map(() => grants.createGrant(token, request)));
  assert.equal((await listStoredGrants(server)).length, OAUTH_LIMITS.grantsPerToken);
  assert.equal((await server.refresh(refresh_token)).status, 200);
});
