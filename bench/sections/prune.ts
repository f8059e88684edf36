// Prunes half of a large mailbox while another chat sends.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { SMALL_BODY } from "../bodies.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { measureDuration, repeatAction } from "../measure.ts";
import { checkAtMost } from "../metrics.ts";

const FILE_MEGABYTES = 16;

export async function run(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  const fileCount = bench.quick ? 4 : 64;
  const [sender, reader] = await Promise.all(["sender", "reader"].map((name) => connectStdioChat(sandbox, { name })));
  // Every other file stays unread, so it is kept and has to be moved.
  await repeatAction(fileCount, (index) => {
    Deno.writeFileSync(join(sandbox.project, "data.bin"), randomBytes(FILE_MEGABYTES * 1e6));
    return sender.send({ to: index % 2 ? "human" : "reader", text: "A file", files: ["data.bin"] });
  });
  while ((await reader.inbox()).more);

  let [isPruning, result] = [true, undefined];
  async function prune() {
    result = JSON.parse(await sandbox.run(["prune", "--older-than", "0s", "--yes", "--json"]));
  }
  const pruning = measureDuration(prune).finally(() => isPruning = false);
  const sendDurations = [];
  while (isPruning) {
    sendDurations.push(await measureDuration(() => sender.send({ to: "human", text: SMALL_BODY })));
    await sleep(10);
  }
  const durationMs = await pruning;
  assert.deepEqual([result.messages, result.file.obstacle], [fileCount / 2, undefined]);
  const [before, after] = [result.file.bytes_before, result.file.bytes_after].map((bytes) => Math.round(bytes / 1e6));
  report({ name: `Pruning ${before} MB to ${after} MB`, unit: "s", value: durationMs / 1000 });
  const name = `The slowest of another chat's ${sendDurations.length} sends meanwhile`;
  report({ name, unit: "ms", ...checkAtMost(1000, Math.max(...sendDurations)) });
}
