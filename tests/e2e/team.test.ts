import assert from "node:assert/strict";
import { MAX_RESULT_CHARS } from "../../lib/limits.ts";
import { getHookText, startFakeClaude } from "../clients/fakes.ts";
import { assertErrorCode, connectStdioChat } from "../support/chat.ts";
import { createFakeClock, MINUTE_MS } from "../support/clock.ts";
import {
  createRange,
  getMessageIds,
  getMessageTexts,
  sendMessages,
  startLongPoll,
  testEachTransport,
  testWithMailbox,
} from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/timeouts.ts";

const MEMBER = { register: { groups: ["workers"] } };
const createJob = (n = 1) => ({ to: "#workers", text: `job ${n}`, request: true });
const listStates = ({ requests }) => requests.map(({ id, state }) => [id, state]);

async function connectWakeableChat(sandbox, name, options) {
  const client = startFakeClaude(sandbox);
  return { ...client, chat: await client.server({ name, ...options }) };
}

/** The absence of a wake emits no event. A due wake would be sent before a new chat receives its own for a job. */
async function flushWakes(sandbox) {
  const group = `g-${crypto.randomUUID()}`;
  const witness = await connectWakeableChat(sandbox, `witness-${group}`, { register: { groups: [group] } });
  await (await connectStdioChat(sandbox, { name: `sender-${group}` })).send({
    to: `#${group}`,
    text: "wake up",
    request: true,
  });
  await witness.woken(1);
}

testEachTransport("a worker waits for a job, closes it and claims the next in one call each", async (mail) => {
  const [lead, worker] = await Promise.all([mail.chat("lead"), mail.chat("worker", MEMBER)]);
  const claiming = await startLongPoll(worker, "inbox", { claim: true });
  await lead.send(createJob(1));
  assert.deepEqual(getMessageTexts(await claiming.result), ["job 1"]);
  await lead.send({ ...createJob(2), needs: "#1" });
  await lead.send(createJob(3));

  const waiting = await startLongPoll(lead, "inbox", { for: "all" });
  await worker.send({ reply_to: 1, status: "working" });
  assert.equal((await worker.send({ reply_to: 1, status: "done", text: "one", claim: true })).next.id, 2);
  assert.equal((await worker.send({ reply_to: 2, status: "done", text: "two", claim: true })).next.id, 3);
  const last = await startLongPoll(worker, "send", { reply_to: 3, status: "done", claim: true, wait: 30 });
  const result = await waiting.result;
  assert.deepEqual([listStates(result), getMessageTexts(result)], [[[1, "done"], [2, "done"], [3, "done"]], [
    "one",
    "two",
    "",
  ]]);
  await lead.send(createJob(4));
  assert.equal((await last.result).next.text, "job 4");
});

testWithMailbox("a wait for requests ends early on a problem or a question, once for each", async (mail) => {
  const [lead, ana, bob] = await mail.chats("lead", "ana", "bob");
  await sendMessages(lead, 4, (n) => ({ to: "ana", text: `task ${n}`, request: true }));
  const events = [
    () => ana.send({ reply_to: 1, status: "failed" }),
    () => ana.send({ reply_to: 2, status: "rejected" }),
    () => ana.send({ reply_to: 3, status: "needs_input" }),
    () => bob.send({ to: "lead", text: "which branch?" }),
  ];
  for (const event of events) {
    const waiting = await startLongPoll(lead, "inbox", { for: [1, 2, 3, 4] });
    const { id } = await event();
    const result = await waiting.result;
    assert.deepEqual([getMessageIds(result), result.timed_out], [[id], undefined]);
  }
  await ana.send({ reply_to: 4, status: "done", text: "four" });
  const result = await lead.inbox({ for: "3, #4", wait: 0.2 });
  assert.deepEqual([listStates(result), getMessageTexts(result), result.timed_out], [
    [[3, "needs_input"], [4, "done"]],
    ["four"],
    true,
  ]);
  await assertErrorCode(ana.inbox({ for: [1] }), "bad_arguments");
  await assertErrorCode(lead.inbox({ for: [99] }), "unknown_message");
});

