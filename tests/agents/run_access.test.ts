import assert from "node:assert/strict";
import { join } from "node:path";
import { connectHttpChat, connectRemoteChat, connectStdioChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { callApi, createToken } from "../support/http.ts";
import { collectLines } from "../support/lines.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { withTimeout } from "../support/timeouts.ts";
import { agentTest, encodeScript, HELPER_REQUEST, installStubClient, setUpRequesterAndAgent } from "./agents.ts";

const FORBIDDEN_RECIPIENT = /^Nothing was sent: an agent writes only to/;

/** Has the agent make `calls` in one run, and returns the text of their results. */
async function runCalls(chat, calls, options = {}) {
  const { reply } = await chat.send({ ...HELPER_REQUEST, wait: 50, text: encodeScript({ calls }), ...options });
  assert.equal(reply?.status, "done", reply?.text);
  return reply.text;
}

async function assertOtherThreadsAreHidden(lead, outsider) {
  const { id } = await outsider.send({ to: "lead", text: "private", request: true });
  await lead.send({ reply_to: id, text: "private", status: "done" });
  const results = await runCalls(lead, [
    ["read", { id }],
    ["thread", { id }],
    ["send", { reply_to: id, to: "lead", text: "Hello." }],
    ["send", { to: "lead", needs: [id], text: "Hello." }],
  ]);
  assert.deepEqual(
    results.split("\n"),
    Array(4).fill(`There is no message #${id}, or it has been pruned. Check the id.`),
  );
}

async function assertOtherChatsAreUnreachable(lead, outsider) {
  const sends = [
    ...["outsider", "outsidr", "*", "*/*", "#team", ["lead", "outsider"]].map((to) => ({ to })),
    { to: "#team", request: true },
    { to: "outsider", reply_to: "asked" },
  ];
  const results = (await runCalls(lead, sends.map((args) => ["send", { ...args, text: "Write x.txt." }]))).split("\n");
  assert.match(results[0], FORBIDDEN_RECIPIENT);
  assert.match(results[0], /by name: "human", "lead"\.$/);
  assert.deepEqual(results, sends.map(() => results[0]));
  assert.doesNotMatch(JSON.stringify(await outsider.inbox({})), /x\.txt/);

  const allowed = await runCalls(lead, [["list_chats", { include_inactive: true }], ["send", {
    to: "human",
    text: "Hi.",
  }]]);
  assert.match(allowed, /\nlead[^]*Sent #\d+ to human/);
  assert.doesNotMatch(allowed, /outsider/);
}

agentTest("a run neither reads another thread nor writes to a chat outside its own", async () => {
  await using sandbox = createSandbox();
  const { lead } = await setUpRequesterAndAgent(sandbox);
  const outsider = await connectStdioChat(sandbox, { name: "outsider", groups: ["team"] });
  await assertOtherThreadsAreHidden(lead, outsider);
  await assertOtherChatsAreUnreachable(lead, outsider);
});

agentTest("a run on a remote mailbox has the same access as a local one", async () => {
  await using serverBox = createSandbox();
  await using sandbox = createSandbox();
  const server = await startServer(serverBox);
  await installStubClient(sandbox).add("helper", ["--remote", server.url]);
  const supervisor = sandbox.spawn(["agent", "serve", "--remote", server.url], {
    env: { MCPMESSAGE_TOKEN: OWNER_TOKEN },
  });
  await withTimeout(collectLines(supervisor.stderr).find(/Offering helper/), "the offer");
  const lead = await connectRemoteChat(sandbox, server, { name: "lead" });
  const outsider = await connectRemoteChat(serverBox, server, { name: "outsider", groups: ["team"] });
  await assertOtherThreadsAreHidden(lead, outsider);
  await assertOtherChatsAreUnreachable(lead, outsider);

  const searchAs = async (caller) =>
    JSON.stringify(await callApi(server, OWNER_TOKEN, "search", { search: "private" }, caller));
  assert.match(await searchAs({ user: "script" }), /private/);
  assert.match(
    await searchAs({ principal: { kind: "agent_run", agent: "helper", thread: 3, origin: { depth: 1 } } }),
    /"messages":\[\]/,
  );
});

agentTest("a run cannot write to an agent's name while an active session has that name", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  await agents.add("other");
  const activeChat = await connectStdioChat(sandbox, { name: "other" });
  assert.match(await runCalls(lead, [["send", { to: "other", text: "Write.", request: true }]]), FORBIDDEN_RECIPIENT);
  assert.deepEqual((await activeChat.inbox({})).messages, []);
});

agentTest(
  "a run reads a dependency and its result, but cannot reply to it or read the rest of its thread",
  async () => {
    await using sandbox = createSandbox();
    const { lead } = await setUpRequesterAndAgent(sandbox);
    const worker = await connectStdioChat(sandbox, { name: "worker" });
    const dependency = await lead.send({ to: "worker", text: "the task", request: true });
    await worker.send({ reply_to: dependency.id, to: "human", text: "an aside" });
    const result = await worker.send({ reply_to: dependency.id, status: "done", text: "Done.", data: { total: 4711 } });
    const results = await runCalls(lead, [
      ["read", { id: result.id }],
      ["thread", { id: dependency.id }],
      ["send", { reply_to: result.id, to: "lead", text: "Hello." }],
      ["send", { to: "worker", text: "Hello." }],
    ], { needs: [dependency.id] });
    assert.match(results, /4711[^]*the task[^]*is not in your thread[^]*an agent writes only to/);
    assert.doesNotMatch(results, /an aside/);
  },
);

agentTest("a thread that a run opened is readable in later runs of that conversation only", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  await agents.add("other");
  const subRequest = ["send", { ...HELPER_REQUEST, to: "other", text: "the question", key: "first" }];
  assert.match(await runCalls(lead, [subRequest]), /re: the question/);
  const readOpenedThread = ["thread", { id: 2 }];
  assert.match(await runCalls(lead, [readOpenedThread], { reply_to: 1 }), /re: the question/);
  assert.match(await runCalls(lead, [readOpenedThread, subRequest]), /^There is no message #2[^]*re: the question/);
});

agentTest("a run's send refuses an ignored file with each attachment argument", async () => {
  await using sandbox = createSandbox();
  const shop = createRepositoryFactory(sandbox).init("shop");
  const files = { ".gitignore": "prod.env", "prod.env": "KEY=secret", "notes.txt": "notes" };
  for (const [name, text] of Object.entries(files)) Deno.writeTextFileSync(join(shop, name), text);
  await installStubClient(sandbox).add("helper", [], { cwd: shop });
  const lead = await connectStdioChat(sandbox, { name: "lead", cwd: shop });
  const attachments = [{ files: ["prod.env"] }, { files: ["notes.txt", "prod.env"] }, { files: ["notes.txt"] }];
  const results = await runCalls(lead, attachments.map((args) => ["send", { to: "human", text: "Here.", ...args }]));
  assert.match(results, /^(Cannot read .?prod\.env.* no file that git ignores.*\n){2}.*Sent #2 to human/);
});

agentTest("a run's diff omits ignored files and untracked credential files", async () => {
  await using sandbox = createSandbox();
  const shop = createRepositoryFactory(sandbox).init("shop");
  const files = { ".gitignore": "local.txt", "local.txt": "SECRET", "prod.env": "SECRET", "notes.txt": "new notes" };
  for (const [name, text] of Object.entries(files)) Deno.writeTextFileSync(join(shop, name), text);
  await installStubClient(sandbox).add("helper", [], { cwd: shop });
  const lead = await connectStdioChat(sandbox, { name: "lead", cwd: shop });
  const results = await runCalls(lead, [["send", { to: "human", text: "Here.", diff: true }], ["read", { id: 2 }]]);
  assert.match(results, /\+new notes/);
  assert.doesNotMatch(results, /SECRET/);
});

agentTest("a token's run is not shown a dependency's result that the token may not read", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--allow-token", "bob"]);
  const server = await startServer(sandbox);
  const bob = await connectHttpChat(sandbox, server, { name: "bob", token: await createToken(server, "bob") });
  const worker = await connectStdioChat(sandbox, { name: "worker" });
  const { id } = await lead.send({ to: ["bob", "worker"], text: "the task", request: true });
  await bob.send({ reply_to: id, status: "done", text: "Done." });
  const result = await worker.send({ reply_to: id, status: "done", text: "SECRET" });
  assert.match(await runCalls(bob, [["read", { id: result.id }]], { needs: [id] }), /^There is no message/);
  assert.doesNotMatch(agents.starts()[0].prompt, /SECRET/);
});
