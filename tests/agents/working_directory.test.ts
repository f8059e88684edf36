import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { connectStdioChat } from "../support/chat.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { agentTest, encodeScript, HELPER_REQUEST, installStubClient, setUpRequesterAndAgent } from "./agents.ts";

const ORIGIN = "https://example.com/acme/shop.git";
const EDIT_CONFLICT = { fate: "waits", reason: "it starts when no other run edits its directory" };

agentTest("an agent works in the sender's clone when the repository got its origin after agent add", async () => {
  await using sandbox = createSandbox();
  const { git, init } = createRepositoryFactory(sandbox);
  const firstClone = init("shop");
  const agents = installStubClient(sandbox);
  await agents.add("helper", ["--edit"], { cwd: firstClone });
  git(firstClone, "remote", "add", "origin", ORIGIN);
  const [secondClone, unrelated] = [init("copy", ORIGIN), init("blog", "https://example.com/acme/blog.git")];
  for (const [index, cwd] of [secondClone, unrelated].entries()) {
    await (await connectStdioChat(sandbox, { name: `lead-${index}`, cwd })).send({
      ...HELPER_REQUEST,
      to: "shop/helper",
      text: encodeScript({ turns: [{ write: { [`${index}.txt`]: "edited\n" } }] }),
    });
  }
  const listEditedClones = (name) =>
    [firstClone, secondClone, unrelated].filter((root) => existsSync(join(root, name)));
  assert.deepEqual(["0.txt", "1.txt"].map(listEditedClones), [[secondClone], [firstClone]]);
});

agentTest("agent add in a second clone replaces a definition that predates the first clone's origin", async () => {
  await using sandbox = createSandbox();
  const { git, init } = createRepositoryFactory(sandbox);
  const firstClone = init("shop");
  const agents = installStubClient(sandbox);
  await agents.add("helper", [], { cwd: firstClone });
  git(firstClone, "remote", "add", "origin", ORIGIN);
  assert.match(await agents.add("helper", [], { cwd: init("copy", ORIGIN) }), /^Replaced/);
  assert.match(await agents.add("helper", [], { cwd: init("blog", "https://example.com/acme/blog.git") }), /^Added/);
});

agentTest("outside a repository, editing runs in nested directories are serialized and reported", async () => {
  await using sandbox = createSandbox();
  const { createDirectory } = createRepositoryFactory(sandbox);
  const shop = createDirectory("shop");
  const agents = installStubClient(sandbox);
  for (const name of ["helper", "fixer"]) {
    await agents.add(name, ["--edit", "--everywhere", "--max-parallel", "4"], { cwd: shop });
  }
  await agents.add("reader", [], { cwd: shop });
  const [lead, nested, separate] = await Promise.all(
    [shop, createDirectory("shop/src"), createDirectory("blog")].map((cwd, index) =>
      connectStdioChat(sandbox, { name: `lead-${index}`, cwd })
    ),
  );
  const gate = agents.gate();
  const first = await lead.send({ to: "helper", request: true, text: encodeScript({ until: gate.path }) });
  assert.equal(first.agents[0].fate, "starts");
  await agents.started(1);
  const second = await lead.send({ to: "helper", request: true, text: "second" });
  const third = await nested.send({ to: "fixer", request: true, text: "third" });
  assert.deepEqual(
    [...second.agents, ...third.agents],
    ["helper", "fixer"].map((name) => ({ name, ...EDIT_CONFLICT })),
  );

  // The supervisor handles requests in order, so it has skipped those two by the time that this one completes.
  const parallel = await separate.send({ ...HELPER_REQUEST, text: "another directory" });
  assert.deepEqual([parallel.agents[0].fate, parallel.reply.status], ["starts", "done"]);
  assert.equal((await lead.send({ ...HELPER_REQUEST, to: "reader", text: "read-only" })).reply.status, "done");
  assert.deepEqual(agents.starts().slice(1).map(({ text }) => text), ["another directory", "read-only"]);

  gate.open();
  assert.equal((await nested.inbox({ for: [third.id], wait: 50 })).requests[0].state, "done");
  assert.deepEqual(agents.starts().slice(3).map(({ text }) => text), ["second", "third"]);
});

agentTest("an editing run cannot wait for another editing agent, which starts after it otherwise", async () => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox, ["--edit"]);
  await agents.add("fixer", ["--edit"]);
  const request = { to: "fixer", request: true, text: "Fix it." };
  const calls = [["send", { ...request, wait: 600 }], ["send", request], ["send", {
    to: "human",
    text: "Check it.",
    needs: [2],
    wait: 600,
  }]];
  const [withWait, withoutWait, withDependency] =
    (await lead.send({ ...HELPER_REQUEST, text: encodeScript({ calls }) })).reply.text
      .split("\n");
  assert.match(withWait, /^Nothing was sent.*only one run edits a directory at a time/);
  assert.equal(withDependency, withWait);
  assert.match(withoutWait, /Sent #2 to fixer \(an agent, queued: it starts when no other run edits/);
  assert.equal((await agents.started(2)).text, "Fix it.");
});
