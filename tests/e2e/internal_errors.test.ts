import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createSandbox, MAIN_SCRIPT_PATH } from "../support/sandbox.ts";
import { withTimeout } from "../support/timeouts.ts";

/** Options for a process in which storing a message with the text "boom" throws and logs to stderr. */
function withBug(sandbox) {
  const path = join(sandbox.root, "bug.js");
  Deno.writeTextFileSync(
    path,
    `const { encode } = TextEncoder.prototype;
    TextEncoder.prototype.encode = function plantedBug(text) {
      if (/^{"id":.*"boom"/.test(text) && new Error().stack.includes("BufferedTransaction")) {
        console.error("bug met");
        throw new TypeError("private words");
      }
      return encode.call(this, text);
    };`,
  );
  // The logged location is a path in the source, which the bundle does not preserve.
  return { main: MAIN_SCRIPT_PATH, denoArgs: [`--preload=${pathToFileURL(path)}`] };
}

const WAYS = {
  stdio: async (sandbox) => {
    const chat = await connectStdioChat(sandbox, { name: "ana", ...withBug(sandbox) });
    return [chat, chat.stderr];
  },
  ...Object.fromEntries(
    Object.entries({ http: connectHttpChat, remote: connectRemoteChat }).map((
      [way, start],
    ) => [way, async (sandbox) => {
      const server = await startServer(sandbox, withBug(sandbox));
      return [await start(sandbox, server, { name: "ana" }), server.stderr];
    }]),
  ),
};

for (const [way, start] of Object.entries(WAYS)) {
  Deno.test(`a bug in a transaction is logged with its location and is not retried (${way})`, async () => {
    await using sandbox = createSandbox();
    const [ana, log] = await start(sandbox);
    await assert.rejects(ana.send({ to: "human", text: "boom" }), { code: "internal" });
    const { error, at } = JSON.parse(await withTimeout(log.find(/plantedBug/), "the log line"));
    assert.deepEqual([error, at.some((frame) => frame.includes("lib/mail/"))], ["TypeError", true]);
    assert.deepEqual(log.text().match(/bug met|private words/g), ["bug met"]);
    const { id } = await ana.send({ to: "human", text: "fine" });
    assert.deepEqual([id, getMessageTexts(await ana.thread({ id }))], [1, ["fine"]]);
  });
}
