import assert from "node:assert/strict";
import { join } from "node:path";
import { connectHttpChat, connectStdioChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";

async function runStatus(sandbox, args = [], token = undefined) {
  const { code, stdout, stderr } = await sandbox.run(["status", ...args], {
    env: token && { MCPMESSAGE_TOKEN: token },
  });
  assert.equal(code, 0, stderr);
  return args.includes("--json") ? JSON.parse(stdout) : stdout;
}

const PRINTED = `Needs you (1)
  #5 May I deploy?
    from lead, 0m ago · open, waiting on you
    │ It clears \\u001b[2J the screen.
    mcpmessage send --reply-to 5 --status done "..."

Stalled (1)
  #3 Write the docs
    from lead, 0m ago · working, waiting on bob (not running)

Failed (1)
  #1 Fix the build
    from lead, 0m ago · failed by bob
    │ The linker crashes.

`;

Deno.test("status prints the overview, the same from a server and from a restored export, until it is pruned", async () => {
  await using sandbox = createSandbox();
  const [lead, bob] = [
    await connectStdioChat(sandbox, { name: "lead" }),
    await connectStdioChat(sandbox, { name: "bob" }),
  ];
  assert.equal(await runStatus(sandbox), "Nothing needs you, and no work is open.\n");
  await lead.send({ to: "bob", text: "Fix the build", request: true });
  await bob.send({ reply_to: 1, status: "failed", text: "The linker crashes.\nHere is its log." });
  await lead.send({ to: "bob", text: "Write the docs", request: true });
  await bob.send({ reply_to: 3, status: "working", text: "Started" });
  await lead.send({ to: "human", text: "May I deploy?\nIt clears \x1b[2J the screen.", request: true });
  await Promise.all([lead.inbox(), bob.inbox()]);
  await lead.close();
  await bob.kill();

  assert.equal(await runStatus(sandbox), PRINTED);
  assert.equal(await runStatus(sandbox, ["--remote", (await startServer(sandbox)).url], OWNER_TOKEN), PRINTED);
  const copy = ["--db", join(sandbox.home, "copy.kv")];
  await sandbox.run(["import", "-", ...copy], { input: (await sandbox.run(["export"])).stdout });
  assert.equal(await runStatus(sandbox, copy), PRINTED);
  await sandbox.run(["prune", "--older-than", "0d", "--yes", ...copy]);
  assert.equal((await runStatus(sandbox, ["--json", ...copy])).counts.failed, 0);

  assert.deepEqual(
    (await runStatus(sandbox, ["--state", "open", "--chat", "bob", "--json"])).rows.map(({ id }) => id),
    [
      3,
    ],
  );
  for (const args of [["--state", "stuck"], ["--after", "3"]]) {
    assert.equal((await sandbox.run(["status", ...args])).code, 2);
  }
});

Deno.test("a token's status has only its own mail, and lists items that need the user only for a user token", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const tokens = {};
  for (const [name, ...args] of [["ana", "--person"], ["bot"]]) {
    tokens[name] = JSON.parse((await sandbox.run(["token", "create", name, ...args, "--json"])).stdout).token;
  }
  const chats = {};
  for (const name of ["owner-chat", "ana", "bot"]) {
    chats[name] = await connectHttpChat(sandbox, server, { name, token: tokens[name] });
    await chats[name].send({ to: "human", text: `question by ${name}`, request: true });
  }
  await chats["owner-chat"].send({ reply_to: 3, to: "human", text: "said behind its back" });

  const readStatusAs = async (token) => {
    const result = await runStatus(sandbox, ["--remote", server.url, "--json"], token);
    assert.equal(/behind/.test(JSON.stringify(result)), token === OWNER_TOKEN);
    return [result.counts.open, result.rows.filter(({ stage }) => stage === "needs_you").map(({ id }) => id)];
  };
  assert.deepEqual(await readStatusAs(OWNER_TOKEN), [3, [3, 1, 4]]);
  assert.deepEqual(await readStatusAs(tokens.ana), [1, [2]]);
  assert.deepEqual(await readStatusAs(tokens.bot), [1, []]);
});
