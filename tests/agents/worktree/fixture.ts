// A checkout in a sandbox, with the engine's functions bound to it.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { applyChange } from "../../../lib/agents/worktree/apply.ts";
import { formatChangeDiff } from "../../../lib/agents/worktree/change.ts";
import { createWorktree } from "../../../lib/agents/worktree/worktree.ts";
import { createConditionalTest } from "../../support/platform.ts";
import { testWithEachGit } from "../../support/git_versions.ts";
import { createSandbox, PROJECT_ROOT } from "../../support/sandbox.ts";

export const formatLines = (count, replacements = {}) =>
  Array.from({ length: count }, (_, index) => `${replacements[index] ?? `line ${index}`}\n`).join("");
export const listStatuses = ({ files }) => files.map(({ path, status }) => `${status} ${path}`);
export const readDiff = (change) => new TextDecoder().decode(formatChangeDiff(change));
export const readText = (root, path) => Deno.readTextFileSync(join(root, path));

/** A value is text, bytes, `{ link }`, `{ executable }`, or null to delete the path. */
export function writeFiles(root, files) {
  for (const [name, value] of Object.entries(files)) {
    const path = join(root, name);
    if (value === null || typeof value.link === "string") rmSync(path, { recursive: true, force: true });
    if (value === null) continue;
    mkdirSync(dirname(path), { recursive: true });
    if (value instanceof Uint8Array) Deno.writeFileSync(path, value);
    else if (typeof value === "string") Deno.writeTextFileSync(path, value);
    else if (value.link) Deno.symlinkSync(value.link, path);
    else Deno.writeTextFileSync(path, value.executable, { mode: 0o755 });
  }
}

/** Returns the mode and content of each entry under `root`, except for the `.git` entries. */
export function readTree(root, directory = root) {
  return Object.assign(
    {},
    ...readdirSync(directory).filter((name) => name !== ".git").map((name) => {
      const path = join(directory, name);
      const { isDirectory, isSymlink, mode } = Deno.lstatSync(path);
      if (isDirectory) return { [`${relative(root, path)}/`]: "", ...readTree(root, path) };
      const content = isSymlink ? `-> ${Deno.readLinkSync(path)}` : Deno.readFileSync(path).toBase64();
      return { [relative(root, path)]: `${mode & 0o100} ${content}` };
    }),
  );
}

function createFixture(sandbox) {
  const options = { env: { ...sandbox.env, GIT_CONFIG_NOSYSTEM: "1" }, stateDirectory: join(sandbox.home, "state") };
  const worktreesDirectory = join(sandbox.home, "worktrees");
  let count = 0;
  const open = (overrides) =>
    createWorktree({
      ...options,
      senderDirectory: sandbox.project,
      path: join(worktreesDirectory, `run${++count}`),
      ...overrides,
    });
  const apply = async (change, overrides) =>
    (await applyChange(change, { ...options, id: "1", ...overrides })).conflicts;
  return {
    sandbox,
    options,
    worktreesDirectory,
    root: sandbox.project,
    open,
    apply,
    assertApplies: async (change, overrides) => assert.deepEqual(await apply(change, overrides), []),
    /** Returns the change of a run that writes `files`. */
    async createChange(files, overrides) {
      await using worktree = await open(overrides);
      writeFiles(worktree.root, files);
      return await worktree.captureChange();
    },
    /** Starts engine_process.ts. */
    spawnEngine: (task) =>
      sandbox.spawn([JSON.stringify({ ...options, ...task })], {
        main: fileURLToPath(new URL("engine_process.ts", import.meta.url)),
        denoArgs: ["--config", join(PROJECT_ROOT, "deno.json")],
      }),
  };
}

/** `fn` receives the fixture, with the repository's helpers and `commitFiles`. */
export function testCheckout(name, fn, { eachGit = false } = {}) {
  const run = (repository, sandbox) =>
    fn({
      ...createFixture(sandbox),
      repository,
      git: repository.git,
      commitFiles(files) {
        writeFiles(sandbox.project, files);
        repository.git("add", "--all");
        repository.git("commit", "-m", "Add files");
      },
    });
  testWithEachGit(name, run, eachGit ? undefined : ["system git"]);
}

/** For a test that needs no repository with a commit. */
export function testDirectory(name, fn) {
  createConditionalTest("POSIX")(name, async () => {
    await using sandbox = createSandbox();
    await fn(createFixture(sandbox));
  });
}
