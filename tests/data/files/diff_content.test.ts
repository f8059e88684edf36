import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { selectOversizedItems } from "../../../lib/data/files/diff_patch.ts";
import { createGitRunner } from "../../../lib/data/files/git.ts";
import { isSensitivePath } from "../../../lib/data/files/sensitive_paths.ts";
import { testWithEachGit } from "../../support/git_versions.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { testOnPosix } from "../../support/platform.ts";

/** Returns `megabytes` MB of distinct 100-byte lines. */
function createLines(megabytes, label = "") {
  return Array.from({ length: megabytes * 10_000 }, (_, index) => `${label}${index}`.padEnd(99) + "\n").join("");
}

/** Returns the path of a program that creates `marker`. */
function createMarkerProgram(repository, sandbox) {
  const marker = join(sandbox.root, "marker");
  return {
    marker,
    program: repository.writeFile("../program", `#!/bin/sh\necho "$*" >> ${marker}\n`, { mode: 0o755 }),
  };
}

testWithEachGit("no program configured in a repository, its submodule or globally runs", async (parent, sandbox) => {
  parent.commitFile(".gitattributes", "* diff=driver merge=driver\n*.enc filter=crypt\n");
  parent.commitFile("data.enc");
  parent.git("submodule", "add", parent.clone("library").directory, "library");
  parent.git("commit", "-m", "Add the submodule");
  const submodule = parent.open("library");
  submodule.commitFile("inner");
  const { marker, program } = createMarkerProgram(parent, sandbox);
  for (
    const [repository, scope, name] of [[parent, "--local", "a=b.c"], [submodule, "--local", "inner"], [
      parent,
      "--global",
      "user",
    ]]
  ) {
    const addGitConfig = (key, value) => repository.git("config", scope, "--add", key, value);
    const keys = "core.fsmonitor core.pager pager.diff diff.external diff.driver.command diff.driver.textconv " +
      `merge.driver.driver filter.crypt.clean filter.crypt.process hook.${name}.command`;
    for (const key of keys.split(" ")) addGitConfig(key, program);
    for (const event of ["post-index-change", "reference-transaction"]) addGitConfig(`hook.${name}.event`, event);
    for (const key of [`hook.${name}.enabled`, "submodule.recurse", "filter.crypt.required"]) addGitConfig(key, "true");
    addGitConfig("diff.submodule", "diff");
    for (const path of ["initial", "new", "data.enc"]) repository.writeFile(path, "changed\n");
  }

  for (const revision of [true, "main"]) {
    assert.deepEqual((await parent.getDiff(revision, [".gitattributes"])).paths, ["initial", "library", "new"]);
  }
  assert.deepEqual((await submodule.getDiff()).paths, ["initial", "new"]);
  assert.equal(existsSync(marker), false);
});

testWithEachGit("a filter whose name is not UTF-8 is rejected and does not run", async (repository, sandbox) => {
  const { marker, program } = createMarkerProgram(repository, sandbox);
  const files = { "config": `[filter "\xff"]\nclean = ${program}\n`, "info/attributes": "* filter=\xff\n" };
  for (const [name, text] of Object.entries(files)) {
    const bytes = Uint8Array.from(text, (character) => character.charCodeAt(0));
    Deno.writeFileSync(join(repository.directory, ".git", name), bytes, { append: true });
  }
  repository.writeFile("initial", "changed\n");
  await assert.rejects(repository.getDiff(), { code: "git_failed", message: /not UTF-8/ });
  assert.equal(existsSync(marker), false);
});

testWithEachGit(
  "a partial clone that lacks the base's content is rejected without a fetch",
  async (origin, sandbox) => {
    origin.git("config", "uploadpack.allowFilter", "true");
    origin.git("switch", "-c", "feature");
    origin.commitFile("initial", "changed\n");
    const clone = origin.clone("clone", "--filter=blob:none");
    const { marker, program } = createMarkerProgram(clone, sandbox);
    clone.git("config", "remote.origin.uploadpack", program);
    await assert.rejects(clone.getDiff("main"), {
      code: "git_failed",
      message: /partial clone.*"git diff --stat \w+"/,
    });
    clone.writeFile("initial", "changed again\n");
    assert.deepEqual((await clone.getDiff()).paths, ["initial"]);
    assert.equal(existsSync(marker), false);

    clone.git("config", "--unset", "remote.origin.uploadpack");
    clone.git("diff", "--stat", "origin/main");
    assert.deepEqual((await clone.getDiff("main")).paths, ["initial"]);
  },
);

testWithEachGit("a large dump and a rewritten lockfile are left out and named", async (repository) => {
  const lockfile = createLines(14);
  repository.commitFile("yarn.lock", lockfile);
  repository.writeFile("initial", "fixed\n");
  repository.writeFile("yarn.lock", `${lockfile}one more line\n`);
  assert.deepEqual((await repository.getDiff()).paths, ["initial", "yarn.lock"]);

  repository.writeFile("yarn.lock", createLines(14, "v2 "));
  repository.writeFile("my dump.sql", createLines(18));
  Deno.truncateSync(repository.writeFile("disk.img"), 2 ** 33);
  const { paths, note } = await repository.getDiff();
  assert.deepEqual(paths, ["initial"]);
  assert.equal(note, 'The diff leaves out files over the size limit: "disk.img", "yarn.lock", "my dump.sql".');
});

