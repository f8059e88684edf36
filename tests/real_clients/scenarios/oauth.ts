// Usage: oauth.ts CLIENT DEPLOYMENT. The client's own login command signs in; the scenario is its user in the browser.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isValidToolCall } from "../../../lib/mcp/http_exchange.ts";
import { connectHttpChat } from "../../support/chat.ts";
import { createToken } from "../../support/http.ts";
import { getMessageTexts } from "../../support/mail.ts";
import { approveWithChatToken, assertGrantRefreshed, DEPLOYMENTS } from "../../support/oauth.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { CLIENT_DRIVERS, spawnClient } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

const CLIENTS = {
  "claude-code": {
    program: "claude",
    addArgs: (url) => ["--transport", "http", "mcpmessage", url],
    runArgs: ["--allowedTools", "mcp__mcpmessage"],
  },
  codex: {
    program: "codex",
    runArgs: ["-c", 'mcp_servers.mcpmessage.default_tools_approval_mode="approve"'],
    // `codex mcp add` would sign in by itself.
    formatConfig: (url) => `\n[mcp_servers.mcpmessage]\nurl = "${url}"\nrequired = true\n`,
  },
};

await executeScenario(async (sandbox) => {
  const [clientId, deploymentName] = Deno.args;
  const { program, addArgs, formatConfig, runArgs } = CLIENTS[clientId];
  const deployment = await DEPLOYMENTS[deploymentName](sandbox);
  const [[server], mcpUrl] = [deployment.servers, `${deployment.url}/mcp`];
  const chatToken = await createToken(server, "backend");
  const peer = await connectHttpChat(sandbox, server, { name: "peer" });

  const [browserPath, urlPath] = ["browser", "opened-url"].map((name) => join(sandbox.root, name));
  Deno.writeTextFileSync(browserPath, `#!/bin/sh\necho "$1" > ${urlPath}.new && mv ${urlPath}.new ${urlPath}\n`, {
    mode: 0o755,
  });

  function createDriver() {
    const [driver, { certificate }] = [CLIENT_DRIVERS[clientId](sandbox), deployment];
    const certificateEnv = certificate && { NODE_EXTRA_CA_CERTS: certificate, SSL_CERT_FILE: certificate };
    Object.assign(driver.env, { BROWSER: browserPath }, certificateEnv);
    if (formatConfig) {
      Deno.writeTextFileSync(join(sandbox.home, ".codex/config.toml"), formatConfig(mcpUrl), { append: true });
    }
    return driver;
  }

  const { env, command } = createDriver();
  if (addArgs) await command("mcp", "add", ...addArgs(mcpUrl));
  // `script` provides the terminal that `claude mcp login` requires.
  const login = spawnClient(sandbox, "script", ["-qec", `${program} mcp login mcpmessage`, "/dev/null"], env, "piped");
  login.stdout.pipeTo(Deno.stdout.writable, { preventClose: true });
  await waitUntil(() => existsSync(urlPath), `${program} to open the browser`, 60_000);
  const authorizationUrl = Deno.readTextFileSync(urlPath).trim();
  assert.match(await (await deployment.fetch(authorizationUrl)).text(), /Claude Code|Codex/);
  await (await fetch(await approveWithChatToken(authorizationUrl, chatToken, deployment.fetch))).text();
  assert.ok((await login.status).success);

  // Both processes load the same refresh token. The grant would end if the second used it after the first.
  const chats = [];
  for (const name of ["backend", "backend.tests"]) {
    const { model, once } = createDriver();
    chats.push({ name, model, run: once("Tell the peer.", ...runArgs) });
    await model.call("register_chat", { name });
    await model.call("send", { to: "peer", text: `${name} before` });
  }
  deployment.expireAccessTokens();
  for (const { name, model, run } of chats) {
    await model.call("send", { to: "peer", text: `${name} after` });
    await model.endTurn();
    await run;
  }
  assert.deepEqual(
    getMessageTexts(await peer.inbox()),
    ["backend before", "backend.tests before", "backend after", "backend.tests after"],
  );
  await assertGrantRefreshed(server, "backend");

  if (!deployment.requests) return;
  const toolCalls = deployment.requests.filter(({ body }) => body?.includes('"tools/call"'));
  assert.ok(toolCalls.length >= 3);
  for (const request of toolCalls) assert.ok(isValidToolCall(request, JSON.parse(request.body)), "the direct path");
});
