import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { collectAttachments } from "../../../lib/data/files/attach.ts";
import { MAX_DATA_BYTES, MAX_FILES } from "../../../lib/limits.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { testOnPosix } from "../../support/platform.ts";

/** A chat's project, which is a repository with one commit unless `bare`. */
function createProject(sandbox, { bare = false } = {}) {
  const { git, init } = createRepositoryFactory(sandbox);
  const directory = bare ? sandbox.project : init("project");
  const attach = (request, from = directory) =>
    collectAttachments({ paths: [], ...request }, { directory: from, env: sandbox.env, isConfined: true });
  return {
    attach,
    git: (...args) => git(directory, ...args),
    commit: () => [["add", "-A"], ["commit", "-m", "More"]].forEach((args) => git(directory, ...args)),
    async diff(diff = true, from = directory) {
      const { files: [{ base64 }], note } = await attach({ diff }, from);
      const patch = new TextDecoder().decode(Uint8Array.fromBase64(base64));
      return { patch, note, paths: Array.from(patch.matchAll(/^diff --git a\/(.*) b\//gm), ([, path]) => path) };
    },
    put(name, text = `${name}\n`, options = {}) {
      const path = join(directory, name);
      Deno.mkdirSync(dirname(path), { recursive: true });
      Deno.writeTextFileSync(path, text, options);
      return path;
    },
  };
}

Deno.test("a confined file must be non-hidden and inside the project after links are resolved", async () => {
  await using sandbox = createSandbox();
  const { attach, put } = createProject(sandbox, { bare: true });
  const read = (path, directory) => attach({ paths: [path] }, directory);
  const inside = put("out/a..b.json", "[1]");
  Deno.symlinkSync(inside, join(sandbox.project, "in.json"));
  Deno.symlinkSync(put("../private.json"), join(sandbox.project, "leak.json"));
  Deno.symlinkSync(put(".env"), join(sandbox.project, "env.txt"));
  Deno.symlinkSync(sandbox.project, join(sandbox.root, "alias"));
  put(".git/config");
  put("../project-two/a.json");

  for (const path of [inside, "./out/a..b.json", "in.json", join(sandbox.root, "alias/in.json")]) {
    assert.equal(atob((await read(path)).files[0].base64), "[1]");
  }
  const forbidden = ["../private.json", "../gone.json", "../project-two/a.json", "leak.json", "env.txt", ".git/config"];
  for (const path of forbidden) await assert.rejects(read(path), { code: "forbidden_path" }, path);
  for (const directory of [sandbox.home, sandbox.root, "/"]) {
    await assert.rejects(read(inside, directory), { code: "forbidden_path", message: /home directory or above/ });
  }
});

Deno.test("a hidden file may be attached only if git tracks it", async () => {
  await using sandbox = createSandbox();
  const { attach, put, commit } = createProject(sandbox);
  put(".github/workflows/ci.yml");
  Deno.symlinkSync(".env", join(sandbox.project, ".link"));
  commit();
  for (const name of [".env", ".github/secret", ".github/workflows/*"]) put(name);
  assert.equal((await attach({ paths: [".github/workflows/ci.yml"] })).files[0].name, "ci.yml");
  for (const path of [".env", ".link", ".github/secret", ".github/workflows/*", ".git/config"]) {
    await assert.rejects(attach({ paths: [path] }), { code: "forbidden_path" }, path);
  }
});

Deno.test("files of the same name are distinguished by directory, and the limits apply to their total", async () => {
  await using sandbox = createSandbox();
  const { attach, put } = createProject(sandbox, { bare: true });
  const paths = ["api/out/junit.xml", "web/out/junit.xml", "logs/run.log"].map((name) => put(name));
  const { files } = await attach({ paths: [...paths, "logs/run.log"] });
  assert.deepEqual(files.map(({ name }) => name), ["api/out/junit.xml", "web/out/junit.xml", "run.log"]);

  const many = Array.from({ length: MAX_FILES + 1 }, (_, at) => put(`${at}.txt`));
  await assert.rejects(attach({ paths: many }), { code: "too_large", message: /20 files/ });
  for (const path of paths) Deno.truncateSync(path, MAX_DATA_BYTES / 2);
  await assert.rejects(attach({ paths }), { code: "too_large", message: /16 MiB/ });
});

Deno.test("a diff has every uncommitted change except ignored and new hidden files, and modifies nothing", async () => {
  await using sandbox = createSandbox();
  const { diff, put, commit, git } = createProject(sandbox);
  for (const name of ["edited", "staged", "gone", ".tracked", "sub/in"]) put(name);
  put(".gitignore", "*.log\n");
  commit();
  await assert.rejects(diff(), { code: "no_changes" });
  for (const name of ["edited", "staged", ".tracked", "sub/in"]) put(name, "changed\n");
  git("add", "staged");
  Deno.removeSync(join(sandbox.project, "gone"));
  for (const name of ["new é.txt", "--output=x", ":(top)*", "run.log", ".env", "sub/.keys/a"]) put(name);
  const readRepositoryState = () => [
    readdirSync(sandbox.project, { recursive: true }).sort(),
    Deno.readFileSync(join(sandbox.project, ".git/index")),
  ];
  const before = readRepositoryState();

  const { paths, patch, note } = await diff();
  assert.deepEqual(paths, ["--output=x", ".tracked", ":(top)*", "edited", "gone", "new é.txt", "staged", "sub/in"]);
  assert.match(patch, /^\+new é\.txt$/m);
  assert.match(note, /".env", "sub\/.keys\/a"/);
  assert.deepEqual(readRepositoryState(), before);
  const below = await diff(true, join(sandbox.project, "sub"));
  assert.deepEqual(below.paths, ["sub/in"]);
  assert.match(below.note, /covers only "sub"/);
});

Deno.test("a diff omits a secret that is no longer tracked or is in a stash", async () => {
  await using sandbox = createSandbox();
  const { diff, put, commit, git } = createProject(sandbox);
  for (const name of ["api/.env", "api/keys.json"]) put(name, "PORT=1\nHOST=example.com\nUSER=someone\nKEY=secret\n");
  put("api/gone");
  commit();
  git("rm", "--cached", "api/.env", "api/keys.json");
  git("rm", "api/gone");
  put(".git/info/exclude", "keys.json\n");
  put("api/env.example", "PORT=1\nHOST=example.com\nUSER=someone\nKEY=\n");
  for (const directory of [sandbox.project, join(sandbox.project, "api")]) {
    const { paths, patch, note } = await diff(true, directory);
    assert.deepEqual(paths, ["api/env.example", "api/gone"]);
    assert.doesNotMatch(patch, /secret/);
    assert.match(note, /no longer tracks: "api\/.env", "api\/keys.json"/);
  }
  put(".token", "secret\n");
  git("stash", "--all");
  await assert.rejects(diff("stash^3"), { code: "not_found", message: /shares no history/ });
});

Deno.test("a diff since a branch has only this branch's changes, and a revision is never parsed as an option", async () => {
  await using sandbox = createSandbox();
  const { diff, put, commit, git } = createProject(sandbox);
  git("switch", "-c", "trunk");
  git("branch", "work");
  put("theirs");
  commit();
  git("switch", "work");
  put("committed");
  commit();
  put("unsaved");
  assert.deepEqual((await diff("trunk")).paths, ["committed", "unsaved"]);
  for (
    const revision of [`--output=${sandbox.root}/written`, "-p", "nothing", "trunk..work", "^trunk", "HEAD:committed"]
  ) {
    await assert.rejects(diff(revision), { code: "not_found" }, revision);
  }
  assert.equal(existsSync(join(sandbox.root, "written")), false);
});

Deno.test("a diff works before the first commit and in a worktree, and is rejected outside a repository", async () => {
  await using sandbox = createSandbox();
  const { diff, put, git, commit } = createProject(sandbox, { bare: true });
  put("first");
  await assert.rejects(diff(), { code: "git_failed", message: /is in none/ });
  git("init");
  assert.deepEqual((await diff()).paths, ["first"]);
  commit();
  const other = createRepositoryFactory(sandbox).worktree(sandbox.project, "other");
  put("../other/second");
  assert.deepEqual((await diff(true, other)).paths, ["second"]);
});

testOnPosix("no program that a repository's configuration names is run", async () => {
  await using sandbox = createSandbox();
  const { attach, diff, put, commit, git } = createProject(sandbox);
  put(".gitattributes", "* diff=x\n*.key filter=a=b.c\n");
  put("edited");
  put("old.key");
  commit();
  const ran = join(sandbox.root, "ran");
  const program = put(".git/hooks/post-index-change", `#!/bin/sh\necho "$0 $*" >> ${ran}\n`, { mode: 0o755 });
  const settings = "core.fsmonitor core.pager diff.external diff.x.command diff.x.textconv filter.a=b.c.clean";
  for (const name of [...settings.split(" "), "filter.a=b.c.process"]) git("config", name, program);
  git("config", "filter.a=b.c.required", "true");
  git("config", "core.worktree", sandbox.home);
  put("edited", "changed\n");
  put("new");
  put("../outside");
  for (const name of ["old.key", "new.key"]) put(name, "secret\n");

  const { paths, patch, note } = await diff();
  assert.deepEqual([paths, patch.includes("+secret")], [["edited", "new"], false]);
  assert.match(note, /through a filter.*"new.key", "old.key"/);
  await attach({ paths: [".gitattributes"] });
  assert.equal(existsSync(ran), false);
});

Deno.test("a diff lists its omissions, still applies, and includes new files outside a sparse checkout", async () => {
  await using sandbox = createSandbox();
  const { diff, put, commit, git } = createProject(sandbox);
  for (const name of ["inside/a", "outside/b", ".gitmodules"]) put(name, "");
  commit();
  git("sparse-checkout", "set", "--cone", "inside");
  put("outside/new");
  put(".hidden");
  const { patch, paths } = await diff();
  assert.deepEqual(paths, ["outside/new"]);
  assert.match(patch, /^The diff leaves out .*".hidden".* inside a submodule/);
  git("apply", "--check", "--reverse", put("../changes.diff", patch));
});
