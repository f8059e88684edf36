// Times every operation over every transport on mailboxes of several sizes, and compares the largest with the smallest.
import assert from "node:assert/strict";
import { LARGE_BODY, SMALL_BODY } from "./bodies.ts";
import { checkAtMost, reportRow } from "./metrics.ts";
import { createPopulatedSandbox } from "./mailboxes.ts";
import { measureInterleaved, measureMedians } from "./measure.ts";
import { createTransportPairs } from "./transports.ts";

const ROWS = Array.from({ length: 500 }, (_, id) => ({ id, name: `test ${id}`, passed: id % 50 !== 0 }));
const LOG = `${"test passed\n".repeat(20_000)}test failed\n`;
/** The operations whose cost must not grow with the mailbox. */
const FLAT = ["send", "inbox", "thread"];

export async function compareSizes(report, bench, sizes) {
  await using stack = new AsyncDisposableStack();
  const mailboxes = [];
  for (const size of sizes) {
    mailboxes.push(await createTransportPairs(await createPopulatedSandbox(stack, bench, size)));
  }

  for (const [index, { name: transport }] of mailboxes[0].entries()) {
    const pairs = mailboxes.map((pairs) => pairs[index]);
    const exchanges = transport === "CLI" ? 1 : bench.quick ? 5 : 30;
    const often = await measureInterleaved(
      pairs,
      bench.rounds,
      (pair) => measureMedians(exchanges, (timed) => runExchange(pair, timed)),
    );
    const rounds = Math.min(transport === "CLI" ? 1 : 3, bench.rounds);
    const seldom = await measureInterleaved(
      pairs,
      rounds,
      (pair) => measureMedians(1, (timed) => runOtherOperations(pair, timed)),
    );

    const work = await measureInterleaved(
      pairs,
      rounds,
      (pair) => measureMedians(1, (timed) => runJobOperations(pair, timed)),
    );

    const results = often.map((result, size) => ({ ...result, ...seldom[size], ...work[size] }));
    for (const operation of Object.keys(results[0])) {
      reportRow(report, { name: `${transport}: ${operation}`, unit: "ms" }, sizes, results, operation);
    }
    for (const operation of FLAT) {
      const name = `${transport}: ${operation} on ${sizes.at(-1).name}, to the smallest`;
      report({ name, unit: "x", ...checkAtMost(1.5, results.at(-1)[operation] / results[0][operation]) });
    }
  }
}

async function runExchange({ sender, reader }, timed) {
  const { id } = await timed("send", () => sender.send({ to: reader.name, text: SMALL_BODY }));
  assertOnly(id, await timed("inbox", () => reader.inbox()));
  assertOnly(id, await timed("thread", () => reader.thread({ id })));
}

async function runOtherOperations({ sender, reader }, timed) {
  const large = await timed("send 200 KB", () => sender.send({ to: reader.name, text: LARGE_BODY }));
  assertOnly(large.id, await timed("inbox with 200 KB", () => reader.inbox()));
  const page = await timed("read a page of 200 KB", () => reader.read({ id: large.id }));
  assert.ok(page.text.length > 0 && LARGE_BODY.startsWith(page.text));

  const { id } = await timed("send 500 rows", () => sender.send({ to: reader.name, text: "Results", data: ROWS }));
  assertOnly(id, await timed("inbox with 500 rows", () => reader.inbox()));
  assert.equal((await timed("query 500 rows", () => reader.read({ id, query: "size()" }))).value, ROWS.length);
  await timed("reply", () => reader.send({ reply_to: id, text: SMALL_BODY }));

  await timed("inbox, view all", () => reader.inbox({ view: "all" }));
  await timed("inbox, view open", () => reader.inbox({ view: "open" }));
  await timed("inbox, view sent", () => reader.inbox({ view: "sent" }));
  const found = await timed("search for a common word", () => reader.inbox({ search: "deploy" }));
  assert.ok(found.messages.length > 0);
  await timed("list chats", () => reader.listChats());
  if (reader.log) assert.ok((await timed("log", () => reader.log())).includes(SMALL_BODY));
  if (reader.register) await timed("register", () => reader.register({ name: reader.name }));
}

async function runJobOperations({ sender, reader, group, attachment }, timed) {
  await sender.inbox();
  const job = { to: `#${group}`, text: SMALL_BODY, request: true };
  const first = await timed("queue a job", () => sender.send(job));
  const second = await timed("queue a job that needs it", () => sender.send({ ...job, needs: [first.id] }));
  assertOnly(first.id, await timed("claim", () => reader.inbox({ claim: true })));
  const done = { status: "done", text: SMALL_BODY };
  const { next } = await timed("close and claim", () => reader.send({ ...done, reply_to: first.id, claim: true }));
  assert.equal(next.id, second.id);
  await reader.send({ ...done, reply_to: second.id });
  const { requests } = await timed("collect both", () => sender.inbox({ for: [first.id, second.id] }));
  assert.deepEqual(requests.map(({ state }) => state), ["done", "done"]);

  const log = { to: reader.name, text: "The log", ...attachment("test.log", LOG) };
  const { id } = await timed("send a 240 KB log", () => sender.send(log));
  assertOnly(id, await timed("inbox with that log", () => reader.inbox()));
  assert.match((await timed("grep in it", () => reader.read({ id, grep: "failed" }))).text, /test failed/);
}

function assertOnly(id, { messages }) {
  assert.deepEqual(messages.map((message) => message.id), [id]);
}
