import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { formatDirectoryNote } from "../../lib/agents/directory_note.ts";
import { readStreamLines } from "../../lib/agents/process_output.ts";
import { createAnswerContent } from "../../lib/mail/commands/agents/answer_content.ts";
import { connectStdioChat } from "../support/chat.ts";
import { readFullText } from "../support/mail.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import {
  agentTest,
  encodeScript,
  HELPER_REQUEST,
  installStubClient,
  isProcessRunning,
  setUpRequesterAndAgent,
} from "./agents.ts";

Deno.test("readLines splits at LF and CRLF only, also when chunks end inside a character", async () => {
  const bytes = new TextEncoder().encode("a\u2028b\u2029c\r\nd\re\n\nlast");
  const lines = [];
  await readStreamLines(ReadableStream.from([...bytes].map((byte) => Uint8Array.of(byte))), (line) => lines.push(line));
  assert.deepEqual(lines, ["a\u2028b\u2029c", "d\re", "", "last"]);
});

Deno.test("an answer is attached when its characters or its bytes exceed what a result shows", () => {
  assert.deepEqual(createAnswerContent("Short.", "[Note]"), { text: "Short.\n\n[Note]" });
  for (const answer of ["x".repeat(30_000), "語".repeat(20_000), `a${"😀".repeat(20_000)}b`]) {
    const { text, files } = createAnswerContent(answer);
    assert.ok(text.length < 9_000 && text.isWellFormed());
    assert.equal(new TextDecoder().decode(files[0].bytes), answer);
  }
});

agentTest(
  "the reply has all text of a run, with U+2028, and a 300 KB answer is attached with its end shown",
  async () => {
    await using sandbox = createSandbox();
    const { lead } = await setUpRequesterAndAgent(sandbox);
    const short = await lead.send({
      ...HELPER_REQUEST,
      text: encodeScript({ draft: "One\u2028bug.", say: "Confirmed." }),
    });
    assert.deepEqual([short.reply.status, short.reply.text], ["done", "One\u2028bug.\n\nConfirmed."]);

    const steps = { say: "A finding.\n", repeat: 28_000, ending: "Verdict: do not merge." };
    const { reply } = await lead.send({ ...HELPER_REQUEST, text: encodeScript(steps) });
    assert.equal(reply.status, "done");
    assert.match(reply.text, /^A finding\.[^]*attached as answer\.md[^]*Verdict: do not merge\.$/);
    assert.equal(await readFullText(lead, reply.id), steps.say.repeat(steps.repeat) + steps.ending);
  },
);

agentTest("a client that crashes after some text gives a failed reply with that text", async () => {
  await using sandbox = createSandbox();
  const { lead } = await setUpRequesterAndAgent(sandbox);
  const { reply } = await lead.send({ ...HELPER_REQUEST, text: encodeScript({ draft: "First finding.", exit: 3 }) });
  assert.equal(reply.status, "failed");
  assert.match(reply.text, /crashed \(exit code 3\)[^]*Its incomplete answer:\n\nFirst finding\.$/);
});

agentTest("a client that does not exit delays no reply, and is ended before a follow-up resumes it", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const savedFile = join(sandbox.root, "saved");
  const { reply } = await lead.send({ ...HELPER_REQUEST, text: encodeScript({ say: "Fine.", lingers: savedFile }) });
  const { pid, session_id } = await agents.started(1);
  assert.deepEqual([reply.status, reply.text, isProcessRunning(pid)], ["done", "Fine.", true]);

  await lead.send({ reply_to: reply.id, request: true, text: "Sure?" });
  assert.equal((await agents.started(2)).resumed, session_id);
  assert.deepEqual([existsSync(savedFile), isProcessRunning(pid)], [true, false]);
});

agentTest("a client that exits on HTTP 529 is restarted, and resumed if it has produced text", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const { reply } = await lead.send({
    ...HELPER_REQUEST,
    text: encodeScript({ draft: "First.", outages: 2, say: "Second." }),
  });
  assert.deepEqual([reply.status, reply.text, reply.run.tokens], ["done", "First.\n\nSecond.", 360]);
  const [first, ...restarts] = agents.starts();
  assert.deepEqual(restarts.map(({ resumed }) => resumed), [first.session_id, first.session_id]);
});

agentTest("no secret of the run's environment appears in an answer, a failure or the log", async () => {
  await using sandbox = createSandbox();
  const env = { ANTHROPIC_API_KEY: "sk-secret-1234", HTTPS_PROXY: "http://ann:secret-5678@localhost:1" };
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, [], { env });
  const text = "sk-secret-1234 and secret-5678";
  const { reply } = await lead.send({ ...HELPER_REQUEST, text: encodeScript({ say: text }) });
  assert.equal(reply.text, "$ANTHROPIC_API_KEY and $HTTPS_PROXY");
  const failed = await lead.send({ ...HELPER_REQUEST, text: encodeScript({ draft: text, error: text }) });
  await agents.idle();
  assert.doesNotMatch(failed.reply.text + await agents.command(["log", "--json"]), /secret-/);
});

agentTest(
  "a reply names the run's directory when it is not the sender's, also after the agent's own reply",
  async () => {
    await using sandbox = createSandbox();
    const [agents, addedIn] = [installStubClient(sandbox), createRepositoryFactory(sandbox).createDirectory("added")];
    await agents.add("helper", [], { cwd: addedIn });
    const lead = await connectStdioChat(sandbox, { name: "lead" });
    const note = `[This agent worked in "${addedIn}", not in your directory.]`;
    assert.equal(
      (await lead.send({ ...HELPER_REQUEST, text: encodeScript({ say: "Fine." }) })).reply.text,
      `Fine.\n\n${note}`,
    );

    const calls = [["send", { reply_to: "asked", status: "done", text: "Mine." }]];
    const { id } = await lead.send({ ...HELPER_REQUEST, text: encodeScript({ calls }) });
    await agents.idle();
    assert.deepEqual((await lead.thread({ id })).messages.slice(1).map(({ text }) => text), ["Mine.", note]);
  },
);

Deno.test("the directory note is absent for the sender's own directory, and has no path for a chat token", () => {
  const directory = Deno.realPathSync(".");
  assert.equal(formatDirectoryNote(directory, { workspace: { cwd: directory }, origin: {} }), undefined);
  assert.match(formatDirectoryNote("/srv/shop", { workspace: {}, origin: {} }), /worked in "\/srv\/shop"\./);
  assert.doesNotMatch(formatDirectoryNote("/srv/shop", { workspace: { cwd: "/x" }, origin: { token: "bob" } }), /\//);
});

agentTest("a request whose question is answered with a new request is closed when that one is", async () => {
  await using sandbox = createSandbox();
  const { lead } = await setUpRequesterAndAgent(sandbox);
  const text = encodeScript({ calls: [["send", { reply_to: "asked", status: "needs_input", text: "Which?" }]] });
  const first = await lead.send({ ...HELPER_REQUEST, text });
  const second = await lead.send({ reply_to: first.reply.id, request: true, wait: 30, text: "This one." });
  assert.equal(second.reply.status, "done");
  const { requests } = await lead.inbox({ for: [first.id], wait: 30 });
  assert.equal(requests[0].state, "done");
});
