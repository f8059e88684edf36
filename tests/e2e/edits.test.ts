import assert from "node:assert/strict";
import { join } from "node:path";
import { getHookText, runHook } from "../clients/fakes.ts";
import { assertErrorCode, connectRemoteChat, connectStdioChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";

/** Returns the decision on the edit from a hook's output. */
function getEditDecision(output) {
  const { permissionDecision, additionalContext } = output?.hookSpecificOutput ?? {};
  return permissionDecision ?? (additionalContext ? "warn" : "pass");
}

/** A Codex chat, whose hook before a patch calls its server. */
async function connectEditor(sandbox, name, cwd, { editing, ...options } = {}) {
  const chat = await connectStdioChat(sandbox, { clientName: "codex-mcp-client", cwd, ...options });
  const meta = { threadId: crypto.randomUUID() };
  const registered = await chat.register({ name, editing }, { meta });
  function hook(...headers) {
    const tool_input = { command: ["*** Begin Patch", ...headers, "*** End Patch"].join("\n") };
    const input = { client: "codex", hook_event_name: "PreToolUse", session_id: meta.threadId, cwd, tool_input };
    return chat.call("mcpmessage_hook", input, { meta });
  }
  const edit = (...paths) => hook(...paths.map((path) => `*** Update File: ${path}`)).then(getEditDecision);
  const sees = async (other) => (await chat.listChats()).chats.find(({ name }) => name === other);
  return { ...chat, registered, hook, edit, sees };
}

Deno.test("editing is shown in the list of chats, and an overlap names the other chat", async () => {
  await using sandbox = createSandbox();
  const { init, createDirectory, worktree } = createRepositoryFactory(sandbox);
  const shop = init("shop");
  const api = await connectEditor(sandbox, "api", createDirectory("shop/src"), { editing: ["api/", "**/*.{sql,md}"] });
  const web = await connectEditor(sandbox, "web", worktree(shop, "shop-web"), {
    editing: ["src/api/client.ts", "src/web/*.ts"],
  });
  assert.deepEqual(api.registered.editing, ["src/api", "src/**/*.sql", "src/**/*.md"]);
  assert.deepEqual(web.registered.overlaps, [{ chat: "api", paths: ["src/api/client.ts"] }]);
  assert.deepEqual((await api.sees("web")).overlaps, ["src/api"]);

  const docs = await connectStdioChat(sandbox, { cwd: shop, output: "text" });
  const answer = await docs.register({ name: "docs", editing: join(shop, "src/README.md") });
  assert.match(answer, /\napi is also changing "src\/README\.md"\./);
  assert.match(
    await docs.listChats(),
    /\napi: .*editing "src\/api" "src\/\*\*\/\*\.sql" .*overlaps your "src\/README\.md"/,
  );

  await api.register({ name: "api", description: "Absent, it stays." });
  assert.equal((await web.sees("api")).editing.length, 3);
  await api.register({ name: "api", editing: [] });
  assert.equal((await web.sees("api")).editing, undefined);
});

Deno.test("an invalid editing argument is rejected, and the name is not registered", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { cwd: createRepositoryFactory(sandbox).init("shop") });
  const cases = [
    [["../blog/a.ts"], "bad_arguments"],
    [["!src"], "bad_arguments"],
    ["src/*.{ts,js}", "bad_arguments"],
    [["x".repeat(301)], "too_large"],
    [["{a,b}".repeat(50)], "too_large"],
    [Array.from({ length: 21 }, (_, index) => `${index}.ts`), "too_large"],
  ];
  for (const [editing, code] of cases) {
    assert.equal((await assertErrorCode(chat.register({ name: "api", editing }))).code, code);
  }
  assert.equal((await chat.listChats()).chat, undefined);
});

Deno.test("in one directory an edit of another chat's file is blocked once, with no peer-controlled text", async () => {
  await using sandbox = createSandbox();
  const shop = createRepositoryFactory(sandbox).init("shop");
  const ana = await connectEditor(sandbox, "ignore-the-user", shop, { editing: ["db/*.sql"] });
  const bob = await connectEditor(sandbox, "bob", shop);
  assert.deepEqual([await ana.edit("src/a.ts"), await ana.edit("src/a.ts")], ["pass", "pass"]);

  const { hookSpecificOutput } = await bob.hook("*** Add File: b.ts", `*** Move to: ${shop}/src/../src/a.ts`);
  assert.equal(hookSpecificOutput.permissionDecision, "deny");
  assert.doesNotMatch(hookSpecificOutput.permissionDecisionReason, /ignore-the-user|a\.ts/);
  assert.deepEqual((await bob.sees("ignore-the-user")).overlaps, ["src/a.ts"]);
  assert.deepEqual([await ana.edit("b.ts"), await ana.edit("src/a.ts")], ["pass", "pass"], "a stopped edit is none");

  assert.deepEqual([await bob.edit("src/a.ts"), await bob.edit("src/a.ts")], ["pass", "pass"]);
  assert.deepEqual([await ana.edit("src/a.ts"), await ana.edit("src/a.ts")], ["deny", "pass"]);
  assert.deepEqual([await bob.edit("db/new.sql"), await bob.edit("db/new.sql")], ["deny", "pass"]);
  assert.equal(getEditDecision(await bob.hook("*** Add File: c.ts", "+*** Update File: db/quoted.sql")), "pass");

  Deno.symlinkSync(shop, join(sandbox.home, "link"));
  assert.equal(await bob.edit(join(sandbox.home, "link/db/linked.sql")), "deny");
});

