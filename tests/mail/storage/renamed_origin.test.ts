import assert from "node:assert/strict";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { findRepository } from "../../../lib/util/git_repository.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const [OLD_ORIGIN, NEW_ORIGIN] = ["https://example.com/acme/shop", "https://example.com/acme/store"];

/** Registers a test that starts with three clones of `OLD_ORIGIN`, each with an ended chat in the project `shop`. */
function testWithClones(name, run) {
  Deno.test(name, async () => {
    await using sandbox = createSandbox();
    await using local = await openLocalMailbox();
    const { init, git } = createRepositoryFactory(sandbox);
    const startChat = (cwd, name = crypto.randomUUID()) =>
      local.chat(name, { cwd, repository: findRepository(cwd, sandbox.home) });
    const clones = ["shop", "second", "third"].map((directory) => init(directory, OLD_ORIGIN));
    for (const [index, cwd] of clones.entries()) {
      await closeSession(local.mailbox, (await startChat(cwd, `chat-${index}`)).context.session.id);
    }
    const getProject = async (cwd) => (await startChat(cwd)).registered.project;
    const setOrigin = (cwd, origin) => git(cwd, "remote", "set-url", "origin", origin);
    await run({ clones, init, startChat, getProject, setOrigin });
  });
}

for (const order of [[0, 1], [1, 0]]) {
  testWithClones(
    `clones share one project after an origin rename when clone ${order[0]} starts first`,
    async ({ clones, init, startChat, getProject, setOrigin }) => {
      const chats = [];
      for (const index of order) {
        setOrigin(clones[index], NEW_ORIGIN);
        chats[index] = await startChat(clones[index], `chat-${index}`);
      }
      for (const [from, to] of [[0, 1], [1, 0]]) {
        await chats[from].send({ to: [`chat-${to}`] });
        assert.deepEqual((await chats[to].inbox()).messages.map((message) => message.from), [`chat-${from}`]);
      }
      const { project } = chats[0].registered;
      for (const cwd of [...clones, init("fresh", NEW_ORIGIN)]) assert.equal(await getProject(cwd), project, cwd);
      assert.equal(await getProject(init("other/shop", OLD_ORIGIN)), "shop-2");

      for (const index of order) setOrigin(clones[index], "https://example.com/acme/market");
      assert.equal(await getProject(clones[order[1]]), await getProject(clones[order[0]]));
    },
  );
}

testWithClones("clones that change to different origins get separate projects", async (fixture) => {
  const { clones: [first, second], getProject, setOrigin } = fixture;
  setOrigin(second, "https://example.com/acme/blog");
  setOrigin(first, NEW_ORIGIN);
  assert.deepEqual([await getProject(second), await getProject(first)], ["second", "shop"]);
});

testWithClones("an unrelated repository keeps its project when it takes another project's origin", async (fixture) => {
  const { init, getProject, setOrigin } = fixture;
  const blog = init("blog", "https://example.com/acme/blog");
  assert.equal(await getProject(blog), "blog");
  setOrigin(blog, OLD_ORIGIN);
  assert.equal(await getProject(blog), "blog");
});