testWithEachGit(
  "the diff shrinks to fit beside attached files, and names an only change that is too large",
  async (repository) => {
    repository.writeFile(".git/info/exclude", "run.log\n");
    repository.writeFile("run.log", createLines(15));
    repository.writeFile("generated", createLines(3));
    await assert.rejects(repository.getDiff(true, ["run.log"]), { code: "no_changes", message: /limit: "generated"/ });
    assert.deepEqual((await repository.getDiff()).paths, ["generated"]);
  },
);

Deno.test("selectOversized drops the largest items until both limits hold", () => {
  const selectBySize = (sizes, ...limits) =>
    Array.from(selectOversizedItems(sizes.map((size) => ({ size })), ...limits), ({ size }) => size);
  assert.deepEqual(selectBySize([5, 1, 4, 3], 5, 13), []);
  assert.deepEqual(selectBySize([5, 1, 4, 3], 4, 13), [5]);
  assert.deepEqual(selectBySize([5, 1, 4, 3], 5, 7), [5, 4]);
});

testWithEachGit("a new workflow is included, and untracked credentials are left out and named", async (repository) => {
  for (const name of [".github/workflows/release.yml", ".ci/run"]) repository.commitFile(name);
  const included = [".ci/lint", ".github/workflows/ci.yml"];
  const credentials = [".aws/config", ".ci/.env", ".github/secrets.json", "prod.env"];
  for (const name of included) repository.writeFile(name);
  for (const name of credentials) repository.writeFile(name, "KEY=hunter2\n");
  const { paths, patch, note } = await repository.getDiff();
  assert.deepEqual(paths, included);
  assert.doesNotMatch(patch, /hunter2/);
  assert.ok(note.endsWith(`credentials: ${credentials.map((name) => `"${name}"`).join(", ")}.`), note);
});

Deno.test("isSensitivePath accepts project files and rejects credentials and unknown hidden files", () => {
  const trackedDirectories = new Set([".claude", ".cargo", "web/.vscode"]);
  const accepted = ["src/auth.ts", "web/.gitignore", ".eslintrc.json", ".github/workflows/secret-scan.yml"];
  for (const path of [...accepted, ".claude/commands/review.md", "web/.vscode/tasks.json"]) {
    assert.equal(isSensitivePath(path, trackedDirectories), false, path);
  }
  const rejected = ".env.local .npmrc .netrc id_rsa tls/server.pem .vscode/tasks.json web/.vscode/mcp.json " +
    ".claude/settings.local.json .claude/.credentials.json .claude/.cache/a .cargo/credentials.toml .github/ci.env";
  for (const path of rejected.split(" ")) assert.equal(isSensitivePath(path, trackedDirectories), true, path);
});

testWithEachGit("git's configuration does not change the patch, which reproduces the worktree", async (repository) => {
  const text = "1\n2\n\n4\n5\n6\n\n8\n9\n";
  for (const name of ["src/edited", "src/renamed", "src/retyped", "src/deleted"]) {
    repository.commitFile(name, name + text);
  }
  repository.commitFile("src/image.png", "\0old");
  const clone = repository.clone("clone");
  const source = repository.open("src");
  source.writeFile("edited", `src/edited${text.replace("5", "five")}`);
  source.git("mv", "renamed", "new name é");
  source.git("rm", "deleted", "retyped");
  Deno.symlinkSync("edited", join(source.directory, "retyped"));
  source.writeFile("empty", "");
  source.writeFile("script", "diff --git a/x b/x\r\nBinary files differ", { mode: 0o755 });
  source.writeFile("image.png", "\0new");
  const expected = await source.getDiff();
  assert.match(expected.note, /binary files: "src\/image.png"\./);

  const settings =
    "diff.context=0 diff.interHunkContext=9 diff.noprefix=true diff.mnemonicPrefix=true diff.srcPrefix=x/ " +
    "diff.dstPrefix=y/ diff.relative=true diff.orderFile=missing color.ui=always color.diff=always diff.renames=copies " +
    "diff.suppressBlankEmpty=true diff.colorMoved=zebra diff.autoRefreshIndex=false core.bigFileThreshold=1 " +
    "core.quotePath=true core.ignoreStat=true core.splitIndex=true diff.wordRegex=. diff.ignoreSubmodules=all";
  for (const setting of settings.split(" ")) repository.git("config", ...setting.split("="));
  assert.deepEqual(await source.getDiff(), expected);

  clone.git("apply", "--index", clone.writeFile("../changes.diff", expected.patch));
  source.git("-c", "core.ignoreStat=false", "add", "--", ".", ":!image.png");
  assert.equal(clone.git("write-tree"), repository.git("write-tree"));
});

testOnPosix("a git that is missing or older than 2.31 is rejected with that cause", async () => {
  await using sandbox = createSandbox();
  const directory = createRepositoryFactory(sandbox).init("project");
  const env = { ...sandbox.env, PATH: join(sandbox.root, "bin") };
  await assert.rejects(createGitRunner(directory, env), { code: "git_failed", message: /not on the PATH/ });
  const script = '#!/bin/sh\ncase "$2" in --config-env=*) exit 129;; esac\n';
  Deno.writeTextFileSync(join(env.PATH, "git"), script, { mode: 0o755 });
  await assert.rejects(createGitRunner(directory, env), { code: "git_failed", message: /2\.31 or later/ });
});
