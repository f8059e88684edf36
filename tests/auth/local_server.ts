// The HTTP app in this process, with raw OAuth requests for cases that a real client cannot produce.
import assert from "node:assert/strict";
import { TokenAuthenticator } from "../../lib/auth/token_authenticator.ts";
import { LoginStore } from "../../lib/dashboard/login_store.ts";
import { createHttpApp } from "../../lib/http/app.ts";
import { MAX_WAIT_SECONDS } from "../../lib/limits.ts";
import { createToken } from "../../lib/mail/commands/manage_tokens.ts";
import { HttpSessionManager } from "../../lib/mcp/http_session_manager.ts";
import { loadToolsets } from "../../lib/tools/toolsets.ts";
import { hashSha256 } from "../../lib/util/hash.ts";
import { openLocalMailbox } from "../mail/local_mailbox.ts";
import { OWNER_TOKEN } from "../support/chat.ts";
import { createToolCallRequest, INITIALIZE_REQUEST } from "../support/http.ts";
import { approveWithChatToken } from "../support/oauth.ts";

export const ISSUER = "https://mail.example.test";
export const REDIRECT_URI = "https://client.example.test/callback";
const CODE_VERIFIER = "v".repeat(43);

/** Use with `await using`. Has a chat token for "bob", and a registered client. `serve` adds another server. */
export async function openLocalServer() {
  const local = await openLocalMailbox();
  const { token: chatToken } = await createToken(local.mailbox, "bob");
  const serve = (issuer) => createLocalServer(local.mailbox, issuer, chatToken);
  return { ...local, ...await serve(ISSUER), chatToken, serve };
}

async function createLocalServer(mailbox, issuer, chatToken) {
  const logins = new LoginStore(mailbox, OWNER_TOKEN);
  const app = createHttpApp({
    mailbox,
    issuer,
    logins,
    authenticator: new TokenAuthenticator(mailbox, OWNER_TOKEN),
    sessions: new HttpSessionManager(mailbox, await loadToolsets(["mail"], "", MAX_WAIT_SECONDS), { output: "json" }),
    log: { write() {} },
    allowedHosts: [],
    anyHost: true,
  });
  const fetch = (url, init) => app.fetch(new Request(new URL(url, issuer), init), { completed: Promise.resolve() });
  return { logins, ...await createRawClient(issuer, chatToken, fetch) };
}

/** Registers a client at `issuer`. `fetch` must accept a path. Each `fields` argument overrides the valid parameters. */
export async function createRawClient(issuer, chatToken, fetch) {
  async function post(path, body, headers, send = fetch) {
    const response = await send(path, { method: "POST", body, headers });
    return { status: response.status, headers: response.headers, ...await response.json() };
  }
  const register = (fields) =>
    post("/register", JSON.stringify({ client_name: "Test client", redirect_uris: [REDIRECT_URI], ...fields }));
  const { client_id } = await register();
  const encodeForm = (fields) =>
    new URLSearchParams(Object.entries({ client_id, ...fields }).filter(([, value]) => value !== undefined));
  const postForm = (path, fields, send) => post(path, encodeForm(fields), undefined, send);

  function formatAuthorizationUrl(fields, path = "/authorize") {
    const challenge = { code_challenge: hashSha256(CODE_VERIFIER), code_challenge_method: "S256" };
    const query = { response_type: "code", redirect_uri: REDIRECT_URI, resource: `${issuer}/mcp`, ...challenge };
    return `${issuer}${path}?${encodeForm({ ...query, ...fields })}`;
  }
  const createCode = async (fields) =>
    (await approveWithChatToken(formatAuthorizationUrl(fields), chatToken, fetch)).searchParams.get("code");
  const exchangeCode = (code, fields, send) =>
    postForm("/token", { grant_type: "authorization_code", code, code_verifier: CODE_VERIFIER, ...fields }, send);

  function postWithToken(token, body, { path = "/mcp", session = "", send } = {}) {
    const headers = {
      authorization: `Bearer ${token}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-session-id": session,
    };
    return post(path, JSON.stringify(body), headers, send);
  }

  return {
    fetch,
    register,
    postForm,
    postWithToken,
    formatAuthorizationUrl,
    createCode,
    exchangeCode,
    async signIn() {
      const tokens = await exchangeCode(await createCode());
      assert.equal(tokens.status, 200, tokens.error_description);
      return tokens;
    },
    refresh: (refresh_token, fields, send) =>
      postForm("/token", { grant_type: "refresh_token", refresh_token, ...fields }, send),
    /** Returns the HTTP status of an `initialize` request with the bearer `token`. */
    getMcpStatus: async (token, send) => (await postWithToken(token, INITIALIZE_REQUEST, { send })).status,
    openSession: async (token) => (await postWithToken(token, INITIALIZE_REQUEST)).headers.get("mcp-session-id"),
    async callTool(token, session, toolSuffix, args) {
      const { result } = await postWithToken(token, createToolCallRequest(`mcpmessage_${toolSuffix}`, args), {
        session,
      });
      return JSON.parse(result.content[0].text);
    },
  };
}
