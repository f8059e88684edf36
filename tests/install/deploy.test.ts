// Approximates Deno Deploy locally, with the Deno version that its docs name and its environment variable.
// A KV Connect server on loopback stands in for the database that is assigned to the app.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { connectHttpChat, connectRemoteChat, OWNER_TOKEN } from "../support/chat.ts";
import { startKvServer } from "../support/kv_server.ts";
import { collectLines } from "../support/lines.ts";
import { createSandbox } from "../support/sandbox.ts";
import { withTimeout } from "../support/timeouts.ts";
import { createCleanCheckout, runBuildTool, runCheckedProgram } from "./programs.ts";

/** Not the latest: Deno Deploy chooses the runtime, and its documentation names this version. */
const DEPLOY_DENO = "2.5.0";

/** Runs the install command of deno.json. Returns a function that starts the app, on loopback only. */
async function installApp(sandbox) {
  await runBuildTool(["npm", "install", "--prefix", sandbox.root, "--ignore-scripts", `deno@${DEPLOY_DENO}`]);
  const builds = join(sandbox.root, "node_modules", "@deno");
  const directory = join(builds, [...Deno.readDirSync(builds)][0].name);
  const app = createCleanCheckout(sandbox.home);
  const { deploy } = JSON.parse(Deno.readTextFileSync(join(app, "deno.json")));
  const env = { PATH: `${directory}:${sandbox.env.PATH}`, DENO_DIR: join(sandbox.root, "deno") };
  // This Deno does not trust the system's certificates unless told to, and a registry mirror may need them.
  await runCheckedProgram(["sh", "-c", deploy.install], {
    cwd: app,
    env: { ...env, DENO_TLS_CA_STORE: "system,mozilla" },
  });

  const { assigned } = await startKvServer(sandbox);

  return function start(variables) {
    const child = new Deno.Command(join(directory, "deno"), {
      args: ["run", "-A", "--cached-only", deploy.runtime.entrypoint, "--host", "127.0.0.1"],
      cwd: app,
      clearEnv: true,
      env: { ...sandbox.env, ...env, DENO_DEPLOY: "true", PORT: "0", ...assigned, ...variables },
      stdin: "null",
      stdout: "null",
      stderr: "piped",
    }).spawn();
    sandbox.defer(() => child[Symbol.asyncDispose]());
    return { child, stderr: collectLines(child.stderr) };
  };
}

async function startApp(start) {
  const { child, stderr } = start({ MCPMESSAGE_TOKEN: OWNER_TOKEN });
  const [url] = (await withTimeout(stderr.find(/http:\/\//), "the server's URL")).match(/http:\/\/[\d.]+:\d+/);
  return { child, url, token: OWNER_TOKEN };
}

Deno.test(`under Deno ${DEPLOY_DENO} with DENO_DEPLOY=true, the server`, async (test) => {
  await using sandbox = createSandbox();
  const start = await installApp(sandbox);

  await test.step("refuses to start with no token", async () => {
    const { child, stderr } = start({});
    await withTimeout(stderr.find(/MCPMESSAGE_TOKEN/), "the refusal");
    assert.equal((await withTimeout(child.status, "the server to stop")).code, 1);
  });

  await test.step("delivers and queries mail, and keeps it in the assigned database", async () => {
    const first = await startApp(start);
    assert.equal((await fetch(`${first.url}/health`, { method: "HEAD" })).status, 200);
    const [ana, bob] = await Promise.all(["ana", "bob"].map((name) => connectHttpChat(sandbox, first, { name })));
    const waiting = bob.inbox({ wait: 20 });
    const { id } = await ana.send({ to: "bob", text: "totals", data: [{ n: 1 }, { n: 2 }] });
    assert.deepEqual((await waiting).messages.map(({ text }) => text), ["totals"]);
    assert.equal((await bob.read({ id, query: "map(.n) | sum()" })).value, 3);
    Deno.writeTextFileSync(join(sandbox.project, "costs.csv"), "n\n1\n2\n");
    const ci = await connectRemoteChat(sandbox, first, { name: "ci" });
    const table = await ci.send({ to: "ci", text: "a table", files: ["costs.csv"] });
    assert.equal((await ci.read({ id: table.id, query: "sum(.n)" })).value, 3);
    await Promise.all([ci.close(), ana.close(), bob.close()]);
    first.child.kill("SIGINT");
    assert.equal((await withTimeout(first.child.status, "the server to stop")).code, 0);

    const again = await connectHttpChat(sandbox, await startApp(start), { name: "bob" });
    assert.deepEqual((await again.inbox({ view: "all" })).messages.map((message) => message.id), [id]);
    assert.equal(existsSync(sandbox.db), false);
  });
});
