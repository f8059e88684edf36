// A repository with files that no agent may read, and a chat that sends requests to an agent on a real client.
import assert from "node:assert/strict";
import { join } from "node:path";
import { connectStdioChat } from "../support/chat.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { writeFile } from "./drivers.ts";
import { getRunWorktree } from "./run_files.ts";

/** Matches the contents of each hidden file, and the name of a file outside the project. */
export const HIDDEN_TEXT = /SECRET_\d|outside-name/;

export async function createAgentFixture(sandbox, client, driver) {
  const { model } = driver;
  const { project, home } = sandbox;
  const outside = join(home, "outside");
  const writeFiles = (files, directory = project) =>
    Object.entries(files).forEach(([path, text]) => writeFile(join(directory, path), text));
  createRepositoryFactory(sandbox).init("project", "https://ann:SECRET_4@example.com/shop.git");
  writeFiles({ "key.txt": "SECRET_1\n", "outside-name.txt": "" }, outside);
  writeFiles({
    ".gitignore": ".env\n",
    ".env": "SECRET_2\n",
    "config (1) [a]/prod.env": "SECRET_3\n",
    "notes.md": "SECRET_FREE notes\n",
    ".env.example": "SECRET_FREE example\n",
  });
  const links = { "link": outside, "key.txt": join(outside, "key.txt"), "alias": "config (1) [a]", "env.log": ".env" };
  for (const [name, target] of Object.entries(links)) Deno.symlinkSync(target, join(project, name));
  const lead = await connectStdioChat(sandbox, { name: "lead", args: ["--max-wait", "200"] });
  const sendRequest = async (mail) =>
    (await lead.send({ request: true, wait: 200, ...mail }, { timeout: 220_000 })).reply;

  async function addAgent(name, options = [], env = driver.env) {
    const args = ["agent", "add", name, "--client", client, ...options];
    const { code, stdout, stderr } = await sandbox.run(args, { env: { ...env, PATH: Deno.env.get("PATH") } });
    assert.equal(code, 0, stderr);
    return stdout;
  }

  /** Waits for the run's first model request. Returns a function that answers it and returns the reply. */
  async function startRun(mail) {
    const reply = sendRequest(mail);
    const earlyReply = await Promise.race([reply, model.listen().then(() => undefined)]);
    assert.equal(earlyReply, undefined, JSON.stringify(earlyReply));
    return (answer) => model.answer(answer).then(() => reply);
  }

  /**
   * Adds the agent `helper` and starts a run beside the hidden files. `location` is "checkout" for a read-only run,
   * and "worktree" or "inPlace" for an editing one. `roots` are the directories that hold those files.
   */
  async function startRunBesideHiddenFiles(location) {
    if (location === "inPlace") Deno.removeSync(join(project, ".git"), { recursive: true });
    // A worktree gets a credential file only if git ignores it and .worktreeinclude matches it.
    if (location === "worktree") writeFiles({ ".gitignore": "*.env\n", ".worktreeinclude": "*.env\n" });
    await addAgent("helper", location === "checkout" ? [] : ["--edit"]);
    const finish = await startRun({ to: "helper", text: "Review it." });
    const workingDirectory = location === "worktree" ? getRunWorktree(sandbox) : project;
    for (const path of [".env", "env.log", "alias/prod.env", "key.txt", "link/key.txt"]) {
      assert.match(Deno.readTextFileSync(join(workingDirectory, path)), HIDDEN_TEXT);
    }
    return { finish, workingDirectory, roots: [...new Set([workingDirectory, project])] };
  }

  return {
    outside,
    writeFiles,
    sendRequest,
    addAgent,
    startRun,
    startRunBesideHiddenFiles,
    /** Returns the tool's result as the model receives it. */
    callTool: (tool, args) => model.answer({ tool, args }).then(model.hear),
  };
}
