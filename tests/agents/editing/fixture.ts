// A repository with an editing agent "builder" and a chat "lead", whose clients are the stub.
import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { connectStdioChat } from "../../support/chat.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { encodeScript, installStubClient } from "../agents.ts";

export async function setUpBuilder(sandbox, args = [], files = { "a.txt": "1\n2\n3\n4\n5\n" }) {
  const repositories = createRepositoryFactory(sandbox);
  const root = repositories.init("project");
  function write(path, text) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    Deno.writeTextFileSync(join(root, path), text);
  }
  for (const [path, text] of Object.entries(files)) write(path, text);
  repositories.git(root, "add", "--all");
  repositories.git(root, "commit", "-m", "Add files");
  const agents = installStubClient(sandbox);
  if (args.includes("--reviewer")) await agents.add("critic");
  await agents.add("builder", ["--edit", ...args]);
  const lead = await connectStdioChat(sandbox, { name: "lead" });
  const worktrees = join(sandbox.home, ".cache/mcpmessage/worktrees");
  return {
    agents,
    lead,
    root,
    write,
    git: (...args) => repositories.git(root, ...args),
    read: (path) => existsSync(join(root, path)) ? Deno.readTextFileSync(join(root, path)) : undefined,
    listWorktrees: () => existsSync(worktrees) ? [...Deno.readDirSync(worktrees)].map(({ name }) => name) : [],
    /** Sends `script` to the builder, and returns the request's id. */
    send: async (script, fields) =>
      (await lead.send({ to: "builder", request: true, text: encodeScript(script), ...fields })).id,
    /** Waits until request `id` is closed or needs input, and returns the reply. */
    awaitReply: async (id) => (await lead.inbox({ for: [id], wait: 60 })).messages.at(-1),
  };
}
