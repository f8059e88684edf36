import assert from "node:assert/strict";
import { join } from "node:path";
import { connectStdioChat } from "../support/chat.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/timeouts.ts";
import { agentTest, encodeScript, HELPER_REQUEST, installStubClient, setUpRequesterAndAgent } from "./agents.ts";

agentTest(
  "a request starts an agent, whose final text is the call's result, and leaves no process running",
  async () => {
    await using sandbox = createSandbox();
    const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--instructions", "Be brief.", "--model", "small"]);
    const { reply, request, agents: fates } = await lead.send({ ...HELPER_REQUEST, text: "/init" });
    assert.deepEqual(fates, [{ name: "helper", fate: "starts" }]);
    assert.deepEqual([reply.from, reply.status, reply.text, request.state], ["helper", "done", "re: /init", "done"]);
    assert.deepEqual({ ...reply.run, ms: reply.run.ms > 0 }, { ms: true, tokens: 120, cost_usd: 0.5 });

    const [{ prompt, args, cwd }] = agents.starts();
    assert.match(
      prompt,
      /^mcpmessage has started you[^]*change nothing[^]*Be brief\.[^]*#1 from lead.*\n```\n\/init\n```$/,
    );
    assert.ok(args.includes("--model=small") && args.includes("--tools=Read,Grep,Glob"));
    assert.equal(cwd, sandbox.project);
    await agents.idle();
    assert.match(await agents.command(["log"]), /helper on #1 {2}done {2}\d+ s, 120 tokens, \$0\.50/);

    const copy = join(sandbox.root, "copy.kv");
    await sandbox.run(["import", "--db", copy], { input: (await sandbox.run(["export"])).stdout });
    const { messages } = JSON.parse((await sandbox.run(["thread", "1", "--db", copy, "--json"])).stdout);
    assert.deepEqual(messages[1].run, reply.run);
  },
);

agentTest(
  "a follow-up resumes its thread's conversation, a new thread starts one, and an acknowledgement starts no run",
  async () => {
    await using sandbox = createSandbox();
    const { agents, lead } = await setUpRequesterAndAgent(sandbox);
    const first = await lead.send({ ...HELPER_REQUEST, text: "one" });
    const thanks = await lead.send({ reply_to: first.reply.id, text: "thanks" });
    assert.equal(thanks.agents[0].fate, "not_started");
    const { reply } = await lead.send({ reply_to: first.reply.id, text: "two", wait: 30 });
    assert.deepEqual([reply.text, reply.run.cost_usd], ["re: two", 0.25]);
    assert.match((await sandbox.run(["status"])).stdout, /re: one/);
    assert.equal((await lead.send({ to: "helper", text: "three", wait: 30 })).reply.text, "re: three");
    const [one, two, three] = agents.starts();
    assert.deepEqual([two.resumed, three.resumed, agents.starts().length], [one.session_id, undefined, 3]);

    Deno.writeTextFileSync(`${agents.log}.lost`, "");
    assert.equal((await lead.send({ ...HELPER_REQUEST, reply_to: reply.id, text: "four" })).reply.text, "re: four");
    assert.match(agents.starts()[3].prompt, /mcpmessage_thread shows what was said before/);
  },
);

agentTest("an agent reads attachments, and its explicit reply replaces its final text", async () => {
  await using sandbox = createSandbox();
  const { lead } = await setUpRequesterAndAgent(sandbox);
  const read = await lead.send({
    ...HELPER_REQUEST,
    text: encodeScript({ calls: [["read", { id: "asked", query: ".b" }]] }),
    data: { a: 1, b: 4711 },
  });
  assert.match(read.reply.text, /4711/);

  const answer = ["send", { reply_to: "asked", status: "rejected", text: "Not mine." }];
  const { id, reply } = await lead.send({ ...HELPER_REQUEST, text: encodeScript({ calls: [answer], say: "Bye." }) });
  assert.equal(reply.text, "Not mine.");
  const messages = await waitUntil(async () => {
    const { messages } = await lead.thread({ id });
    return messages.at(-1).run && messages;
  }, "the run's record");
  assert.deepEqual(messages.map(({ status }) => status), [undefined, "rejected"]);
});

agentTest(
  "a request does not stall while its agent asks a question, whether it ends its turn or waits",
  async () => {
    await using sandbox = createSandbox();
    const { agents, lead } = await setUpRequesterAndAgent(sandbox);
    const question = { reply_to: "asked", status: "needs_input", text: "Which one?" };
    const first = await lead.send({
      ...HELPER_REQUEST,
      text: encodeScript({ calls: [["send", question]], say: "I have asked." }),
    });
    assert.equal(first.reply.text, "Which one?");
    await agents.idle();
    const { requests: [line], messages } = await lead.inbox({ for: [first.id], wait: 0 });
    assert.deepEqual([line.state, line.stalled, messages], ["needs_input", undefined, []]);
    const answered = await lead.send({ reply_to: first.reply.id, text: "the left", wait: 30 });
    assert.deepEqual([answered.reply.text, answered.reply.status], ["re: the left", "done"]);
    assert.equal(agents.starts()[1].resumed, agents.starts()[0].session_id);

    const second = await lead.send({
      ...HELPER_REQUEST,
      text: encodeScript({ calls: [["send", { ...question, wait: 30 }]] }),
    });
    const { reply } = await lead.send({ reply_to: second.reply.id, text: "the right", wait: 30 });
    assert.match(reply.text, /the right/);
    assert.equal((await lead.thread({ id: second.id })).messages[0].state, "done");
    await agents.idle();
    assert.equal(agents.starts().length, 3);
  },
);

agentTest("threads run concurrently up to --max-parallel, and the send result reports queued runs", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--max-parallel", "2"]);
  const gate = agents.gate();
  const held = { to: "helper", request: true, text: encodeScript({ until: gate.path }) };
  const sent = [await lead.send(held), await lead.send(held), await lead.send(held)];
  assert.deepEqual(sent.map(({ agents }) => agents[0].fate), ["starts", "starts", "waits"]);
  await agents.started(2);
  assert.deepEqual((await agents.json("list")).running.map(({ message }) => message), [1, 2]);
  assert.ok((await lead.inbox({ for: "all", wait: 0 })).requests.every(({ inactive }) => !inactive));
  gate.open();
  assert.deepEqual((await lead.inbox({ for: "all", wait: 30 })).requests.map(({ state }) => state), [
    "done",
    "done",
    "done",
  ]);
  assert.equal(agents.starts().length, 3);
});

