import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { scanWorkspace } from "../../../lib/agents/workspace/scan.ts";
import { MIN_BULK_FILES } from "../../../lib/agents/worktree/bulk_checkout.ts";
import { createPathUnifier } from "../../../lib/agents/worktree/checkout_listing.ts";
import { findGuardedPaths } from "../../../lib/agents/worktree/guarded_paths.ts";
import { removeAbandonedWorktrees } from "../../../lib/agents/worktree/worktree.ts";
import { findRepository } from "../../../lib/util/git_repository.ts";
import { listStatuses, readDiff, readText, readTree, testCheckout, testDirectory, writeFiles } from "./fixture.ts";

const EACH_GIT = { eachGit: true };
const PRIVATE_KEY = "-----BEGIN PRIVATE KEY-----\nDUMMY\n-----END PRIVATE KEY-----\n";
const runGitInDirectory = ({ git }, directory, ...args) => git("-C", directory, ...args);

testCheckout("a worktree holds the uncommitted state of the same project and leaves no trace", async (checkout) => {
  const { root, git, sandbox } = checkout;
  checkout.commitFiles({ "a": "a\n", "gone": "x\n", "run.sh": { executable: "true\n" }, "link": { link: "a" } });
  writeFiles(root, { "staged": "1\n" });
  git("add", "staged");
  writeFiles(root, { "a": "edited\n", "staged": "2\n", "new/file": "new\n", "gone": null });
  const gitFiles = readTree(join(root, ".git"));
  {
    await using worktree = await checkout.open();
    assert.deepEqual(readTree(worktree.root), readTree(root));
    assert.deepEqual(findRepository(worktree.root, sandbox.home).fingerprints, findRepository(root).fingerprints);
    for (const args of [["--no-optional-locks", "status", "--porcelain"], ["diff", "--cached"]]) {
      assert.equal(runGitInDirectory(checkout, worktree.root, ...args), git(...args));
    }
    assert.match(runGitInDirectory(checkout, worktree.root, "diff"), /\+edited/);
    assert.deepEqual((await worktree.captureChange()).files, []);
    writeFiles(worktree.root, { "a": "by the agent\n" });
    await checkout.assertApplies(await worktree.captureChange());
  }
  assert.deepEqual(readTree(join(root, ".git")), gitFiles);
  assert.deepEqual(readdirSync(checkout.worktreesDirectory), []);
  assert.deepEqual(readdirSync(join(checkout.options.stateDirectory, "worktree-records")), []);
}, EACH_GIT);

testDirectory("createWorktree returns undefined outside git", async ({ open }) => {
  assert.equal(await open(), undefined);
});

testCheckout("createWorktree returns undefined in an ignored directory", async ({ root, open }) => {
  writeFiles(root, { ".gitignore": "tmp/\n", "tmp/project/a": "a\n" });
  assert.equal(await open({ senderDirectory: join(root, "tmp/project") }), undefined);
});

testCheckout("a sender in a subdirectory of a linked worktree gets that checkout's files", async (checkout) => {
  checkout.commitFiles({ "packages/app/a": "a\n", "packages/lib/b": "b\n" });
  checkout.git("worktree", "add", "--detach", "../linked");
  const linked = join(checkout.sandbox.home, "linked");
  writeFiles(linked, { "packages/app/a": "linked\n" });
  await using worktree = await checkout.open({ senderDirectory: join(linked, "packages/app") });
  assert.equal(readText(worktree.directory, "a"), "linked\n");
  writeFiles(worktree.directory, { "../lib/b": "edited\n", "c": "c\n" });
  await checkout.assertApplies(await worktree.captureChange());
  assert.deepEqual(readTree(linked), readTree(worktree.root));
  assert.equal(readText(checkout.root, "packages/lib/b"), "b\n");
}, EACH_GIT);

testCheckout("a repository without a commit, in each storage format, takes a change", async (checkout) => {
  const hasReftable = checkout.repository.tryGit("init", "--ref-format=reftable", "../probe").success;
  const formats = ["--object-format=sha1", "--object-format=sha256", ...hasReftable ? ["--ref-format=reftable"] : []];
  for (const [index, format] of formats.entries()) {
    const senderDirectory = join(checkout.sandbox.home, `empty${index}`);
    checkout.git("init", format, senderDirectory);
    writeFiles(senderDirectory, { "a": "a\n" });
    await using worktree = await checkout.open({ senderDirectory });
    assert.equal(runGitInDirectory(checkout, worktree.root, "status", "--porcelain"), "?? a");
    writeFiles(worktree.root, { "a": "edited\n" });
    const change = await worktree.captureChange();
    runGitInDirectory(checkout, senderDirectory, "add", "a");
    runGitInDirectory(checkout, senderDirectory, "commit", "-m", "Add a");
    await checkout.assertApplies((await worktree.rebase(change)).change);
    assert.equal(runGitInDirectory(checkout, worktree.root, "status", "--porcelain"), "M a");
    assert.equal(readText(senderDirectory, "a"), "edited\n");
  }
}, EACH_GIT);

