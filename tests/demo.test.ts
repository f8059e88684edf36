import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { collectLines } from "./support/lines.ts";
import { createSandbox, PROJECT_ROOT } from "./support/sandbox.ts";
import { createConditionalTest, testOnPosix } from "./support/platform.ts";
import { withTimeout } from "./support/timeouts.ts";

const TIMEOUT_MS = 120_000;

/** Starts the demo with its own temporary directory, and with a MCPMESSAGE_DB that its chats must not inherit. */
function startDemo(sandbox, wrapper) {
  const temporaryDirectory = Deno.makeTempDirSync({ dir: sandbox.root });
  const env = { TMPDIR: temporaryDirectory, TEMP: temporaryDirectory, MCPMESSAGE_DB: sandbox.db, NO_COLOR: "1" };
  const child = sandbox.spawn([], { main: join(PROJECT_ROOT, "examples", "demo.ts"), env, wrapper });
  const [stdout, stderr] = [collectLines(child.stdout), collectLines(child.stderr)];
  return {
    child,
    stdout,
    waitForLine: (pattern) => withTimeout(stdout.find(pattern), `a line like ${pattern}`, TIMEOUT_MS),
    async assertCleanExit() {
      const [{ code }] = await withTimeout(
        Promise.all([child.status, stdout.done, stderr.done]),
        "the exit",
        TIMEOUT_MS,
      );
      assert.equal(code, 0, stdout.text() + stderr.text());
      assert.deepEqual(readdirSync(temporaryDirectory), []);
      assert.equal(existsSync(sandbox.db), false);
    },
  };
}

Deno.test("without a terminal the demo completes three jobs on a temporary mailbox and exits", async () => {
  await using sandbox = createSandbox();
  const demo = startDemo(sandbox);
  await demo.assertCleanExit();
  const expectedLines = ["Total: 200.30", "Total: 405.50", "Both months: 605.80", "#1 done by ana", "#2 done by bob"];
  for (const line of [...expectedLines, "#3 done by ana"]) {
    assert.ok(demo.stdout.all.includes(`lead < ${line}`), `Expected "${line}" in:\n${demo.stdout.text()}`);
  }
  assert.doesNotMatch(demo.stdout.text(), /http:/);
});

testOnPosix("SIGINT while the chats start stops the demo and deletes its mailbox", async () => {
  await using sandbox = createSandbox();
  const demo = startDemo(sandbox);
  await demo.waitForLine(/^lead > register_chat/);
  demo.child.kill("SIGINT");
  await demo.assertCleanExit();
  assert.doesNotMatch(demo.stdout.text(), /done by/);
});

createConditionalTest("Linux", "script")("on a terminal the demo serves the dashboard until Ctrl-C", async () => {
  await using sandbox = createSandbox();
  const demo = startDemo(sandbox, ["bash", "-c", 'exec script -qec "exec ${*@Q}" /dev/null', "bash"]);
  const [link] = (await demo.waitForLine(/http:/)).match(/http:\S+/);
  const response = await fetch(link, { redirect: "manual" });
  await response.body?.cancel();
  assert.ok(response.headers.has("set-cookie"), `The link did not log in: status ${response.status}`);
  await demo.child.stdin.getWriter().write(new TextEncoder().encode("\x03"));
  await demo.assertCleanExit();
  await assert.rejects(Deno.connect({ hostname: "127.0.0.1", port: Number(new URL(link).port) }));
});
