// The protocol's own checks of an authorization server, which its latest stable release lacks.
import assert from "node:assert/strict";
import { createRawClient } from "../auth/local_server.ts";
import { startServer } from "../support/chat.ts";
import { createToken } from "../support/http.ts";
import { collectLines } from "../support/lines.ts";
import { findFreePort } from "../support/nginx.ts";
import { approveWithChatToken } from "../support/oauth.ts";
import { createSandbox } from "../support/sandbox.ts";
import { withTimeout } from "../support/timeouts.ts";
import { installNpmProgram } from "./programs.ts";

const SUITE = "npm:@modelcontextprotocol/conformance@0.2.0-alpha.12";

Deno.test("the conformance suite's authorization checks pass", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const chatToken = await createToken(server, "bob");
  const { register } = await createRawClient(server.url, chatToken, (path, init) => fetch(server.url + path, init));
  const { client_id } = await register({ redirect_uris: ["http://127.0.0.1/callback"] });
  const options = { url: server.url, "client-id": client_id, resource: `${server.url}/mcp`, port: findFreePort() };
  const [program, ...programArgs] = await installNpmProgram(SUITE, sandbox.project);
  await using suite = new Deno.Command(program, {
    args: [
      ...programArgs,
      "authorization",
      ...Object.entries(options).map(([name, value]) => `--${name}=${value}`),
    ],
    cwd: sandbox.project,
    clearEnv: true,
    env: sandbox.env,
    stdout: "piped",
  }).spawn();
  const stdout = collectLines(suite.stdout);
  const authorizationUrl = await withTimeout(stdout.find(/^http.*\/authorize\?/), "the URL");
  await (await fetch(await approveWithChatToken(authorizationUrl, chatToken))).text();
  assert.match(await withTimeout(stdout.find(/Total/), "the summary"), /Total: [2-9] passed, 0 failed/, stdout.text());
  assert.ok((await suite.status).success);
});
