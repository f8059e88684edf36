import assert from "node:assert/strict";
import { join, resolve } from "node:path";
import { getAgentClient } from "../../lib/agents/definitions.ts";
import { captureEnvironment } from "../../lib/agents/environment.ts";
import { createSandbox } from "../support/sandbox.ts";
import { agentTest, installStubClient } from "./agents.ts";

const captureVariables = (sandbox, env) => captureEnvironment(getAgentClient({ client: "codex" }), sandbox.home, env);

agentTest("an agent keeps opt-outs, proxies and certificates, and no unrelated variable", async () => {
  await using sandbox = createSandbox();
  const expected = {
    DISABLE_TELEMETRY: "1",
    DO_NOT_TRACK: "1",
    DISABLE_AUTOUPDATER: "1",
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    https_proxy: "http://localhost:1",
    NODE_USE_SYSTEM_CA: "1",
    AWS_CA_BUNDLE: "/etc/company.pem",
  };
  const shellEnv = { SSL_CERT_FILE: "ca.pem", NODE_OPTIONS: "--require /debugger.js --use-system-ca", GH_TOKEN: "x" };
  assert.deepEqual(captureVariables(sandbox, { ...expected, ...shellEnv }), {
    ...expected,
    SSL_CERT_FILE: resolve("ca.pem"),
    NODE_OPTIONS: "--use-system-ca",
  });
});

agentTest("a per-shell symbolic link on the PATH is stored as its target", async () => {
  await using sandbox = createSandbox();
  const [installation, shells] = [
    join(sandbox.home, "fnm/v26/installation"),
    join(sandbox.home, "state/fnm_multishells"),
  ];
  for (const directory of [join(installation, "bin"), shells]) Deno.mkdirSync(directory, { recursive: true });
  Deno.symlinkSync(installation, join(shells, "123_456"));
  const { PATH } = captureVariables(sandbox, { PATH: `${shells}/123_456/bin:/shop/node_modules/.bin:bin:/usr/bin` });
  assert.equal(PATH, `${installation}/bin:/usr/bin`);
});

agentTest("agent serve --hide-console runs the supervisor as a child and returns its exit code", async () => {
  await using sandbox = createSandbox();
  await installStubClient(sandbox).add("helper");
  const runAgentServe = async (...args) =>
    (await sandbox.run(["agent", "serve", "--until-idle", "--hide-console", ...args])).code;
  assert.deepEqual([await runAgentServe(), await runAgentServe("--db", ":memory:")], [0, 2]);
});
