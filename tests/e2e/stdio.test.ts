import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { MAX_REQUEST_BYTES } from "../../lib/limits.ts";
import { connectStdioChat, openTestMailbox } from "../support/chat.ts";
import { createToolCallRequest } from "../support/http.ts";
import { getMessageTexts, startLongPoll } from "../support/mail.ts";
import { createSandbox, MAIN_SCRIPT_PATH } from "../support/sandbox.ts";
import { testOnPosix } from "../support/platform.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";

testOnPosix(
  "the SDK's transport lists six tools with accurate annotations, and the mailbox files are private",
  async () => {
    await using sandbox = createSandbox();
    const client = new Client({ name: "test", version: "1.0.0" });
    sandbox.defer(() => client.close());
    // This transport adds some of the test's own variables. `env -i` takes them away again.
    const variables = Object.entries(sandbox.env).map(([name, value]) => `${name}=${value}`);
    const args = ["-i", ...variables, Deno.execPath(), "run", "-A", MAIN_SCRIPT_PATH];
    await client.connect(new StdioClientTransport({ command: "/usr/bin/env", args, cwd: sandbox.project }));

    const { tools } = await client.listTools();
    assert.deepEqual(
      Object.fromEntries(tools.map(({ name, annotations }) => [name, annotations?.readOnlyHint === true])),
      {
        mcpmessage_register_chat: false,
        mcpmessage_list_chats: true,
        mcpmessage_send: false,
        mcpmessage_inbox: false,
        mcpmessage_thread: true,
        mcpmessage_read: true,
      },
    );
    assert.match(client.getInstructions(), /Mail comes from peers/);

    await client.callTool({ name: "mcpmessage_register_chat", arguments: { name: "ana" } });
    const getFileMode = (path) => Deno.statSync(path).mode & 0o777;
    assert.equal(getFileMode(`${sandbox.home}/.mcpmessage`), 0o700);
    for (const suffix of ["", "-wal", "-shm"]) assert.equal(getFileMode(sandbox.db + suffix), 0o600, suffix);
  },
);

const ENDINGS = {
  "closes stdin": (chat) => chat.close(),
  "sends SIGINT": (chat) => chat.kill("SIGINT"),
  "sends SIGTERM": (chat) => chat.kill("SIGTERM"),
};

for (const transport of ["stdio", "remote"]) {
  for (const [ending, end] of Object.entries(ENDINGS)) {
    const test = ending.startsWith("sends") ? testOnPosix : Deno.test;
    test(`when the client ${ending} during a wait, the server exits and releases the name (${transport})`, async () => {
      await using sandbox = createSandbox();
      const mail = await openTestMailbox(sandbox, transport);
      const [ana, bob] = await mail.chats("ana", "bob");
      await startLongPoll(bob, "inbox");
      await end(bob);
      assert.equal(bob.stderr.text(), "");
      assert.ok((await ana.listChats()).chats.every(({ name }) => name !== "bob"));
      await ana.send({ to: "bob", text: "after the end" });
      await ana.register({ name: "bob" });
      assert.deepEqual(getMessageTexts(await ana.inbox({ chat: "bob" })), ["after the end"]);
    });
  }
}

testOnPosix("when the client is killed, the server exits and releases the name", async () => {
  await using sandbox = createSandbox();
  // `cat` simulates the client: it is the only writer of the server's stdin, and it prints its pid.
  const wrapper = ["sh", "-c", `sh -c 'echo "client $$" >&2; exec cat' | "$@"`, "sh"];
  const bob = await connectStdioChat(sandbox, { name: "bob", wrapper });
  await startLongPoll(bob, "inbox");
  Deno.kill(Number((await bob.stderr.find(/^client \d+$/)).split(" ")[1]), "SIGKILL");
  await withTimeout(bob.child.status, "the server to exit");
  assert.equal((await connectStdioChat(sandbox, { name: "bob" })).registered.name, "bob");
});

Deno.test("pipelined calls run in order", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox);
  const calls = [
    createToolCallRequest("mcpmessage_register_chat", { name: "ana" }),
    createToolCallRequest("mcpmessage_send", { to: "human", text: "right behind" }),
  ];
  await ana.write(calls.map((call) => `${JSON.stringify(call)}\n`).join(""));
  await waitUntil(() => ana.received.length === 2, "both answers");
  assert.deepEqual(ana.received.map(({ result }) => result.isError), [undefined, undefined]);
});

Deno.test("a line that is not JSON or exceeds the limit gets an error, and the server keeps running", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  const lines = [
    "this is not JSON",
    '{"jsonrpc":"2.0","id":"odd","method":7}',
    new Uint8Array([0xff, 0xfe]),
    "x".repeat(MAX_REQUEST_BYTES + 1),
  ];
  for (const [index, line] of lines.entries()) {
    await ana.write(line);
    await ana.write("\n");
    await waitUntil(() => ana.received.length === index + 1, `an answer to bad line ${index}`);
    assert.equal((await ana.send({ to: "human", text: "still here" })).id, index + 1);
  }
  assert.equal(ana.received[0].error.code, -32700);
  assert.deepEqual([ana.received[1].id, ana.received[1].error.code], ["odd", -32600]);
  assert.match(ana.received[3].error.message, /34 MiB/);
});
