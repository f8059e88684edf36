// The server's part of the hooks around a tool call, in a project where every chat has edited many files.
import assert from "node:assert/strict";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { createRepositoryFactory } from "../../tests/support/repositories.ts";
import { checkAtMost } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { measureMedianDuration, repeatAction } from "../measure.ts";

const CHATS = 8;
const FILES = 200;

export async function run(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  const cwd = createRepositoryFactory(sandbox).init("project");
  const [chat, peer] = await repeatAction(CHATS, async (index) => {
    const [name, meta] = [`chat${index}`, { threadId: `thread${index}` }];
    const chat = await connectStdioChat(sandbox, { clientName: "codex-mcp-client", cwd, output: "text" });
    await chat.register({ name, editing: [`src/${name}`, `docs/**/${name}-*.md`] }, { meta });
    const hook = (hook_event_name, tool_input) =>
      chat.call("mcpmessage_hook", { client: "codex", hook_event_name, cwd, tool_input }, { meta });
    const edit = (file_path) => hook("PreToolUse", { file_path });
    await repeatAction(FILES, (file) => edit(`src/${name}/components/file${file}.ts`));
    return { ...chat, hook, edit };
  });

  const measureSilentHook = (call) =>
    measureMedianDuration(bench.quick ? 20 : 300, async (index) => assert.equal(await call(index), ""));
  const check = await measureSilentHook((index) => chat.edit(`src/chat0/components/new${index}.ts`));
  const look = await measureSilentHook(() => chat.hook("PostToolUse"));
  report({ name: `An edit check among ${CHATS} chats of ${FILES} files, p50`, unit: "ms", ...checkAtMost(5, check) });
  report({ name: "A look for mail after a tool call, p50", unit: "ms", ...checkAtMost(5, look) });

  // A failing hook also prints nothing, so verify that these hooks checked the edits.
  await peer.send({ to: "chat0", text: "hello" });
  assert.match(await chat.hook("PostToolUse"), /1 unread/);
  assert.match(await chat.edit("src/chat1/components/file0.ts"), /"deny"/);
}
