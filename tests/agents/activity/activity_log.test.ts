import assert from "node:assert/strict";
import { join } from "node:path";
import { ActivityLog } from "../../../lib/agents/activity/activity_log.ts";
import { ActivityReporter } from "../../../lib/agents/activity/activity_reporter.ts";
import { createConditionalTest } from "../../support/platform.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/timeouts.ts";

const LIMITS = { runBytes: 1_000, totalBytes: 2_500, files: 100 };

function writeEntries(log, runId, count) {
  using writer = log.createWriter(runId);
  for (let number = 1; number <= count; number++) writer.append(`entry ${number}`);
}

function listLogFiles({ root }) {
  const directory = join(root, "agents/activity");
  return Array.from(Deno.readDirSync(directory), ({ name }) => ({ path: join(directory, name) }))
    .map(({ path }) => Object.assign(Deno.statSync(path), { path }));
}

const sumFileSizes = (sandbox) => listLogFiles(sandbox).reduce((sum, { size }) => sum + size, 0);

Deno.test("a run's log keeps its latest entries within the size limit", async () => {
  await using sandbox = createSandbox();
  const log = new ActivityLog(sandbox.root, LIMITS);
  writeEntries(log, "run", 100);
  assert.ok(sumFileSizes(sandbox) <= LIMITS.runBytes);
  const numbers = log.readEntries("run").map(({ number }) => number);
  assert.ok(numbers.length >= 9);
  assert.deepEqual(numbers, numbers.map((_, index) => 101 - numbers.length + index));
  assert.deepEqual(log.readEntries("run", 99).map(({ text }) => text), ["entry 100"]);
});

Deno.test("the oldest logs are deleted when all logs exceed the total size or file count", async () => {
  for (const limits of [LIMITS, { ...LIMITS, totalBytes: Infinity, files: 4 }]) {
    await using sandbox = createSandbox();
    const log = new ActivityLog(sandbox.root, limits);
    for (const runId of ["a", "b", "c", "d"]) {
      writeEntries(log, runId, 17);
      for (const { path, mtime } of listLogFiles(sandbox)) Deno.utimeSync(path, mtime, new Date(mtime - 60_000));
    }
    assert.ok(sumFileSizes(sandbox) <= LIMITS.totalBytes);
    assert.deepEqual(["a", "d"].map((runId) => log.readEntries(runId).length), [0, 17]);
  }
});

createConditionalTest("POSIX")("log files and their directory are private", async () => {
  await using sandbox = createSandbox();
  writeEntries(new ActivityLog(sandbox.root, LIMITS), "run", 15);
  const infos = [...listLogFiles(sandbox), Deno.statSync(join(sandbox.root, "agents/activity"))];
  assert.deepEqual(infos.map(({ mode }) => mode & 0o777), [0o600, 0o600, 0o700]);
});

Deno.test({
  name: "the events of all runs share one report, which is repeated after an error, even if the log is unwritable",
  // The reporter's last interval outlasts the test.
  sanitizeOps: false,
  sanitizeResources: false,
  async fn() {
    await using sandbox = createSandbox();
    Deno.writeTextFileSync(join(sandbox.root, "agents"), "not a directory");
    const reports = [];
    const call = (_, { runs }) =>
      reports.push(runs.map(({ id, activity }) => `${id} ${activity}`)) === 1
        ? Promise.reject(new Error("unreachable"))
        : Promise.resolve();
    const reporter = new ActivityReporter({ call }, new ActivityLog(sandbox.root), sandbox.home);
    await using cleanup = new AsyncDisposableStack();
    const [, ...busyRuns] = ["a", "b", "c"].map((id) => reporter.openRun(id, { env: {} }, cleanup));
    for (let step = 1; step <= 100; step++) for (const activity of busyRuns) activity.setPhase(`step ${step}`);
    await waitUntil(() => reports.length > 1, "the second report");
    assert.deepEqual(reports, [["a starting"], ["a starting", "b step 100", "c step 100"]]);
  },
});
