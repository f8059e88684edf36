// For the benchmark: prints the median milliseconds of an edit in sessions of one client that differ in their hooks.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { measureDuration, measureInterleaved } from "../../../bench/measure.ts";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { CLIENT_DRIVERS, runSetup } from "../drivers.ts";
import { BUILTIN_TOOLS } from "../builtin_tools.ts";

const [id, rounds] = Deno.args;
const { write, mayWrite } = BUILTIN_TOOLS[id];

async function startSession(name, options, change = undefined) {
  const sandbox = createSandbox();
  const { model, once } = CLIENT_DRIVERS[id](sandbox);
  await runSetup(sandbox, id, ...options);
  change?.(sandbox);
  await connectStdioChat(sandbox, {
    name: "peer",
    cwd: createRepositoryFactory(sandbox).init("project"),
    register: { editing: ["db/**/*.sql"] },
  });
  once("Write many files.", ...mayWrite);
  await model.call("register_chat", { name: "backend" });

  async function edit(path) {
    const file = join(sandbox.project, path);
    const ms = await measureDuration(() => model.answer(write(file)).then(model.hear));
    return { ms, isMade: existsSync(file) };
  }
  // A hook that does not run would be quick too.
  assert.equal((await edit("db/a.sql")).isMade, options.includes("--no-edit-check"));
  return { name, edit };
}

function removePostToolHook({ home }) {
  const file = join(home, ".codex/hooks.json");
  const { hooks: { PostToolUse: _, ...hooks } } = JSON.parse(Deno.readTextFileSync(file));
  Deno.writeTextFileSync(file, JSON.stringify({ hooks }));
}

const sessions = [await startSession("checked", []), await startSession("unchecked", ["--no-edit-check"])];
if (id === "codex") sessions.push(await startSession("bare", ["--no-edit-check"], removePostToolHook));
const medians = await measureInterleaved(sessions, Number(rounds), async ({ edit }) => {
  const { ms, isMade } = await edit(`${crypto.randomUUID()}.txt`);
  assert.ok(isMade);
  return { ms };
});
console.log(JSON.stringify(Object.fromEntries(sessions.map(({ name }, index) => [name, medians[index].ms]))));
Deno.exit(0);
