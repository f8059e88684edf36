import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { runDoctor, trustCodexHooks } from "../../clients/doctor.ts";
import { ALL_CLIENTS, createSandboxWithFiles } from "../../clients/home.ts";
import { connectStdioChat, startServer } from "../../support/chat.ts";
import { PRODUCT_ARGS, PRODUCT_SCRIPT_PATH } from "../../support/sandbox.ts";
import { normalizeCommandPath } from "../../support/platform.ts";

async function setUp(sandbox, ...args) {
  assert.equal((await sandbox.run(["setup", "--approve-all", ...args])).code, 0);
}

Deno.test("after setup every check passes, and the round trip does not modify the real mailbox", async () => {
  await using sandbox = createSandboxWithFiles({
    "../bin/codex": "",
    ".gemini/projects.json": "",
    ".copilot/config.json": "{}",
  });
  await setUp(sandbox, ...ALL_CLIENTS);
  trustCodexHooks(sandbox);
  const chat = await connectStdioChat(sandbox, { name: "backend" });
  const { passed, ...rest } = await runDoctor(sandbox);
  assert.deepEqual(rest, { warnings: "", failures: "" });
  assert.equal(passed.split("\n").length, 4 + ALL_CLIENTS.length);
  assert.match(passed, /Round trip/);
  assert.deepEqual((await chat.listChats({ include_inactive: true })).chats.map(({ name }) => name).sort(), [
    "backend",
    "human",
  ]);
});

Deno.test("doctor creates no mailbox, and explains how to connect a detected client", async () => {
  await using sandbox = createSandboxWithFiles({ ".codex/config.toml": "" });
  const { code, stdout } = await sandbox.run(["doctor"]);
  assert.equal(code, 0);
  assert.match(stdout, /warning +Codex: .*mcpmessage setup codex/);
  assert.equal(existsSync(sandbox.db), false);
});

Deno.test("clients on different mailboxes are a failure that names both", async () => {
  await using sandbox = createSandboxWithFiles();
  await setUp(sandbox, "claude-code");
  await setUp(sandbox, "gemini", "--db", "~/other.kv");
  assert.match((await runDoctor(sandbox)).failures, /Claude Code.*mail\.kv.*Gemini CLI.*other\.kv.*mcpmessage setup/);
});

Deno.test("a hook on another mailbox than its server is a failure", async () => {
  await using sandbox = createSandboxWithFiles();
  await setUp(sandbox, "claude-code");
  sandbox.write(".claude/settings.json", sandbox.text(".claude/settings.json").replace("mail.kv", "other.kv"));
  assert.match((await runDoctor(sandbox)).failures, /different mailboxes/);
});

Deno.test("a hand-written entry resolves to the mailbox in its own environment", async () => {
  const server = (env) => ({
    mcpServers: { mcpmessage: { command: Deno.execPath(), args: ["run", "-A", ...PRODUCT_ARGS], env } },
  });
  await using sandbox = createSandboxWithFiles();
  await setUp(sandbox, "claude-code", "--db", "~/team.kv");
  sandbox.write(".cursor/mcp.json", JSON.stringify(server({ MCPMESSAGE_DB: "~/team.kv" })));
  assert.equal((await runDoctor(sandbox)).failures, "");
  sandbox.write(".cursor/mcp.json", JSON.stringify(server({})));
  assert.match((await runDoctor(sandbox)).failures, /different mailboxes/);
});

Deno.test("a moved program, an invalid settings file and a foreign mailbox each fail with a remediation", async () => {
  await using sandbox = createSandboxWithFiles({ ".mcpmessage/mail.kv": "not a mailbox" });
  await setUp(sandbox, "claude-code", "gemini");
  sandbox.write(
    ".claude.json",
    sandbox.text(".claude.json").replace(normalizeCommandPath(PRODUCT_SCRIPT_PATH), "/moved/main.ts"),
  );
  sandbox.write(".gemini/settings.json", "{");
  const { failures } = await runDoctor(sandbox);
  assert.match(failures, /Claude Code: .*\/moved\/main\.ts, which no longer exists.*mcpmessage setup claude-code/);
  assert.match(failures, /Gemini CLI: .*not valid JSON/);
  assert.match(failures, /Mailbox: .*mail\.kv/);
  assert.equal(sandbox.text(".mcpmessage/mail.kv"), "not a mailbox");
});

Deno.test("a setting that prevents a chat from waking or replying is a warning", async () => {
  await using sandbox = createSandboxWithFiles({ ".claude/settings.json": '{"crossSessionInbound":"refuse"}' });
  await sandbox.run(["setup", "claude-code", "codex"]);
  Deno.removeSync(sandbox.path(".codex/hooks.json"));
  const { warnings, failures } = await runDoctor(sandbox);
  assert.equal(failures, "");
  for (
    const cause of [/crossSessionInbound/, /--approve-all/, /no hook for SessionStart/, /"codex".*not on the PATH/]
  ) {
    assert.match(warnings, cause);
  }
});

Deno.test("doctor checks the server that the clients use, with the stored token", async () => {
  await using sandbox = createSandboxWithFiles();
  await using serverSandbox = createSandboxWithFiles();
  const server = await startServer(serverSandbox);
  const setUpWith = (MCPMESSAGE_TOKEN) =>
    sandbox.run(["setup", "opencode", "--remote", server.url], { env: { MCPMESSAGE_TOKEN } });
  await setUpWith(server.token);
  assert.match((await runDoctor(sandbox)).passed, new RegExp(`Mailbox: ${server.url}`));
  assert.equal((await setUpWith("a-wrong-token-0123456789abcdef0123456789")).code, 1);
  assert.match((await runDoctor(sandbox)).passed, new RegExp(`Mailbox: ${server.url}`));
  await setUpWith(JSON.parse((await serverSandbox.run(["token", "create", "bob", "--json"])).stdout).token);
  await serverSandbox.run(["token", "revoke", "bob"]);
  assert.match((await runDoctor(sandbox)).failures, /Mailbox: .*token/);
});