testWithMailbox(
  "a wait for a job ends on a question to the worker, and a send lists the pending assignees",
  async (mail) => {
    const [lead, ana] = await Promise.all([mail.chat("lead"), mail.chat("ana", MEMBER), mail.chat("bob")]);
    const claiming = await startLongPoll(ana, "inbox", { claim: true });
    const asking = await startLongPoll(lead, "send", { to: ["ana", "bob"], text: "rebase", request: true, wait: 30 });
    assert.equal((await claiming.result).interrupted_by, 1);
    assert.deepEqual((await ana.send({ reply_to: 1, status: "done" })).answers.owed_by, ["bob"]);
    assert.deepEqual((await asking.result).request.owed_by, ["bob"]);
  },
);

testEachTransport(
  "a wait reports a stopped worker, and the job stays claimed until it is reopened",
  async (mail) => {
    const [lead, first, second] = await Promise.all([
      mail.chat("lead"),
      mail.chat("first", MEMBER),
      mail.chat("second", MEMBER),
    ]);
    await lead.send(createJob());
    await first.inbox({ claim: true });
    const waiting = await startLongPoll(lead, "inbox", { for: [1] });
    await (first.kill ?? first.close)();
    const { requests: [line], messages: [notice], timed_out } = await waiting.result;
    assert.deepEqual([line.stalled, notice.from, notice.status, timed_out], [true, "first", "stalled", undefined]);
    assert.match(notice.text, /status open/);
    assert.deepEqual(getMessageIds(await second.inbox({ claim: true })), []);
    const { id } = await lead.send({ reply_to: notice.id, status: "open" });
    const taken = await second.inbox({ claim: true });
    assert.deepEqual([getMessageIds(taken), taken.messages[0].notes, taken.unread], [
      [1],
      [{ id, text: "", half_done: true }],
      0,
    ]);
  },
);

Deno.test("a plain wait and a send's wait also report each stall", async () => {
  await using sandbox = createSandbox();
  const [lead, ana] = await Promise.all([
    connectStdioChat(sandbox, { name: "lead" }),
    connectStdioChat(sandbox, { name: "ana" }),
  ]);
  const asking = await startLongPoll(lead, "send", { to: "ana", text: "review", request: true });
  await ana.send({ reply_to: 1, status: "working" });
  await ana.kill();
  assert.equal((await asking.result).reply.status, "stalled");
  assert.deepEqual((await lead.inbox()).messages.map(({ status }) => status), ["working"]);

  const again = await connectStdioChat(sandbox, { name: "ana" });
  const waiting = await startLongPoll(lead, "inbox");
  await again.kill();
  assert.equal((await waiting.result).messages[0].status, "stalled");
});

Deno.test("an idle sender is woken for a stall, but not for a quick restart", async () => {
  await using sandbox = createSandbox();
  const clock = createFakeClock(sandbox);
  const [lead, worker] = await Promise.all([
    connectWakeableChat(sandbox, "lead", clock.options),
    connectStdioChat(sandbox, { name: "w", ...MEMBER }),
  ]);
  await lead.chat.send(createJob());
  await worker.inbox({ claim: true });
  await worker.close();
  const restarted = await connectStdioChat(sandbox, { name: "w" });
  clock.shift(MINUTE_MS);
  await flushWakes(sandbox);
  assert.deepEqual(lead.notices(), []);

  await restarted.kill();
  let minutes = 1;
  await waitUntil(() => (clock.shift(minutes++ * MINUTE_MS), lead.notices().length > 0), "the lead to be woken");
  assert.equal((await lead.chat.inbox()).messages[0].status, "stalled");
});

Deno.test("after a wait for requests times out, the requester is woken once, by the last completion or a failure", async () => {
  await using sandbox = createSandbox();
  const [lead, worker] = await Promise.all([
    connectWakeableChat(sandbox, "lead"),
    connectStdioChat(sandbox, { name: "w", ...MEMBER }),
  ]);
  for (const [round, status] of ["done", "failed"].entries()) {
    const jobs = await sendMessages(lead.chat, round + 3, createJob);
    assert.equal((await lead.chat.inbox({ for: "all", wait: 0.1 })).wakes, true);
    for (const { id } of jobs.slice(0, 2)) await worker.send({ reply_to: id, status: "done" });
    await flushWakes(sandbox);
    assert.equal(lead.notices().length, round);
    await worker.send({ reply_to: jobs[2].id, status });
    assert.match(await lead.woken(round + 1), /3 unread/);
    await lead.chat.inbox();
  }
});