testCheckout("a run can resolve a file while the user's merge is in progress", async (checkout) => {
  const { git, root } = checkout;
  git("checkout", "-b", "side");
  checkout.commitFiles({ "initial": "side\n" });
  git("checkout", "main");
  checkout.commitFiles({ "initial": "main\n" });
  checkout.repository.tryGit("merge", "side");
  await using worktree = await checkout.open();
  assert.match(readText(worktree.root, "initial"), /^<{7} HEAD/);
  writeFiles(worktree.root, { "initial": "both\n" });
  await checkout.assertApplies(await worktree.captureChange());
  assert.equal(readText(root, "initial"), "both\n");
  assert.equal(git("status", "--porcelain"), "UU initial");
}, EACH_GIT);

testCheckout("a sparse checkout stays sparse, and a file that replaces an absent one is guarded", async (checkout) => {
  checkout.commitFiles({ "in/a": "a\n", "out/b": "b\n" });
  checkout.git("sparse-checkout", "set", "--sparse-index", "in");
  await using worktree = await checkout.open();
  assert.deepEqual(readTree(worktree.root), readTree(checkout.root));
  assert.equal(runGitInDirectory(checkout, worktree.root, "status", "--porcelain"), "");
  writeFiles(worktree.root, { "in/a": "edited\n", "out/b": "replaced\n" });
  const change = await worktree.captureChange();
  assert.deepEqual(listStatuses(change), ["modified in/a", "added out/b"]);
  assert.deepEqual(findGuardedPaths(change).map(({ path }) => path), ["out/b"]);
}, EACH_GIT);

testCheckout("an edit inside a submodule or a nested repository reaches its working tree", async (checkout) => {
  const { git, root } = checkout;
  const library = checkout.repository.clone("library");
  git("submodule", "add", library.directory, "sub");
  git("commit", "-m", "Add a submodule");
  git("clone", library.directory, "nested");
  git("worktree", "add", "--detach", "other");
  writeFiles(root, { "sub/dirty": "dirty\n" });
  await using worktree = await checkout.open();
  assert.equal(readText(worktree.root, "sub/dirty"), "dirty\n");
  assert.ok(!existsSync(join(worktree.root, "other")));
  assert.equal(runGitInDirectory(checkout, worktree.root, "status", "--porcelain"), "?? nested/");
  writeFiles(worktree.root, { "sub/initial": "edited\n", "sub/new": "new\n", "nested/initial": "edited\n" });
  await checkout.assertApplies(await worktree.captureChange());
  assert.equal(git("-C", "sub", "status", "--porcelain"), "M initial\n?? dirty\n?? new");
  assert.equal(readText(root, "nested/initial"), "edited\n");
}, EACH_GIT);

testCheckout("untracked credential files reach neither the worktree nor a stored object", async (checkout) => {
  const { root, options } = checkout;
  checkout.commitFiles({ "test.key": "fixture\n", ".gitignore": "ignored.env\n" });
  writeFiles(root, {
    ".env": "DUMMY\n",
    "deploy": PRIVATE_KEY,
    "config/values": "DUMMY\n",
    "ignored.env": { link: "config/values" },
  });
  await using worktree = await checkout.open();
  assert.deepEqual(Object.keys(readTree(worktree.root)).sort(), [".gitignore", "initial", "test.key"]);
  const stored = Object.values(readTree(options.stateDirectory)).map((entry) => atob(entry.split(" ")[1] ?? ""));
  assert.doesNotMatch(stored.join(), /DUMMY/);

  writeFiles(worktree.root, { ".env": "AGENT=1\n" });
  const change = await worktree.captureChange();
  assert.match(readDiff(change), /^\+AGENT=1$/m);
  assert.doesNotMatch(readDiff(change), /DUMMY/);
  assert.deepEqual(await checkout.apply(change), [".env"]);
  assert.deepEqual((await worktree.rebase(change)).conflicts, [".env"]);
  assert.ok(!existsSync(join(worktree.root, ".env")));
});

