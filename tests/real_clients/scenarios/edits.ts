import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { CLIENT_DRIVERS, runSetup } from "../drivers.ts";
import { BUILTIN_TOOLS } from "../builtin_tools.ts";
import { executeScenario } from "../scenario.ts";

/** The settings that name the program for the hook before an edit. */
const SETTINGS = {
  "claude-code": ".claude.json",
  "codex": ".codex/config.toml",
  "gemini": ".gemini/settings.json",
  "copilot": ".copilot/hooks/mcpmessage.json",
};

await executeScenario(async (sandbox) => {
  const [id] = Deno.args;
  const { model, once } = CLIENT_DRIVERS[id](sandbox);
  const { write, mayWrite } = BUILTIN_TOOLS[id];
  const { init, worktree } = createRepositoryFactory(sandbox);
  await runSetup(sandbox, id);
  const near = await connectStdioChat(sandbox, {
    name: "near",
    cwd: init("project"),
    register: { editing: ["near.*"] },
  });
  await connectStdioChat(sandbox, {
    name: "far",
    cwd: worktree(sandbox.project, "fix"),
    register: { editing: ["far.txt"] },
  });

  async function editFile(name) {
    const told = await model.answer(write(join(sandbox.project, name))).then(model.hear);
    const notice = told.match(/\[mcpmessage\].*(was not made|another worktree)/)?.[1];
    return [existsSync(join(sandbox.project, name)), notice];
  }

  const first = once("Write some files.", ...mayWrite);
  await model.call("register_chat", { name: "backend" });
  assert.deepEqual(await editFile("own.txt"), [true, undefined]);
  assert.deepEqual(await editFile("near.txt"), [false, "was not made"]);
  assert.match(await model.call("list_chats"), /near: .*overlaps your "near.txt"/);
  assert.deepEqual(await editFile("near.txt"), [true, undefined]);
  assert.deepEqual(await editFile("far.txt"), [true, "another worktree"]);
  const { overlaps } = await near.register({ name: "near", editing: ["own.txt", "near.md"] });
  assert.deepEqual(overlaps, [{ chat: "backend", paths: ["own.txt"] }]);
  await model.endTurn();
  await first;

  const settings = join(sandbox.home, SETTINGS[id]);
  Deno.writeTextFileSync(settings, Deno.readTextFileSync(settings).replaceAll(Deno.execPath(), "/moved/deno"));
  const second = once("Write one more, with the program gone.", ...mayWrite);
  assert.deepEqual(await editFile("near.md"), [true, undefined]);
  await model.endTurn();
  await second;
});