Deno.test("a job wakes one idle member, and the next after a minute if nobody has claimed it", async () => {
  await using sandbox = createSandbox();
  const clock = createFakeClock(sandbox);
  const lead = await connectStdioChat(sandbox, { name: "lead", ...clock.options });
  const busy = await connectWakeableChat(sandbox, "busy", { ...MEMBER, ...clock.options });
  const claiming = await startLongPoll(busy.chat, "inbox", { claim: true });
  await lead.send(createJob(1));
  await claiming.result;
  const idle = await Promise.all(
    ["a", "b", "c"].map((name) => connectWakeableChat(sandbox, name, { ...MEMBER, ...clock.options })),
  );
  const listWakes = () => idle.flatMap(({ notices }) => notices());
  /** Timers ignore the fake clock, so an announcement, which causes no wake, makes each member poll again. */
  function advanceClock(ms) {
    clock.shift(ms);
    return lead.send({ to: "#workers", text: "time has passed" });
  }

  await lead.send(createJob(2));
  assert.match(await waitUntil(() => listWakes()[0], "the first wake"), /mcpmessage_inbox .*claim true/);
  await flushWakes(sandbox);
  assert.equal(listWakes().length, 1);
  await advanceClock(MINUTE_MS);
  await waitUntil(() => listWakes().length === 2, "the second wake");
  await idle.find(({ notices }) => notices().length > 0).chat.inbox({ claim: true });
  await advanceClock(2 * MINUTE_MS);
  await flushWakes(sandbox);
  assert.deepEqual([idle.map(({ notices }) => notices().length).sort(), busy.notices()], [[0, 1, 1], []]);
});

Deno.test("a member that cannot be woken is notified of a job once by its stop hook", async () => {
  await using sandbox = createSandbox();
  const client = startFakeClaude(sandbox, "one");
  await client.hook("SessionStart");
  const [lead] = await Promise.all([
    connectStdioChat(sandbox, { name: "lead" }),
    client.server({ name: "w", args: [], ...MEMBER }),
  ]);
  await lead.send(createJob());
  assert.match(getHookText(await client.hook("Stop")), /claim true/);
  assert.equal(await client.hook("Stop"), undefined);
});

Deno.test("a resumed worker is woken only if it has a job in progress", async () => {
  await using sandbox = createSandbox();
  const lead = await connectStdioChat(sandbox, { name: "lead" });
  const clients = [startFakeClaude(sandbox), startFakeClaude(sandbox)];
  const [busy, idle] = await Promise.all(clients.map((client, i) => client.server({ name: `w${i}`, ...MEMBER })));
  const claiming = await startLongPoll(busy, "inbox", { claim: true });
  await lead.send(createJob());
  await claiming.result;
  await Promise.all([busy.kill(), idle.kill()]);
  await Promise.all(clients.map((client) => client.server()));
  assert.match(await clients[0].woken(1), /owes an answer to 1 request/);
  await flushWakes(sandbox);
  assert.deepEqual(clients.map(({ notices }) => notices().length), [1, 0]);
});

Deno.test("a worker with no job and a sender with no reply get a next-step hint", async () => {
  await using sandbox = createSandbox();
  const options = { ...MEMBER, output: "text" };
  const [plain, { chat: woken }] = await Promise.all([
    connectStdioChat(sandbox, { name: "plain", ...options }),
    connectWakeableChat(sandbox, "woken", options),
  ]);
  assert.match(await plain.inbox({ claim: true }), /No job is ready\. Stop, or claim with wait/);
  assert.match(await woken.inbox({ claim: true }), /No job is ready\. End your turn/);
  const sendRequest = (from, to) => from.send({ to, text: "Review this", request: true, wait: 0.01 });
  assert.match(await sendRequest(woken, "plain"), /No reply yet.* Tell your user that plain may need a prompt/);
  await plain.inbox();
  assert.match(await sendRequest(plain, "woken"), /No reply yet.*wait again with inbox\.$/);
  assert.doesNotMatch(await woken.inbox({ claim: true }), /End your turn/, "it owes a request");
});

