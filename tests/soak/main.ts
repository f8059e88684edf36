// deno task soak [--messages 100000] [--seed 1] [--hosted] [--jobs 200]
import { parseArgs } from "node:util";
import { runEditingSoak } from "./editing.ts";
import { assertNoFileLeak, assertNoMemoryLeak } from "./resources.ts";
import { runSoakTest } from "./soak.ts";

const { values } = parseArgs({
  options: {
    messages: { type: "string", default: "100000" },
    seed: { type: "string", default: "1" },
    hosted: { type: "boolean" },
    jobs: { type: "string", default: "200" },
  },
});
const [messages, seed, jobCount] = [values.messages, values.seed, values.jobs].map(Number);
if (!(messages >= 0 && jobCount >= 0) || !Number.isInteger(seed)) {
  console.error("--messages, --jobs and --seed take whole numbers.");
  Deno.exit(2);
}

if (jobCount > 0) {
  const onProgress = (count) => count % 20 === 0 && console.error(`${count} of ${jobCount} editing jobs`);
  console.log(await runEditingSoak({ jobCount, seed, onProgress }));
  console.log("Every done change and every edit of the script is in the checkout, and no failed change is.");
}
if (messages === 0) Deno.exit(0);

const started = performance.now();
const getElapsedSeconds = () => Math.round((performance.now() - started) / 1000);
let tenths = 0;
const { trends, ...report } = await runSoakTest({
  messages,
  seed,
  hosted: values.hosted,
  onProgress({ acknowledged }) {
    if (acknowledged < (tenths + 1) * messages / 10) return;
    tenths = Math.floor(acknowledged * 10 / messages);
    console.error(`${acknowledged} of ${messages} messages after ${getElapsedSeconds()} s`);
  },
});

console.log({ seed, seconds: getElapsedSeconds(), ...report });
for (const [name, { megabytes, files }] of trends) {
  console.log(`${name}: ${megabytes.join(" to ")} MB, ${files.join(" to ")} open files`);
}
for (const [name, trend] of trends) {
  assertNoFileLeak(name, trend);
  assertNoMemoryLeak(name, trend);
}
console.log("Nothing acknowledged was lost, doubled or reordered.");
// After a hosted run, something of the test's database would keep the process alive.
Deno.exit(0);