testCheckout(".worktreeinclude selects the ignored files, and a copied credential stays hidden", async (checkout) => {
  checkout.commitFiles({
    ".gitignore": ".env\nbuild/\nnode_modules/\n",
    ".worktreeinclude": ".env\nbuild/**/*.json\nuntracked.key\n",
  });
  const ignored = { ".env": "DUMMY\n", "build/a/b.json": "{}", "build/a/c.o": "", "node_modules/x/index.js": "" };
  writeFiles(checkout.root, { ...ignored, "untracked.key": "DUMMY\n" });
  await using worktree = await checkout.open();
  const copied = [...Object.keys(ignored), "untracked.key"].filter((path) => existsSync(join(worktree.root, path)));
  assert.deepEqual(copied, [".env", "build/a/b.json"]);
  assert.deepEqual((await scanWorkspace(worktree.root, checkout.options.env)).credentialFiles, [".env"]);
  writeFiles(worktree.root, { ".gitignore": "", ".env": "EDITED\n" });
  const change = await worktree.captureChange();
  assert.deepEqual([listStatuses(change), change.omittedPaths], [["modified .gitignore"], [".env"]]);
}, EACH_GIT);

testCheckout("dependencies are copied, and none leads back to the checkout", async (checkout) => {
  const { root, sandbox } = checkout;
  checkout.commitFiles({ ".gitignore": "node_modules\ndist/\n", "packages/lib/index.js": "", "src/app.py": "" });
  const sitePackages = "env/lib/site-packages";
  const recordingFiles = {
    [`${sitePackages}/app.pth`]: `${root}/src\n${root}-other/src\n`,
    [`${sitePackages}/__editable___app_finder.py`]: `MAPPING = {'app': '${root}/src'}\n`,
    "env/bin/pytest": { executable: `#!${root}/env/bin/python\n` },
  };
  writeFiles(sandbox.home, {
    "outside/index.js": "",
    "shared/lib": { link: "../packages/lib" },
    "alias": { link: root },
  });
  writeFiles(root, {
    ...recordingFiles,
    "env/.gitignore": "*\n",
    "env/pyvenv.cfg": "",
    "dist/out.js": "",
    "absolute": { link: join(root, "packages/lib") },
    "node_modules/relative": { link: "../packages/lib" },
    "node_modules/absolute": { link: join(root, "packages/lib") },
    "node_modules/indirect": { link: join(sandbox.home, "alias/packages/lib") },
    "node_modules/outside": { link: "../../outside" },
    "packages/node_modules": { link: join(sandbox.home, "shared") },
    "packages/new/package.json": "{}",
    "packages/new/node_modules/x/index.js": "x\n",
  });
  await using worktree = await checkout.open();
  const resolve = (path) => Deno.realPathSync(join(worktree.root, path));
  for (const path of ["absolute", "node_modules/relative", "node_modules/absolute", "node_modules/indirect"]) {
    assert.equal(resolve(path), join(worktree.root, "packages/lib"));
  }
  assert.equal(resolve("node_modules/outside"), join(sandbox.home, "outside"));
  assert.ok(Deno.lstatSync(join(worktree.root, "packages/node_modules")).isDirectory);
  for (const path of Object.keys(recordingFiles)) {
    assert.equal(readText(worktree.root, path), readText(root, path).replaceAll(`${root}/`, `${worktree.root}/`));
  }
  assert.ok(Deno.statSync(join(worktree.root, "env/bin/pytest")).mode & 0o100);
  assert.equal(Deno.statSync(join(worktree.root, "packages/new/node_modules/x/index.js")).nlink, 1);
  assert.ok(!existsSync(join(worktree.root, "dist")));
  const change = await worktree.captureChange();
  assert.deepEqual([change.files, change.omittedPaths], [[], []]);
}, EACH_GIT);

testCheckout("restore removes what a check wrote, with or without the change", async (checkout) => {
  checkout.commitFiles({ ".gitignore": "node_modules\n*.log\n", "a": "a\n", "dir/b": "b\n", "c": "c\n" });
  writeFiles(checkout.root, { "node_modules/x.js": "x\n", "untracked": "u\n" });
  await using worktree = await checkout.open();
  writeFiles(worktree.root, { "a": "edited\n", "c": null, "c/new": "new\n" });
  const change = await worktree.captureChange();
  const expected = readTree(worktree.root);
  const outside = join(checkout.sandbox.home, "outside");
  writeFiles(outside, { "b": "outside\n" });
  writeFiles(worktree.root, {
    "a": "check!\n",
    "untracked": null,
    "dir": { link: outside },
    "node_modules/x.js": "y\n",
    "cache/deep/test.log": "",
    ".git": "gitdir: /nowhere\n",
  });
  Deno.chmodSync(join(worktree.root, "cache/deep"), 0o500);
  await worktree.restore(change);
  assert.deepEqual(readTree(worktree.root), expected);
  assert.deepEqual((await worktree.captureChange()).files, change.files);
  await worktree.restore();
  assert.deepEqual(readTree(worktree.root), readTree(checkout.root));
  assert.equal(runGitInDirectory(checkout, worktree.root, "status", "--porcelain"), "?? untracked");
  assert.equal(readText(outside, "b"), "outside\n");
});

