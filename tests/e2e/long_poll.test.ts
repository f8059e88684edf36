import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { connectStdioChat, openTestMailbox } from "../support/chat.ts";
import { collectLines } from "../support/lines.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";

/** Options for a process in which a 50 s wait ends immediately and logs to stderr. */
function createShortWaitOptions(sandbox) {
  const preload = join(sandbox.root, "hurry.js");
  Deno.writeTextFileSync(
    preload,
    `const real = setTimeout;
    globalThis.setTimeout = (run, ms) => ms === 50_000 ? real(() => run(console.error("50 s")), 20) : real(run, ms);`,
  );
  return { denoArgs: [`--preload=${pathToFileURL(preload)}`] };
}

const waitForSeveralPolls = (stderr) => waitUntil(() => stderr.all.length > 3, "several single waits to run out");

Deno.test("a command waits for the full requested duration and sends once", async () => {
  await using sandbox = createSandbox();
  const bob = await connectStdioChat(sandbox, { name: "bob" });
  const child = sandbox.spawn(
    ["send", "bob", "merge?", "--as", "ci", "--request", "--wait", "1200"],
    createShortWaitOptions(sandbox),
  );
  const stdout = collectLines(child.stdout);
  await waitForSeveralPolls(collectLines(child.stderr));
  await bob.send({ to: "ci", text: "a question that a script cannot turn to" });
  await bob.send({ reply_to: 1, text: "go ahead", status: "done" });
  assert.equal((await withTimeout(child.status, "the command to end")).code, 0);
  await stdout.find(/go ahead/);
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["merge?"]);
});

Deno.test("--max-wait raises a tool's maximum wait, and a result reports a shortened wait", async () => {
  await using sandbox = createSandbox();
  const [patient, hasty] = await Promise.all([
    connectStdioChat(sandbox, { name: "patient", args: ["--max-wait", "1800"], ...createShortWaitOptions(sandbox) }),
    connectStdioChat(sandbox, { name: "hasty", output: "text", ...createShortWaitOptions(sandbox) }),
  ]);
  const { tools } = await patient.client.listTools();
  assert.match(tools.find(({ name }) => name === "mcpmessage_inbox").description, /max 1800/);
  assert.match(await hasty.inbox({ wait: 600 }), /shortened to 50 s/);
  assert.doesNotMatch(await hasty.inbox({ wait: 50 }), /shortened/);

  const waiting = patient.inbox({ wait: 600 });
  await waitForSeveralPolls(patient.stderr);
  assert.match(await hasty.send({ to: "patient", text: "at last", wait: 600 }), /No reply yet.*shortened to 50 s/);
  const inbox = await waiting;
  assert.deepEqual([getMessageTexts(inbox), inbox.wait_shortened], [["at last"], undefined]);
});

for (const transport of ["stdio", "remote"]) {
  Deno.test(`commands wait concurrently under one name, and each exits with its own outcome (${transport})`, async () => {
    await using sandbox = createSandbox();
    const { server, chat } = await openTestMailbox(sandbox, transport);
    const env = server && { MCPMESSAGE_URL: server.url, MCPMESSAGE_TOKEN: server.token };
    const run = (...args) => sandbox.run([...args, "--as", "ci"], { env });
    const bob = await chat("bob");
    const codes = { done: 0, failed: 3, rejected: 3, cancelled: 3, needs_input: 4 };
    const waiting = Object.keys(codes).map((status) => run("send", "bob", status, "--request", "--wait", "600"));
    const open = await waitUntil(async () => {
      const { messages } = await bob.inbox({ view: "open" });
      return messages.length === waiting.length && messages;
    }, "every request");

    for (const { id, text: status } of open) {
      if (status === "cancelled") await run("send", "--reply-to", `${id}`, "--status", status, "never mind");
      else await bob.send({ reply_to: id, status, text: `about #${id}` });
      const { code, stderr } = await withTimeout(waiting[Object.keys(codes).indexOf(status)], `the wait for ${status}`);
      assert.equal(code, codes[status], `${status}: ${stderr}`);
    }
    assert.equal((await run("send", "bob", "anyone?", "--wait", "1")).code, 4);
  });
}
