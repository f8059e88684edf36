// Runs test files in shards. A shard is one module that imports its files, so they share their imports and their process
// pool. Each shard has a process of its own, because the addon of `@deno/kv` crashes one that has several isolates.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { stripVTControlCharacters } from "node:util";
import pLimit from "p-limit";
import { PROJECT_ROOT } from "./sandbox.ts";

/** Files are dealt to two waves of shards in this proportion, so that small shards even out the end of the run. */
const WAVE_PATTERN = [0, 0, 0, 0, 1];
const SUMMARY_PATTERN = /^(?:ok|FAILED) \| (\d+) passed[^|]*\| (\d+) failed[^|\n]*(?:\| (\d+) ignored)?/m;

/** `command` has the `args` and `env` of `deno test`. Prints each shard's output, failures last. Returns whether all passed. */
export async function runInShards(paths, workerCount, command) {
  const startedAt = performance.now();
  const directory = Deno.makeTempDirSync({ prefix: "mcpmessage-shards-" });
  const getShardIndex = (_, index) =>
    WAVE_PATTERN[Math.floor(index / workerCount) % WAVE_PATTERN.length] * workerCount + index % workerCount;
  const shards = Object.values(Object.groupBy(paths, getShardIndex));
  const results = await pLimit(workerCount).map(shards, async (shardPaths, index) => {
    const result = await runShard(join(directory, `${index}.test.ts`), shardPaths, command);
    if (result.failed === 0) console.log("%s", result.output);
    return result;
  });
  Deno.removeSync(directory, { recursive: true });
  for (const { failed, output } of results) if (failed > 0) console.log("%s", output);

  const counts = ["passed", "failed", "ignored"]
    .map((name) => `${results.reduce((sum, result) => sum + result[name], 0)} ${name}`);
  const hasPassed = results.every(({ failed }) => failed === 0);
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  console.log(`${hasPassed ? "ok" : "FAILED"} | ${counts.join(" | ")} (${seconds}s)`);
  return hasPassed;
}

/** A shard that fails without a failed test, as by a crash, counts as one failure. */
async function runShard(modulePath, paths, { args, env }) {
  const urls = paths.map((path) => pathToFileURL(join(PROJECT_ROOT, path)));
  Deno.writeTextFileSync(modulePath, urls.map((url) => `import ${JSON.stringify(url)};\n`).join(""));
  const { success, stdout, stderr } = await new Deno.Command(Deno.execPath(), { args: [...args, modulePath], env })
    .output();
  const output = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes)).join("");
  const [passed = 0, failed = 0, ignored = 0] =
    stripVTControlCharacters(output).match(SUMMARY_PATTERN)?.slice(1).map((count) => Number(count ?? 0)) ?? [];
  return { output, passed, failed: success ? failed : Math.max(1, failed), ignored };
}
