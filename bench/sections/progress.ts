// Eight runs report a tool call every 100 ms to a chat that shows their progress, while another chat sends.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { waitUntil } from "../../tests/support/timeouts.ts";
import { SMALL_BODY } from "../bodies.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { measureInterleaved, measureThroughput } from "../measure.ts";
import { checkAtMost, checkBelow } from "../metrics.ts";

const RUN_COUNT = 8;
const EVENT_INTERVAL_MS = 100;
/** Longer than the interval between two reports, so that a round includes some and none of the previous round. */
const ROUND_MS = { quick: 1_100, full: 3_000 };

export async function run(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  const [bin, pipes] = [join(sandbox.root, "client"), join(sandbox.root, "pipes")];
  // The client copies a named pipe to stdout, so that it uses almost no CPU time of its own.
  const program = `#!/bin/sh
PATH=/usr/bin:/bin
[ "$1" = --version ] && exit
cat > /dev/null
mkfifo ${pipes}/$$
exec cat ${pipes}/$$
`;
  for (const directory of [bin, pipes]) Deno.mkdirSync(directory);
  Deno.writeTextFileSync(join(bin, "claude"), program, { mode: 0o755 });
  const env = { PATH: `${bin}:${sandbox.env.PATH}` };
  await sandbox.run(["agent", "limits", "--max-runs", String(RUN_COUNT)]);
  await sandbox.run(["agent", "add", "claude", "--max-parallel", String(RUN_COUNT)], { env });
  const lead = await connectStdioChat(sandbox, { name: "lead", args: ["--max-wait", "600"] });
  const other = await connectStdioChat(sandbox, { name: "other" });
  await connectStdioChat(sandbox, { name: "sink" }).then((chat) => chat.close());

  const ids = [];
  while (ids.length < RUN_COUNT) ids.push((await lead.send({ to: "claude", text: "Review.", request: true })).id);
  const listPipes = () => Array.from(Deno.readDirSync(pipes), ({ name }) => join(pipes, name));
  await waitUntil(() => listPipes().length === RUN_COUNT, "the runs to start");
  using openPipes = new DisposableStack();
  const outputs = listPipes().map((path) => openPipes.use(Deno.openSync(path, { write: true })));
  function printEvent(event) {
    for (const output of outputs) output.writeSync(new TextEncoder().encode(`${JSON.stringify(event)}\n`));
  }
  function printToolCall() {
    const toolCall = { type: "tool_use", name: "Read", input: { file_path: `at-${Date.now()}.ts` } };
    printEvent({ type: "assistant", message: { content: [toolCall] } });
  }

  let [isBusy, shownEventAt, maxAgeMs] = [false, undefined, 0];
  function onprogress({ message }) {
    if (isBusy && shownEventAt) maxAgeMs = Math.max(maxAgeMs, Date.now() - shownEventAt);
    shownEventAt = isBusy && Number(message.match(/at-(\d+)/)?.[1]);
  }
  // One request, so that the line names a tool call. Every run's report wakes this call's poll.
  const waiting = lead.inbox({ for: [ids[0]], wait: 600 }, { onprogress, timeout: 600_000 });

  const roundMs = ROUND_MS[bench.quick ? "quick" : "full"];
  const [idle, busy] = await measureInterleaved([false, true], bench.rounds, async (hasEvents) => {
    using timers = new DisposableStack();
    if (hasEvents) timers.adopt(setInterval(printToolCall, EVENT_INTERVAL_MS), clearInterval);
    await sleep(ROUND_MS.quick);
    [isBusy, shownEventAt] = [hasEvents, undefined];
    const { rate } = await measureThroughput([() => other.send({ to: "sink", text: SMALL_BODY })], roundMs);
    isBusy = false;
    return { ms: 1000 / rate };
  });
  printEvent({ type: "result", result: "Fine." });
  openPipes.dispose();
  assert.equal((await waiting).requests[0].state, "done");
  await lead.inbox({ for: ids, wait: 50 });

  report({ name: `A send beside ${RUN_COUNT} silent runs, mean`, unit: "ms", value: idle.ms });
  report({ name: `A send beside ${RUN_COUNT} busy runs, mean`, unit: "ms", value: busy.ms });
  report({ name: "Slowdown", unit: "%", ...checkBelow(10, 100 * (busy.ms / idle.ms - 1)) });
  if (bench.quick && maxAgeMs === 0) return;
  assert.ok(maxAgeMs > 0, "No progress line named a tool call.");
  report({ name: "Age of the progress line when it is replaced, max", unit: "ms", ...checkAtMost(2000, maxAgeMs) });
}