agentTest("a run outlives the sending command, and concurrent senders start each request once", async () => {
  await using sandbox = createSandbox();
  const { agents } = await setUpRequesterAndAgent(sandbox);
  const texts = ["a", "b", "c", "d"];
  await Promise.all(texts.map((text) => sandbox.run(["send", "--as", text, "--to", "helper", "--request", text])));
  await agents.started(texts.length);
  await agents.idle();
  assert.deepEqual(agents.starts().map(({ text }) => text).sort(), texts);
});

agentTest(
  "an agent is listed as an agent, and a chat registered under its name receives its mail instead",
  async () => {
    await using sandbox = createSandbox();
    const cwd = createRepositoryFactory(sandbox).init("shop");
    const agents = installStubClient(sandbox);
    await agents.add("helper", ["--everywhere"]);
    await agents.add("fixer", ["--edit"], { cwd });
    const lead = await connectStdioChat(sandbox, { name: "lead", cwd, output: "text" });
    assert.match(
      await lead.listChats(),
      /^fixer: starts on demand, may edit$[^]*^helper: starts on demand, read-only$/m,
    );

    for (const name of ["helper", "fixer"]) {
      const opened = await connectStdioChat(sandbox, { name, cwd });
      assert.doesNotMatch(await lead.send({ to: name, text: "for the chat", request: true }), /agent/);
      const { messages: [request] } = await opened.inbox();
      await opened.send({ reply_to: request.id, status: "done" });
      await lead.inbox();
      await opened.close();
      assert.match(await lead.send({ ...HELPER_REQUEST, to: name, text: "for the agent" }), /re: for the agent/);
    }
    assert.equal(agents.starts().length, 2);
  },
);

agentTest(
  "a job starts its group's agent unless a running member claims it, and a held request starts one when unblocked",
  async () => {
    await using sandbox = createSandbox();
    const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--group", "review"]);
    const job = { to: "#review", request: true };
    assert.equal((await lead.send({ ...job, text: "alone", wait: 30 })).reply.text, "re: alone");

    const worker = await connectStdioChat(sandbox, { name: "worker", register: { groups: ["review"] } });
    const taken = await lead.send({ ...job, text: "taken" });
    const held = await lead.send({ to: "helper", text: "afterwards", needs: [taken.id] });
    assert.equal((await worker.inbox({ claim: true })).messages[0].id, taken.id);
    await worker.send({ reply_to: taken.id, status: "done", text: "Looks fine." });
    assert.equal((await lead.inbox({ for: [held.id], wait: 30 })).requests[0].state, "done");
    assert.match(agents.starts()[1].prompt, /Looks fine\./);

    const returned = await lead.send({ ...job, text: "returned" });
    await worker.inbox({ claim: true });
    await agents.idle();
    await worker.send({ reply_to: returned.id, status: "rejected" });
    await waitUntil(
      async () => (await lead.inbox({ for: [returned.id], wait: 30 })).requests[0].state === "done",
      "the job",
    );
    assert.deepEqual(agents.starts().map(({ text }) => text), ["alone", "afterwards", "returned"]);
  },
);

agentTest("a mailbox that replaces a deleted one has the same agents, and none of their conversations", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  await lead.send({ ...HELPER_REQUEST, text: "before" });
  await lead.close();
  await agents.idle();
  Deno.removeSync(sandbox.db);
  const again = await connectStdioChat(sandbox, { name: "lead" });
  assert.equal((await again.send({ ...HELPER_REQUEST, text: "after" })).reply.text, "re: after");
  assert.equal(agents.starts()[1].resumed, undefined);
});
