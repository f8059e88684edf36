import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRawClient } from "../auth/local_server.ts";
import { createToken } from "../support/http.ts";

const RETRY_DELAY_MS = 50;

/**
 * An OAuth client for the new chat token `name`. `issuer` is the servers' public URL, and `fetchAnyServer` takes a URL
 * object. The client may have to sign in again only after a refresh whose response it did not get.
 */
export async function createOAuthClient(server, name, issuer, fetchAnyServer) {
  const fetchPath = (path, init) => fetchAnyServer(new URL(path, issuer), init);
  const client = await createRawClient(issuer, await createToken(server, name), fetchPath);
  const counts = { rotations: 0, repeatedSignIns: 0 };
  let tokens = await client.signIn();
  let isRefreshInDoubt = false;
  let rejectedTokenCount = 0;
  let lastExchange = Promise.resolve();

  /** Runs `exchange` after all earlier ones, since a concurrent use of one refresh token ends its grant. */
  const enqueueExchange = (exchange) => lastExchange = lastExchange.then(exchange);

  async function signInUntilAccepted() {
    while (true) {
      const issued = await client.signIn().catch(() => sleep(RETRY_DELAY_MS));
      if (issued) return issued;
    }
  }

  async function refreshTokens() {
    const response = await client.refresh(tokens.refresh_token).catch(() => undefined);
    if (response?.status === 429) return;
    if (!response || response.status >= 500 || response.error === "server_error") {
      isRefreshInDoubt = true;
      return;
    }
    if (response.status === 200) {
      tokens = response;
      counts.rotations++;
    } else {
      assert.equal(response.error, "invalid_grant", response.error_description);
      assert.ok(isRefreshInDoubt, `an acknowledged refresh token was rejected: ${response.error_description}`);
      tokens = await signInUntilAccepted();
      counts.repeatedSignIns++;
    }
    isRefreshInDoubt = false;
  }

  return {
    counts,
    /** Sends an MCP request with the current access token. Repeats it after HTTP 429, or 401 for a replaced token. */
    async fetch(url, init) {
      while (true) {
        const [accessToken, headers] = [tokens.access_token, new Headers(init.headers)];
        headers.set("authorization", `Bearer ${accessToken}`);
        const response = await fetchAnyServer(url, { ...init, headers });
        if (response.status !== 401 && response.status !== 429) return response;
        await Promise.all([response.body?.cancel(), sleep(RETRY_DELAY_MS), lastExchange]);
        if (response.status === 401 && accessToken === tokens.access_token) {
          rejectedTokenCount++;
          throw new Error("The current access token was rejected");
        }
      }
    },
    async rotateTokens() {
      await enqueueExchange(refreshTokens);
      assert.equal(rejectedTokenCount, 0, "a server rejected the current access token");
    },
    /** Has `target` store a rotation, then calls `killTarget` and discards the response, as if it died before sending it. */
    loseRotation: (target, killTarget) =>
      enqueueExchange(async () => {
        await client.refresh(tokens.refresh_token, {}, (path, init) => fetch(target.url + path, init)).catch(() => {});
        isRefreshInDoubt = true;
        await killTarget();
      }),
  };
}
