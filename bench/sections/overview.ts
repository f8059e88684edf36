// The overview on a large mailbox with much open work, and how soon an open page has new mail.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { forEachLine } from "../../tests/support/lines.ts";
import { withTimeout } from "../../tests/support/timeouts.ts";
import { logInToDashboard } from "../dashboard.ts";
import { checkAtMost, formatNumber } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { createPopulatedSandbox, getMailboxSize } from "../mailboxes.ts";
import { computeMedian, measureDuration, measureMedianDuration } from "../measure.ts";

const OPEN = 5_000;
const RUNNING = 8;
const FILL_WORK = join(import.meta.dirname, "../programs/fill_work.ts");
/** Longer than the event stream's throttle interval after a burst. */
const BETWEEN_MS = 400;

export async function run(report, bench) {
  await using stack = new AsyncDisposableStack();
  const size = getMailboxSize(bench, 1_000_000, 1000);
  const sandbox = await createPopulatedSandbox(stack, bench, size);
  await stack.use(createBenchmarkSandbox(bench, [bench.deno, "run", "-A", FILL_WORK])).run([
    sandbox.db,
    String(OPEN),
    String(size.chats),
  ]);
  for (let i = 0; i < RUNNING; i++) {
    await connectStdioChat(sandbox, { name: `chat-${i}`, register: { takeover: true } });
  }
  const { page } = await logInToDashboard(sandbox);
  const name = `${size.name}, ${formatNumber(OPEN)} open requests`;

  const loadOverview = async () => assert.match(await page("./"), /<b>50<\/b> Needs you/);
  report({ name: `The overview, the first time: ${name}`, unit: "ms", value: await measureDuration(loadOverview) });
  report({
    name: `The overview: ${name}`,
    unit: "ms",
    ...checkAtMost(100, await measureMedianDuration(5 * bench.rounds, loadOverview)),
  });
  const runStatus = async () => assert.equal(JSON.parse(await sandbox.run(["status", "--json"])).counts.open, OPEN);
  report({
    name: "The status command, start to end",
    unit: "ms",
    value: await measureMedianDuration(bench.rounds, runStatus),
  });

  const ordinary = await createPopulatedSandbox(stack, bench, getMailboxSize(bench, 1000, 10));
  report({
    name: "From a send to an open overview having fetched it",
    unit: "ms",
    ...checkAtMost(100, await measureLiveUpdate(ordinary, bench)),
  });
}

/** Does what the page's script does: it fetches the page again at each event. */
async function measureLiveUpdate(sandbox, { rounds }) {
  const [chat, { page, events }] = [
    await connectStdioChat(sandbox, { name: "asker" }),
    await logInToDashboard(sandbox),
  ];
  let [awaited, arrived] = [undefined, undefined];
  forEachLine(await events(), async (line) => {
    if (line === "data: change" && awaited && (await page("./")).includes(awaited)) arrived();
  }).catch(() => {});
  const times = [];
  for (let round = 0; round < 3 * rounds; round++) {
    await sleep(BETWEEN_MS);
    const text = awaited = `Question ${crypto.randomUUID()}`;
    const shown = withTimeout(new Promise((resolve) => arrived = resolve), "the page to show the question");
    times.push(await measureDuration(() => Promise.all([chat.send({ to: "human", text, request: true }), shown])));
  }
  await sleep(BETWEEN_MS);
  awaited = undefined;
  return computeMedian(times);
}
