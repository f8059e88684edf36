// OAuth for tests: the user's step on the consent page, a provider for the SDK's client, and deployments to sign in to.
import assert from "node:assert/strict";
import { auth } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { OAUTH_TTL_MS } from "../../lib/limits.ts";
import { startServer } from "./chat.ts";
import { createFakeClock } from "./clock.ts";
import { callApi } from "./http.ts";
import { startKvServer } from "./kv_server.ts";
import { findFreePort, startTlsProxy } from "./nginx.ts";

/** Posts the consent page's form as a browser would, with `fields`. Does not follow the redirect. */
export function postConsent(url, fields, { fetch = globalThis.fetch, headers } = {}) {
  return fetch(url, {
    method: "POST",
    redirect: "manual",
    headers: headers ?? { origin: new URL(url).origin },
    body: new URLSearchParams({ decision: "approve", ...fields }),
  });
}

/** Approves the authorization request at `url` with `chatToken`. Returns the URL of the client's callback. */
export async function approveWithChatToken(url, chatToken, fetch) {
  const response = await postConsent(url, { chat_token: chatToken }, { fetch });
  assert.equal(response.status, 303, await response.text());
  return new URL(response.headers.get("location"));
}

/** Creates an in-memory `OAuthClientProvider`. Its `saved` has the client's `tokens` and `authorizationUrl`. */
export function createClientProvider(redirectUrl = "http://127.0.0.1:9/callback", clientName = "Test client") {
  const saved = {};
  const createSetter = (name) => (value) => void (saved[name] = value);
  return {
    saved,
    redirectUrl,
    clientMetadata: { client_name: clientName, redirect_uris: [redirectUrl] },
    clientInformation: () => saved.client,
    saveClientInformation: createSetter("client"),
    tokens: () => saved.tokens,
    saveTokens: createSetter("tokens"),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: createSetter("verifier"),
    redirectToAuthorization: createSetter("authorizationUrl"),
  };
}

/**
 * Signs the SDK's client in at `url` and connects it. `approve` gets the authorization URL, and returns the callback
 * URL. Returns `call(toolSuffix, args)`, which resolves to the result's text.
 */
export async function connectOAuthClient(sandbox, { url, fetch }, approve, provider = createClientProvider()) {
  const serverUrl = new URL("/mcp", url);
  const client = new Client({ name: "test", version: "1.0.0" });
  sandbox.defer(() => client.close());
  const connect = () => client.connect(new StreamableHTTPClientTransport(serverUrl, { authProvider: provider, fetch }));
  await assert.rejects(connect(), /Unauthorized/);
  const { code, iss } = Object.fromEntries((await approve(provider.saved.authorizationUrl)).searchParams);
  assert.equal(await auth(provider, { serverUrl, authorizationCode: code, iss, fetchFn: fetch }), "AUTHORIZED");
  await connect();
  return async function call(toolSuffix, args) {
    const { content: [{ text }], isError } = await client.callTool({
      name: `mcpmessage_${toolSuffix}`,
      arguments: args,
    });
    assert.ok(!isError, text);
    return text;
  };
}

/**
 * Each starts servers with a public `url` and a `fetch` that trusts it. `servers` are the instances, and
 * `expireAccessTokens` moves their clock.
 */
export const DEPLOYMENTS = {
  async tls_proxy(sandbox) {
    const port = findFreePort();
    const { url, certificate } = await startTlsProxy(sandbox, { url: `http://127.0.0.1:${port}` });
    const client = Deno.createHttpClient({ caCerts: [Deno.readTextFileSync(certificate)] });
    sandbox.defer(() => client.close());
    const fetchWithCertificate = (input, init) => fetch(input, { ...init, client });
    return { url, certificate, fetch: fetchWithCertificate, ...await startInstances(sandbox, url, [port]) };
  },
  async two_instances(sandbox) {
    Object.assign(sandbox.env, (await startKvServer(sandbox)).env);
    const { url, requests } = startLoadBalancer(sandbox, () => instances.servers);
    const instances = await startInstances(sandbox, url, [0, 0]);
    return { url, requests, fetch, ...instances };
  },
};

async function startInstances(sandbox, publicUrl, ports) {
  const clock = createFakeClock(sandbox);
  const options = { ...clock.options, args: ["--public-url", publicUrl] };
  const servers = await Promise.all(ports.map((port) => startServer(sandbox, { ...options, port })));
  return { servers, expireAccessTokens: () => clock.shift(OAUTH_TTL_MS.accessToken) };
}

/** Forwards each request to the next server in turn. `requests` records the `path`, `headers` and `body` of each. */
function startLoadBalancer(sandbox, getServers) {
  const [requests, control] = [[], new AbortController()];
  const options = { hostname: "127.0.0.1", port: 0, onListen() {}, onError: () => new Response(null, { status: 502 }) };
  const listener = Deno.serve(options, async (request) => {
    const [{ method, headers }, { pathname, search }, servers] = [request, new URL(request.url), getServers()];
    const forwarded = { method, headers: new Headers(headers), body: await request.text() || undefined };
    const server = servers[requests.push({ path: pathname, ...forwarded }) % servers.length];
    return await fetch(server.url + pathname + search, { ...forwarded, redirect: "manual", signal: control.signal });
  });
  sandbox.defer(() => {
    control.abort();
    return listener.shutdown();
  });
  return { url: `http://127.0.0.1:${listener.addr.port}`, requests };
}

/** Returns the grants that `token list` shows for the token `name`. */
export async function listGrants(server, name) {
  const { result } = await callApi(server, server.token, "token_list");
  return result.tokens.find((token) => token.name === name).grants ?? [];
}

/** Asserts that the token `name` has exactly one grant, which was refreshed after `expireAccessTokens`. */
export async function assertGrantRefreshed(server, name) {
  const grants = await listGrants(server, name);
  assert.equal(grants.length, 1);
  assert.ok(Date.parse(grants[0].refreshed_at) - Date.parse(grants[0].created_at) >= OAUTH_TTL_MS.accessToken);
}
