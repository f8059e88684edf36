// One chat token overloads a server, while another token's chat goes on sending.
import { setTimeout as sleep } from "node:timers/promises";
import { startServer } from "../../tests/support/chat.ts";
import { connectLoadChat, LOAD_GENERATORS } from "../../tests/support/load_generators.ts";
import { createToken } from "../../tests/support/http.ts";
import { SMALL_BODY } from "../bodies.ts";
import { checkAtLeast, checkAtMost, checkBelow } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { connectMinimalChat } from "../minimal_client.ts";
import { measureDuration } from "../measure.ts";
import { readPeakRss } from "../proc.ts";

const CASES = [
  { name: "300 queries on 16 MB", load: LOAD_GENERATORS.queries, count: 300, bytes: 16e6 },
  { name: "80 sends of 16 MB", load: LOAD_GENERATORS.sends, count: 80, bytes: 16e6 },
  { name: "4 waits with a 33 MB unknown argument", load: LOAD_GENERATORS.waits, count: 4, bytes: 33e6 },
  { name: "90 pages of 200 long messages", load: LOAD_GENERATORS.pages, count: 90, bytes: 12e6 },
];

export async function run(report, bench) {
  for (const { name, load, count, bytes } of CASES) {
    await using sandbox = createBenchmarkSandbox(bench);
    const server = await startServer(sandbox);
    const other = await connectMinimalChat(sandbox, { ...server, token: await createToken(server, "other") }, "other");
    const start = await load(await connectLoadChat(server, "greedy"), {
      count,
      bytes: bench.quick ? bytes / 16 : bytes,
    });

    // Preparing has used up the token's calls for this second.
    await sleep(1000);
    let [outcomes, slowest, peak] = [undefined, 0, 0];
    const flood = start().then((counted) => outcomes = counted);
    // The load's own start keeps this process busy, which is not the server's delay.
    await sleep(0);
    while (!outcomes) {
      slowest = Math.max(slowest, await measureDuration(() => other.send({ to: "human", text: SMALL_BODY })));
      peak = Math.max(peak, readPeakRss(server.child.pid));
      await Promise.race([sleep(50), flood]);
    }
    const { ok = 0, ...refused } = outcomes;
    report({ name: `${name}: peak RSS, with its query processes`, unit: "MB", ...checkAtMost(768, peak) });
    report({ name: `${name}: another chat's slowest send`, unit: "ms", ...checkBelow(1000, slowest) });
    report({ name: `${name}: served`, unit: "calls", ...checkAtLeast(1, ok) });
    for (const [code, value] of Object.entries(refused)) report({ name: `${name}: ${code}`, unit: "calls", value });
  }
}
