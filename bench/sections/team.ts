// What a user does with a large mailbox: search, look at the dashboard, write to everyone, and export.
import assert from "node:assert/strict";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { collectLines } from "../../tests/support/lines.ts";
import { RARE_WORD, SMALL_BODY } from "../bodies.ts";
import { logInToDashboard } from "../dashboard.ts";
import { checkAtMost, formatNumber } from "../metrics.ts";
import { createPopulatedSandbox, getMailboxSize } from "../mailboxes.ts";
import { measureDuration, measureMedianDuration } from "../measure.ts";
import { readPeakRss } from "../proc.ts";

const NEWLINE = 10;
/** V8 defers garbage collection while heap is available. A small heap isolates the memory that an export needs. */
const HEAPS = [
  { name: "Export", env: {} },
  { name: "Export in a 32 MB heap", env: { DENO_V8_FLAGS: "--max-old-space-size=32,--max-semi-space-size=2" } },
];

export async function run(report, bench) {
  await using stack = new AsyncDisposableStack();
  const size = getMailboxSize(bench, 100_000, 1000);
  const sandbox = await createPopulatedSandbox(stack, bench, size);
  const chat = await connectStdioChat(sandbox, { name: "chat-0", register: { takeover: true } });
  report({ name: "Stored", unit: "messages", value: size.messages });

  /** The first run has cold caches and cold code, so it is reported separately. */
  async function reportFirstAndMedian(name, limit, action) {
    report({ name: `${name}, the first time`, unit: "ms", value: await measureDuration(action) });
    report({ name, unit: "ms", ...checkAtMost(limit, await measureMedianDuration(3 * bench.rounds, action)) });
  }

  await reportFirstAndMedian("Search for a rare word", 100, async () => {
    assert.deepEqual((await chat.inbox({ search: RARE_WORD })).messages.map(({ id }) => id), [1]);
  });
  const runSearch = async () => assert.ok((await sandbox.run(["search", RARE_WORD])).includes(RARE_WORD));
  report({
    name: "The search command, start to end",
    unit: "ms",
    value: await measureMedianDuration(bench.rounds, runSearch),
  });

  const to = Array.from({ length: 100 }, (_, index) => `chat-${index + 1}`);
  await reportFirstAndMedian("Send to 100 chats", 10, async () => {
    assert.equal((await chat.send({ to, text: SMALL_BODY })).to.length, to.length);
  });

  const { page } = await logInToDashboard(sandbox);
  await reportFirstAndMedian("The dashboard's timeline", 100, async () => {
    assert.ok((await page("timeline")).includes(SMALL_BODY.slice(0, 40)), "the page shows the newest message");
  });

  const quarter = getMailboxSize(bench, 25_000, 1000);
  const quarterBox = await createPopulatedSandbox(stack, bench, quarter);
  for (const heap of HEAPS) {
    const small = await measureExport(report, quarterBox, quarter, heap);
    const large = await measureExport(report, sandbox, size, heap);
    report({ name: `${heap.name}: peak RSS with four times the mail`, unit: "x", ...checkAtMost(1.2, large / small) });
  }
}

/** Reports an export's time and peak memory, and returns the latter. */
async function measureExport(report, sandbox, { messages }, heap) {
  const child = sandbox.spawn(["export"], { stdin: "null", env: heap.env });
  const errors = collectLines(child.stderr);
  let [peak, count] = [0, 0];
  const watcher = setInterval(() => peak = Math.max(peak, readPeakRss(child.pid)), 20);
  const ms = await measureDuration(async () => {
    for await (const chunk of child.stdout) {
      for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, at + 1)) count++;
    }
  }).finally(() => clearInterval(watcher));
  assert.ok((await child.status).success, errors.text());
  assert.ok(count >= messages, `The export has only ${count} lines.`);
  const name = `${heap.name}: ${formatNumber(messages)} messages`;
  report({ name, unit: "s", value: ms / 1000 });
  report({ name: `${name}, peak RSS`, unit: "MB", value: peak });
  return peak;
}
