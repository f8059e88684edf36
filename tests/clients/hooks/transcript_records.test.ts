import assert from "node:assert/strict";
import { join } from "node:path";
import { claudeCodeAdapter } from "../../../lib/clients/adapters/claude_code/client_adapter.ts";
import { codexAdapter } from "../../../lib/clients/adapters/codex/client_adapter.ts";
import { geminiAdapter } from "../../../lib/clients/adapters/gemini/client_adapter.ts";
import { findChatTranscript } from "../../../lib/clients/chat_transcript.ts";
import { findCallerTranscript, recordTranscript } from "../../../lib/clients/hooks/transcript_records.ts";
import { createCallContext, OWNER } from "../../../lib/mail/model/call_context.ts";
import { createLocalMailboxClient } from "../../../lib/operations/mailbox_client.ts";
import { openLocalMailbox } from "../../mail/local_mailbox.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { startFakeCodex } from "../fakes.ts";

function createRecords({ root }) {
  const getPath = (name) => join(root, name);
  return {
    getPath,
    record: (adapter, name, report, input) =>
      recordTranscript(root, adapter, { transcript_path: getPath(name), ...input }, { event: "prompt", ...report }),
    findPath: (client, principal = OWNER, session = {}) =>
      findCallerTranscript(root, createCallContext(principal, session, {}, client))?.path,
  };
}

Deno.test("the caller's transcript is that of its client process's current conversation", async () => {
  await using sandbox = createSandbox();
  const { getPath, record, findPath } = createRecords(sandbox);
  const client = { processId: "machine /tmp/1.sock", conversation: "A" };
  record(claudeCodeAdapter, "a", { conversation: "A", clientProcess: client.processId });
  record(claudeCodeAdapter, "b", { event: "start", conversation: "B", clientProcess: client.processId });
  assert.equal(findPath(client), getPath("b"));
  record(claudeCodeAdapter, "b", { event: "end", conversation: "B", clientProcess: client.processId });
  assert.equal(findPath(client), undefined);
});

Deno.test("a sub-agent, a shared connection, an HTTP session and an agent's run have no transcript", async () => {
  await using sandbox = createSandbox();
  const { getPath, record, findPath } = createRecords(sandbox);
  const client = { conversation: "../A" };
  record(codexAdapter, "a", client);
  assert.equal(findPath(client), getPath("a"));
  assert.equal(findPath({ ...client, subagentId: "a1" }), undefined);
  assert.equal(findPath({ ...client, isShared: true }), undefined);
  assert.equal(findPath(client, OWNER, { kind: "http" }), undefined);
  assert.equal(findPath(client, { kind: "agent_run" }), undefined);
});

Deno.test("the path in Gemini CLI's start event of a resumed conversation is not recorded", async () => {
  await using sandbox = createSandbox();
  const { getPath, record, findPath } = createRecords(sandbox);
  record(geminiAdapter, "right", { event: "stop", conversation: "A" });
  record(geminiAdapter, "wrong", { event: "start", conversation: "A" }, { source: "resume" });
  assert.equal(findPath({ conversation: "A" }), getPath("right"));
});

Deno.test("only the user finds a chat's transcript by name, from the path that its hook named", async () => {
  await using sandbox = createSandbox();
  await using mail = await openLocalMailbox();
  const [stateDirectory, path] = [join(sandbox.home, ".mcpmessage"), join(sandbox.home, "rollout.jsonl")];
  await startFakeCodex(sandbox, "A").hook("UserPromptSubmit", { prompt: "Go on.", transcript_path: path });
  const worker = await mail.chat("worker", { conversation: "A" });
  const findTranscript = ({ context }, address) =>
    findChatTranscript(createLocalMailboxClient(mail.mailbox, context), stateDirectory, address);
  assert.partialDeepStrictEqual(await findTranscript(mail.human, "worker"), { client: "codex", path });
  await assert.rejects(findTranscript(worker, "worker"), { code: "forbidden" });
  await assert.rejects(findTranscript(mail.human, "nobody"), { code: "unknown_chat" });
});
