import { copyFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { formatNumber } from "./metrics.ts";
import { createBenchmarkSandbox } from "./launch.ts";

const FILL = join(import.meta.dirname, "programs/fill.ts");

/** Returns the mailbox size for this run, with its label. A quick run divides large sizes by 25. */
export function getMailboxSize(bench, messages, chats) {
  const count = bench.quick ? Math.max(1000, messages / 25) : messages;
  return { messages: count, chats, name: `${formatNumber(count)} messages, ${formatNumber(chats)} chats` };
}

/** A sandbox whose mailbox has mail among chat-0, chat-1 and so on. Each size is filled once a run, then copied. */
export async function createPopulatedSandbox(stack, bench, { messages, chats }) {
  const sandbox = stack.use(createBenchmarkSandbox(bench));
  const original = join(bench.directory, `${messages}-${chats}`, "mail.kv");
  if (!existsSync(original)) {
    await using filler = createBenchmarkSandbox(bench, [bench.deno, "run", "-A", FILL]);
    await filler.run([original, String(messages), String(chats)]);
  }
  mkdirSync(dirname(sandbox.db), { mode: 0o700 });
  for (const suffix of ["", "-wal"].filter((suffix) => existsSync(original + suffix))) {
    copyFileSync(original + suffix, sandbox.db + suffix);
    // Otherwise the first measured send would include flushing the copy to disk.
    using copy = Deno.openSync(sandbox.db + suffix);
    copy.syncSync();
  }
  return sandbox;
}