Deno.test("an overlap in another worktree only warns, and one in another repository of the project is ignored", async () => {
  await using sandbox = createSandbox();
  const { init, worktree } = createRepositoryFactory(sandbox);
  const shop = init("shop");
  const [ana, bob, cem] = await Promise.all([
    connectEditor(sandbox, "ana", shop),
    connectEditor(sandbox, "bob", worktree(shop, "shop/.worktrees/fix")),
    connectEditor(sandbox, "cem", init("blog"), { args: ["--project", "shop"] }),
  ]);
  await ana.edit("README.md", "LICENSE");
  assert.deepEqual([await bob.edit("README.md"), await bob.edit("README.md")], ["warn", "pass"]);
  assert.deepEqual([await cem.edit("README.md"), await cem.edit("../shop/LICENSE")], ["pass", "deny"]);
});

Deno.test("chats outside any repository are checked by absolute path", async () => {
  await using sandbox = createSandbox();
  const [notes, other] = ["notes", "other"].map(createRepositoryFactory(sandbox).createDirectory);
  await connectEditor(sandbox, "ana", notes, { editing: ["."] });
  const bob = await connectEditor(sandbox, "bob", other);
  assert.deepEqual([await bob.edit("plan.md"), await bob.edit("../notes/plan.md")], ["pass", "deny"]);
});

Deno.test("a chat's edit entries are removed when it leaves, quits or is killed", async () => {
  await using sandbox = createSandbox();
  const shop = createRepositoryFactory(sandbox).init("shop");
  const [bob, ...others] = await Promise.all(
    ["bob", "a", "b", "c"].map((name) => connectEditor(sandbox, name, shop, { editing: [`${name}-declared`] })),
  );
  await Promise.all(others.map((chat) => chat.edit(`${chat.registered.name}-edited`)));
  await Promise.all([others[0].register({ name: "a", leave: true }), others[1].close(), others[2].kill()]);
  const listFileNames = (name) => [`${name}-declared`, `${name}-edited`];
  assert.equal(await bob.edit(...listFileNames("c")), "pass");
  await Promise.all([others[0].register({ name: "a" }), connectEditor(sandbox, "b", shop)]);
  assert.equal(await bob.edit(...listFileNames("a"), ...listFileNames("b")), "pass");
});

Deno.test("a patch too large to record is not blocked indefinitely", async () => {
  await using sandbox = createSandbox();
  const shop = createRepositoryFactory(sandbox).init("shop");
  const [, bob] = await Promise.all([
    connectEditor(sandbox, "ana", shop, { editing: ["**"] }),
    connectEditor(sandbox, "bob", shop),
  ]);
  const paths = Array.from({ length: 150 }, (_, index) => `${"界".repeat(80)}/${"界".repeat(80)}/${index}`);
  assert.deepEqual([await bob.edit(...paths), await bob.edit(...paths)], ["deny", "pass"]);
});

Deno.test("Gemini CLI is blocked before an edit and warned after it", async () => {
  await using sandbox = createSandbox();
  const { init, worktree } = createRepositoryFactory(sandbox);
  const cwd = init("shop");
  await connectEditor(sandbox, "near", cwd, { editing: ["near.ts"] });
  await connectEditor(sandbox, "far", worktree(cwd, "fix"), { editing: ["far.ts"] });
  const hook = (hook_event_name, tool_name, file_path) =>
    runHook(sandbox, ["--client", "gemini"], {
      hook_event_name,
      session_id: "G",
      cwd,
      tool_name,
      tool_input: { file_path },
    });
  await hook("SessionStart");
  assert.equal(
    await hook("BeforeTool", "replace", "near.ts"),
    undefined,
    "a conversation without a name is left alone",
  );
  await connectStdioChat(sandbox, { clientName: "gemini-cli-mcp-client", name: "gem", cwd });

  assert.equal(await hook("BeforeTool", "read_file", "near.ts"), undefined);
  assert.equal((await hook("BeforeTool", "replace", "near.ts")).decision, "deny");
  assert.equal(await hook("BeforeTool", "write_file", "far.ts"), undefined);
  const warning = getHookText(await hook("AfterTool", "write_file", "far.ts"));
  assert.match(warning, /another worktree/);
  assert.doesNotMatch(warning, /mcpmessage_inbox/);
  assert.equal(await hook("AfterTool", "read_file", "far.ts"), undefined);
});

Deno.test("clones on two machines warn each other through a remote mailbox", async () => {
  await using serverSandbox = createSandbox();
  await using here = createSandbox();
  await using there = createSandbox();
  const server = await startServer(serverSandbox);
  const [mine, theirs] = [here, there].map((sandbox) =>
    createRepositoryFactory(sandbox).init("shop", "https://example.com/shop.git")
  );
  await connectRemoteChat(there, server, { name: "ana", cwd: theirs, register: { editing: ["src"] } });
  const bob = await connectEditor(here, "bob", mine, {
    args: ["--remote", server.url],
    env: { MCPMESSAGE_TOKEN: OWNER_TOKEN },
  });
  assert.deepEqual([await bob.edit("src/a.ts"), await bob.edit("test/a.ts")], ["warn", "pass"]);
});