testCheckout("a second worktree at one path waits for the first, and can be cancelled", async (checkout) => {
  const path = join(checkout.worktreesDirectory, "thread");
  const first = await checkout.open({ path });
  await assert.rejects(checkout.open({ path, signal: AbortSignal.timeout(50) }), { code: "cancelled" });
  writeFiles(first.root, { "leftover": "" });
  const pending = checkout.open({ path });
  await first[Symbol.asyncDispose]();
  await using second = await pending;
  assert.deepEqual(readTree(second.root), readTree(checkout.root));
});

testCheckout("createWorktree refuses a path that holds other files", async ({ open, sandbox }) => {
  writeFiles(sandbox.home, { "documents/a": "a\n" });
  await assert.rejects(open({ path: join(sandbox.home, "documents") }), { code: "file_exists" });
  assert.equal(readText(sandbox.home, "documents/a"), "a\n");
});

testCheckout("the worktree of a killed process is removed after its change is handed over", async (checkout) => {
  const { root, worktreesDirectory, options } = checkout;
  const path = join(worktreesDirectory, "killed");
  await checkout.spawnEngine({ task: "edit", senderDirectory: root, path, label: "7" }).output();
  await using _live = await checkout.open({ path: join(worktreesDirectory, "live") });
  const saved = [];
  const onChange = (label, change) => void saved.push([label, listStatuses(change)]);
  await removeAbandonedWorktrees({ ...options, onChange });
  assert.deepEqual(saved, [["7", ["added partial.txt"]]]);
  assert.deepEqual(readdirSync(worktreesDirectory).sort(), ["live", "live.git"]);
});

Deno.test("paths that differ only in case take the first spelling", () => {
  const paths = ["Docs/a", "docs/b", "README", "readme"];
  assert.deepEqual(paths.map(createPathUnifier()), ["Docs/a", "Docs/b", "README", "README"]);
});

testCheckout("a checkout that is large enough for a bulk checkout is copied byte for byte", async (checkout) => {
  const { root, git } = checkout;
  const paths = Array.from({ length: MIN_BULK_FILES + 10 }, (_, index) => `dir${index % 3}/${index}`);
  git("config", "filter.upper.clean", "tr a-z A-Z");
  checkout.commitFiles({
    ...Object.fromEntries(paths.map((path) => [path, "same\n"])),
    ...{ "crlf": "a\r\n", "lf": "a\n", "filtered": "abc\n", "assumed": "1\n", "staged": "1\n", "edited": "1\n" },
    ...{ "script": { executable: "true\n" }, "link": { link: "lf" } },
    ".gitattributes": "crlf eol=crlf\nlf eol=crlf\nfiltered filter=upper\n",
  });
  // Git compares the content of a file that is as recent as the index.
  for (const name of ["crlf", "filtered"]) Deno.utimeSync(join(root, name), 1, 1);
  git("update-index", "--refresh");
  git("update-index", "--assume-unchanged", "assumed");
  writeFiles(root, { "assumed": "2\n", "staged": "2\n", "edited": "2\n", [paths[0]]: null });
  git("add", "staged");
  await using worktree = await checkout.open();
  assert.deepEqual(readTree(worktree.root), readTree(root));
  writeFiles(worktree.root, { [paths[1]]: "edit\n", "crlf": "b\r\n" });
  const change = await worktree.captureChange();
  assert.deepEqual(listStatuses(change), ["modified crlf", `modified ${paths[1]}`]);
  await checkout.assertApplies(change);
  assert.deepEqual(readTree(worktree.root), readTree(root));
}, EACH_GIT);

testCheckout("a new file next to a copied ignored file belongs to the change", async (checkout) => {
  checkout.commitFiles({ ".gitignore": "*.local\n", ".worktreeinclude": "*.local\n" });
  writeFiles(checkout.root, { "config/a.local": "" });
  assert.deepEqual(listStatuses(await checkout.createChange({ "config/app.ts": "" })), ["added config/app.ts"]);
}, EACH_GIT);

testCheckout("a link that leaves the checkout keeps its target, and is no change", async (checkout) => {
  writeFiles(checkout.sandbox.home, { "shared/a": "a\n" });
  checkout.commitFiles({ "shared": { link: "../shared" } });
  await using worktree = await checkout.open();
  assert.equal(readText(worktree.root, "shared/a"), "a\n");
  await worktree.restore();
  assert.deepEqual((await worktree.captureChange()).files, []);
});

if (Deno.build.os === "linux") {
  testCheckout("a new file whose name is not UTF-8 is reported as left out", async (checkout) => {
    await using worktree = await checkout.open();
    execFileSync("sh", ["-c", String.raw`touch "$(printf 'a\377')"; mkdir "$(printf 'b\377')"`], {
      cwd: worktree.root,
    });
    assert.deepEqual((await worktree.captureChange()).omittedPaths, ["a\ufffd", "b\ufffd"]);
  });
}
