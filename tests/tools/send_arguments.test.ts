import assert from "node:assert/strict";
import { createLocalMailboxClient } from "../../lib/operations/mailbox_client.ts";
import { buildJsonSchema } from "../../lib/tools/arguments.ts";
import { sendTool } from "../../lib/tools/mail/send.ts";
import { callTool } from "../../lib/tools/tool.ts";
import { openLocalMailbox } from "../mail/local_mailbox.ts";

/** Calls the send tool with `args`, and returns its result and the number of messages that it delivered. */
async function callSendTool(args) {
  await using local = await openLocalMailbox();
  const [ana, bob] = [await local.chat("ana"), await local.chat("bob")];
  const mailboxClient = createLocalMailboxClient(local.mailbox, ana.context);
  const context = { mailboxClient, call: { maxWait: 1 }, output: "json", packed: false };
  const { text } = await callTool(sendTool, context, { to: "bob", text: "The report.", ...args });
  return { result: JSON.parse(text), deliveredCount: (await bob.inbox()).messages.length };
}

Deno.test("send with `file` delivers nothing, and its error names `files`", async () => {
  for (const args of [{ file: "a.json" }, { file: ["a.json"] }, { file: "a.json", files: ["b.json"] }]) {
    const { result: { error }, deliveredCount } = await callSendTool(args);
    assert.equal(error.code, "bad_arguments");
    assert.match(error.message, /^Nothing was sent: .*"files"/);
    assert.equal(deliveredCount, 0);
  }
});

Deno.test("send with an empty or null `file` delivers the message", async () => {
  for (const file of ["", null]) assert.equal((await callSendTool({ file })).deliveredCount, 1);
});

Deno.test("the schema of send lists `files` and not `file`", () => {
  const names = Object.keys(buildJsonSchema(sendTool.input).properties);
  assert.deepEqual(names.filter((name) => name.startsWith("file")), ["files"]);
});
