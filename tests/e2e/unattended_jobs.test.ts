import assert from "node:assert/strict";
import { startFakeClaude } from "../clients/fakes.ts";
import { connectStdioChat } from "../support/chat.ts";
import { startLongPoll } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

const MEMBER = { name: "worker", register: { groups: ["workers"] } };
const JOB = { to: "#workers", text: "job", request: true };

Deno.test("a wait for jobs ends when the last member is killed before it has claimed one", async () => {
  await using sandbox = createSandbox();
  const [lead, worker] = await Promise.all([
    connectStdioChat(sandbox, { name: "lead" }),
    connectStdioChat(sandbox, MEMBER),
  ]);
  await lead.send(JOB);
  const waiting = await startLongPoll(lead, "inbox", { for: "all" });
  await worker.kill();
  const { messages, requests, timed_out } = await waiting.result;
  assert.deepEqual([messages[0].status, requests[0].queued.running, timed_out], ["unattended", 0, undefined]);
});

Deno.test("an idle lead is woken when the last member is killed before it has claimed a job", async () => {
  await using sandbox = createSandbox();
  const client = startFakeClaude(sandbox);
  const [lead, worker] = await Promise.all([client.server({ name: "lead" }), connectStdioChat(sandbox, MEMBER)]);
  await lead.send(JOB);
  await worker.kill();
  await client.woken(1);
  assert.equal((await lead.inbox()).messages[0].status, "unattended");
});

Deno.test("a server rejects a wake budget that it would not use", async () => {
  await using sandbox = createSandbox();
  const { code, stderr } = await sandbox.run(["--wake-budget", "3"]);
  assert.equal(code, 2);
  assert.match(stderr, /--wake-budget has no effect without --wake/);
});
