import assert from "node:assert/strict";
import { connectStdioChat } from "../support/chat.ts";
import { checkOutReleasedVersion, FORMAT_2_COMMIT, testWithReleasedVersion } from "../support/released_version.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { encodeScript, HELPER_REQUEST, installStubClient } from "./agents.ts";

testWithReleasedVersion(
  "an agent, a held request and a claim that 0.2.0 stored continue after the migration",
  async () => {
    await using sandbox = createSandbox();
    const [agents, main] = [installStubClient(sandbox), checkOutReleasedVersion(sandbox, FORMAT_2_COMMIT)];
    const cwd = createRepositoryFactory(sandbox).init("shop", "git@example.com:acme/shop.git");
    await agents.add("helper", [], { main, cwd });
    const [oldLead, oldWorker] = await Promise.all(
      ["lead", "ana"].map((name) => connectStdioChat(sandbox, { name, main, cwd })),
    );
    const claimed = await oldLead.send({ to: "ana", text: "first", request: true });
    await oldWorker.send({ reply_to: claimed.id, status: "working" });
    const held = await oldLead.send({ to: "helper", text: "second", needs: [claimed.id] });
    await Promise.all([oldLead.close(), oldWorker.close()]);

    const lead = await connectStdioChat(sandbox, { name: "lead", cwd });
    assert.equal((await lead.inbox({ for: [claimed.id], wait: 30 })).messages.at(-1).status, "stalled");
    await (await connectStdioChat(sandbox, { name: "ana", cwd })).send({ reply_to: claimed.id, status: "done" });
    assert.equal((await lead.inbox({ for: [held.id], wait: 30 })).messages.at(-1).text, "re: second");
  },
  FORMAT_2_COMMIT,
);

testWithReleasedVersion(
  "an editing agent that 0.2.0 defined and logged applies the change of a follow-up in its old thread",
  async () => {
    await using sandbox = createSandbox();
    const [agents, main] = [installStubClient(sandbox), checkOutReleasedVersion(sandbox, FORMAT_2_COMMIT)];
    const cwd = createRepositoryFactory(sandbox).init("shop", "git@example.com:acme/shop.git");
    await agents.add("helper", ["--edit"], { main, cwd });
    const oldLead = await connectStdioChat(sandbox, { name: "lead", main, cwd });
    const { reply: oldReply } = await oldLead.send({ ...HELPER_REQUEST, text: "first" });
    await Promise.all([oldLead.close(), agents.idle()]);
    // A client finds a conversation by its directory, which is now a worktree.
    Deno.writeTextFileSync(`${agents.log}.lost`, "");

    const lead = await connectStdioChat(sandbox, { name: "lead", cwd });
    const text = encodeScript({ turns: [{ write: { "new.txt": "added" } }] });
    const { reply } = await lead.send({ ...HELPER_REQUEST, reply_to: oldReply.id, text });
    assert.deepEqual([reply.status, reply.changes?.state], ["done", "applied"], reply.text);
    assert.equal(Deno.readTextFileSync(`${cwd}/new.txt`), "added");
    await agents.idle();
    assert.equal((await agents.command(["log"])).match(/\bdone\b/g).length, 2);
  },
  FORMAT_2_COMMIT,
);
