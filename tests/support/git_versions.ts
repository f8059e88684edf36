// Runs a test against the system's git and against the git program in TEST_GIT.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { collectAttachments } from "../../lib/data/files/attach.ts";
import { createSandbox } from "./sandbox.ts";
import { createConditionalTest, findProgramPath } from "./platform.ts";

/** `Deno.test` for each git. `fn` receives a repository fixture with one commit on `main`, and the sandbox. */
export function testWithEachGit(name, fn, labels = ["system git", "TEST_GIT"]) {
  for (const label of labels) {
    const program = label === "TEST_GIT" ? Deno.env.get("TEST_GIT") : findProgramPath("git");
    const needs = ["POSIX", [label === "TEST_GIT" ? "the variable TEST_GIT" : "git", Boolean(program)]];
    createConditionalTest(...needs)(`${name} [${label}]`, async () => {
      await using sandbox = createSandbox();
      // This directory is first on the sandbox's PATH.
      Deno.symlinkSync(program, join(sandbox.root, "bin", "git"));
      const repository = openRepository(sandbox, sandbox.project);
      repository.git("init", "--initial-branch=main");
      repository.commitFile("initial");
      await fn(repository, sandbox);
    });
  }
}

function openRepository(sandbox, directory) {
  const env = { ...sandbox.env, GIT_CONFIG_NOSYSTEM: "1" };
  const settings = [
    "user.name=Test",
    "user.email=test@example.com",
    "protocol.file.allow=always",
    "maintenance.auto=0",
  ];

  function tryGit(...args) {
    const { success, stdout, stderr } = new Deno.Command(join(sandbox.root, "bin", "git"), {
      args: [...settings.flatMap((setting) => ["-c", setting]), ...args],
      cwd: directory,
      clearEnv: true,
      env,
    }).outputSync();
    return { success, output: new TextDecoder().decode(success ? stdout : stderr).trim() };
  }

  function git(...args) {
    const { success, output } = tryGit(...args);
    assert.ok(success, output);
    return output;
  }

  function writeFile(name, content = `${name}\n`, options = {}) {
    const path = join(directory, name);
    Deno.mkdirSync(dirname(path), { recursive: true });
    Deno.writeTextFileSync(path, content, options);
    return path;
  }

  const open = (path) => openRepository(sandbox, join(directory, path));
  return {
    directory,
    git,
    tryGit,
    writeFile,
    /** Returns the fixture for a path relative to this one. */
    open,
    /** Returns the commit's id. */
    commitFile(name, content) {
      git("add", "--force", writeFile(name, content));
      git("commit", "-m", name);
      return git("rev-parse", "HEAD");
    },
    clone(name, ...options) {
      git("clone", ...options, `file://${directory}`, `../${name}`);
      return open(`../${name}`);
    },
    async getDiff(diff = true, paths = []) {
      const { files: [{ base64 }], note } = await collectAttachments({ paths, diff }, {
        directory,
        env,
        isConfined: true,
      });
      const patch = new TextDecoder().decode(Uint8Array.fromBase64(base64));
      return { patch, note, paths: Array.from(patch.matchAll(/^diff --git a\/(.*) b\//gm), ([, path]) => path) };
    },
  };
}
