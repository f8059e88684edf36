import assert from "node:assert/strict";
import { copyFileSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { assertErrorCode, connectStdioChat } from "../../tests/support/chat.ts";
import { checkOutReleasedVersion } from "../../tests/support/released_version.ts";
import { checkAtMost, formatNumber, reportRow } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { getMailboxSize } from "../mailboxes.ts";
import { measureDuration, measureInterleaved, measureMedianDuration } from "../measure.ts";

const getProgramPath = (name) => join(import.meta.dirname, "../programs", name);

/** The addresses that shop/lead sends to. Each resolves to one chat, except the last, which is rejected. */
const ADDRESSES = ["qa", "blog/web", "#review", "*", "web"];

export async function run(report, bench) {
  await measureAddresses(report, bench);
  await measureMigration(report, bench);
}

async function measureAddresses(report, bench) {
  await using stack = new AsyncDisposableStack();
  const sizes = [10, bench.quick ? 1_000 : 30_000].map((chats) => ({ chats, name: `${formatNumber(chats)} chats` }));
  const leads = [];
  for (const { chats } of sizes) {
    const sandbox = stack.use(createBenchmarkSandbox(bench));
    await using filler = createBenchmarkSandbox(bench, [bench.deno, "run", "-A", getProgramPath("fill_chats.ts")]);
    await filler.run([sandbox.db, String(chats - 3)]);
    await connectStdioChat(sandbox, { name: "shop/qa", register: { groups: ["review"] } });
    await connectStdioChat(sandbox, { name: "web", register: { project: "blog" } });
    leads.push(await connectStdioChat(sandbox, { name: "shop/lead" }));
  }
  const results = await measureInterleaved(leads, bench.rounds, async (lead) => {
    const times = {};
    for (const to of ADDRESSES) {
      times[to] = await measureMedianDuration(bench.quick ? 20 : 100, async () => {
        const { isError = false } = await lead.raw("mcpmessage_send", { to, text: "Hello" });
        assert.equal(isError, to === ADDRESSES.at(-1));
      });
    }
    times.slip = await measureMedianDuration(
      5,
      () => assertErrorCode(lead.send({ to: "wroker-1", text: "Hello" }), "unknown_chat"),
    );
    return times;
  });
  reportRow(report, { name: "Advice on a misspelt name", unit: "ms" }, sizes, results, "slip");
  for (const to of ADDRESSES) {
    reportRow(report, { name: `Send to "${to}"`, unit: "ms" }, sizes, results, to);
    const name = `Send to "${to}" among ${sizes[1].name}, to ${sizes[0].name}`;
    report({ name, unit: "x", ...checkAtMost(1.5, results[1][to] / results[0][to]) });
  }
}

/** Version 0.1.0 fills the mailbox, and the first command of this version migrates it. */
async function measureMigration(report, bench) {
  const { messages, chats, name } = getMailboxSize(bench, 1_000_000, 1000);
  await using sandbox = createBenchmarkSandbox(bench);
  const fill = join(dirname(checkOutReleasedVersion(sandbox)), "tests/bench/programs/fill.ts");
  const original = join(sandbox.root, "original", "mail.kv");
  await using filler = createBenchmarkSandbox(bench, [bench.deno, "run", "-A", fill]);
  await filler.run([original, String(messages), String(chats)]);
  mkdirSync(dirname(sandbox.db), { mode: 0o700 });
  copyFileSync(original, sandbox.db);
  {
    // Otherwise the migration's time would include flushing the copy to disk.
    using copy = Deno.openSync(sandbox.db);
    copy.syncSync();
  }
  for (const what of [`First command on format 1, with ${name}`, "The same command again"]) {
    report({ name: what, unit: "ms", value: await measureDuration(() => sandbox.run(["log", "--limit", "1"])) });
  }
  const reader = await connectStdioChat(sandbox, { name: "chat-1" });
  assert.ok(reader.registered.unread >= messages / chats);
}