Deno.test("tool results report the state of requests", async () => {
  await using sandbox = createSandbox();
  const text = { output: "text" };
  const [lead, worker] = await Promise.all([
    connectStdioChat(sandbox, { name: "lead", ...text }),
    connectStdioChat(sandbox, { name: "w", ...MEMBER, ...text }),
  ]);
  assert.match(await lead.send({ ...createJob(), to: "#testers" }), /#1 .*#testers.*no member yet/);
  await lead.send({ ...createJob(), text: `Subject\n${"a long body ".repeat(100)}` });
  assert.match(await lead.send({ ...createJob(), needs: [1, 2] }), /held until #1, #2/);
  assert.match(await worker.inbox({ claim: true }), /#2 from lead to #workers/);
  assert.match(
    await lead.inbox({ view: "open" }),
    /You await 3 requests.*\n#1 open.*no member is running\n#2 working.* w\n#3 held/,
  );
  assert.match(await lead.inbox(), /No unread mail\. You await 3 requests/);
  const sent = await lead.inbox({ view: "sent" });
  assert.ok(sent.includes("Subject") && !sent.includes("a long body"), sent);
  await lead.send(createJob());
  assert.match(await worker.send({ reply_to: 2, status: "done" }), /Request #2 is done\. 1 job to take/);
});

for (const output of ["text", "json"]) {
  Deno.test(`one wait covers more requests than a result lists, and every reply is shown once (${output})`, async () => {
    await using sandbox = createSandbox();
    const name = "w".repeat(64);
    const [lead, worker] = await Promise.all([
      connectStdioChat(sandbox, { name: "lead", output }),
      connectStdioChat(sandbox, { name, ...MEMBER }),
    ]);
    await sendMessages(lead, 250, createJob);
    await sendMessages(worker, 249, (id) => ({ reply_to: id + 1, status: "working" }));
    const wait = () => lead.raw("mcpmessage_inbox", { for: "all" });
    const waiting = await startLongPoll({ box: sandbox, wait }, "wait", { wait: 50 });
    const formatOutcome = (id) => `outcome ${id}: ${"x".repeat(id === 1 ? 22_000 : 100)}`;
    await sendMessages(worker, 250, (id) => ({ reply_to: id, status: "done", text: formatOutcome(id) }));

    const shown = [];
    for (
      let { content: [{ text }] } = await waiting.result;
      /outcome/.test(text);
      [{ text }] = (await wait()).content
    ) {
      assert.ok(text.length <= MAX_RESULT_CHARS, `a result of ${text.length} characters`);
      assert.doesNotMatch(text, /timed_out|Not all are closed|working|"open"/);
      shown.push(...Array.from(text.matchAll(/outcome (\d+)/g), ([, id]) => Number(id)));
    }
    assert.deepEqual(shown.sort((a, b) => a - b), createRange(250));
  });
}

Deno.test("scripts queue, claim and wait for jobs, and a script's claim is no stall", async () => {
  await using sandbox = createSandbox();
  const run = async (name, ...args) => {
    const { code, stdout, stderr } = await sandbox.run([...args, "--as", name, "--json"]);
    return { code, stderr, ...JSON.parse(stdout) };
  };
  await run("ci", "send", "#builders", "build", "--request");
  await run("ci", "send", "#builders", "deploy", "--needs", "1");
  assert.deepEqual(getMessageTexts(await run("runner", "inbox", "--claim", "--groups", "builders")), ["build"]);
  const early = await run("ci", "inbox", "--for", "1,2");
  assert.deepEqual([early.code, early.requests.map(({ stalled }) => stalled)], [4, [undefined, undefined]]);

  const waiting = run("ci", "inbox", "--for", "all", "--wait", "600");
  assert.equal((await run("runner", "send", "--reply-to", "1", "--status", "done", "--claim")).next.text, "deploy");
  await run("runner", "send", "--reply-to", "2", "--status", "failed");
  assert.equal((await waiting).code, 3);
  assert.equal((await run("ci", "inbox", "--for", "1")).code, 0);
  assert.equal((await run("runner", "inbox", "--claim", "--wait", "1")).code, 4);
});

Deno.test("a script's request to several chats waits for all, and fails if one does", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all([
    connectStdioChat(sandbox, { name: "ana" }),
    connectStdioChat(sandbox, { name: "bob" }),
  ]);
  const asking = sandbox.run(["send", "ana,bob", "merge?", "--request", "--wait", "600", "--as", "ci"]);
  await ana.inbox({ wait: 40 });
  await ana.send({ reply_to: 1, status: "done", text: "fine" });
  await waitUntil(
    async () => (await ana.inbox({ view: "sent" })).messages[0].read_by.length > 0,
    "the script to read it",
  );
  await bob.send({ reply_to: 1, status: "rejected", text: "do not merge" });
  const { code, stdout } = await asking;
  assert.equal(code, 3);
  assert.match(stdout, /fine.*do not merge/s);
});
