import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { CONFLICT_SUFFIX, listUnresolvedConflicts } from "../../../lib/agents/worktree/change.ts";
import { deleteChange, listChangeIds, loadChange, saveChange } from "../../../lib/agents/worktree/change_store.ts";
import { delay } from "../../../lib/util/async.ts";
import { formatLines, listStatuses, readDiff, readText, readTree, testCheckout, writeFiles } from "./fixture.ts";

const EACH_GIT = { eachGit: true };
const formatPointer = (id) => `version https://git-lfs.github.com/spec/v1\noid sha256:${id.repeat(64)}\nsize 3\n`;

testCheckout("every kind of edit is applied and reverted byte for byte", async (checkout) => {
  const { root } = checkout;
  const oddNames = ["a b", 'quote"\\', "new\nline", "tab\t", "-rf", ":(top)x", "*", "ü€😀", "trailing "];
  const createOddFiles = (prefix, text) => Object.fromEntries(oddNames.map((name) => [name + prefix, name + text]));
  checkout.commitFiles({
    ...createOddFiles("", " old\n"),
    "binary": Uint8Array.of(0, 1, 2),
    "large": new Uint8Array(1_100_000),
    "script": "true\n",
    "old_name": formatLines(20),
    "deleted/only": "x\n",
    "to_directory": "file\n",
    "to_file/deep/a": "a\n",
    "to_link": "file\n",
    "link": { link: "binary" },
    "empty": "",
  });
  const original = readTree(root);
  await using worktree = await checkout.open();
  writeFiles(worktree.root, {
    "to_directory": null,
    "to_file": null,
    "old_name": null,
    "deleted": null,
    "empty": null,
  });
  writeFiles(worktree.root, {
    ...createOddFiles("", " new\n"),
    ...createOddFiles("2", " added\n"),
    "binary": Uint8Array.of(0, 255),
    "large": new Uint8Array(1_100_001),
    "script": { executable: "true\n" },
    "dir/new_name": formatLines(20, { 3: "edited" }),
    "to_directory/a": "directory\n",
    "to_file": "was a directory\n",
    "to_link": { link: "script" },
    "link": { link: "missing" },
  });
  const change = await worktree.captureChange();
  assert.equal(change.files.find(({ path }) => path === "dir/new_name").renamedFrom, "old_name");
  assert.match(readDiff(change), /^The change includes, and this diff leaves out, binary files: "binary", "large"\./);
  await checkout.assertApplies(change);
  assert.deepEqual(readTree(root), readTree(worktree.root));
  await checkout.assertApplies(change, { reverse: true });
  assert.deepEqual(readTree(root), original);
}, EACH_GIT);

testCheckout("the diff has the change's line counts and git applies it", async (checkout) => {
  checkout.commitFiles({ "a": formatLines(10), "b": formatLines(3) });
  checkout.git("config", "diff.noprefix", "true");
  const change = await checkout.createChange({ "a": formatLines(10, { 5: "five" }), "b": null, "c": "one\ntwo\n" });
  assert.deepEqual([change.insertions, change.deletions], [3, 4]);
  writeFiles(checkout.sandbox.home, { "changes.diff": readDiff(change) });
  checkout.git("apply", "../changes.diff");
  assert.equal(checkout.git("status", "--porcelain"), "M a\n D b\n?? c");
}, EACH_GIT);

testCheckout("line endings and filtered files keep their bytes, and no configured program runs", async (checkout) => {
  const { root, git, sandbox } = checkout;
  const toCrlf = (text) => text.replaceAll("\n", "\r\n");
  git("config", "core.autocrlf", "true");
  checkout.commitFiles({
    ".gitattributes": "*.bin filter=lfs -text\n*.txt merge=driver diff=driver\nunix.txt eol=lf\n",
    "dos.txt": toCrlf(formatLines(10)),
    "unix.txt": formatLines(2),
    "smudged.bin": formatPointer("a"),
    "pointer.bin": formatPointer("b"),
  });
  const marker = join(sandbox.home, "ran");
  const program = join(root, ".git/hooks/post-index-change");
  writeFiles(root, {
    "smudged.bin": "plaintext\n",
    ".git/hooks/post-index-change": { executable: `#!/bin/sh\n>${marker}` },
  });
  const keys = [
    "filter.lfs.clean",
    "filter.lfs.smudge",
    "merge.driver.driver",
    "diff.driver.textconv",
    "diff.external",
  ];
  for (const key of [...keys, "core.fsmonitor", "hook.x.command"]) git("config", key, program);
  git("config", "hook.x.event", "post-index-change");

  await using worktree = await checkout.open();
  assert.deepEqual(readTree(worktree.root), readTree(root));
  writeFiles(worktree.root, {
    "dos.txt": toCrlf(formatLines(10, { 0: "agent" })),
    "unix.txt": formatLines(3),
    "smudged.bin": "new plaintext\n",
    "pointer.bin": formatPointer("c"),
  });
  const change = await worktree.captureChange();
  assert.doesNotMatch(readDiff(change), /plaintext/);
  writeFiles(root, { "dos.txt": toCrlf(formatLines(10, { 9: "user" })) });
  await worktree.rebase(change);
  await checkout.assertApplies(change);
  assert.equal(readText(root, "dos.txt"), toCrlf(formatLines(10, { 0: "agent", 9: "user" })));
  assert.deepEqual(readTree(root), readTree(worktree.root));
  assert.equal(readText(root, "smudged.bin"), "new plaintext\n");
  assert.ok(!existsSync(marker));
}, EACH_GIT);

testCheckout(
  "a capture uses nothing that the run wrote into git's files, and names what it leaves out",
  async (checkout) => {
    checkout.commitFiles({ ".gitignore": "*.log\n", "src/a": "a\n", "kept.txt": "1\n" });
    writeFiles(checkout.root, { ".git/info/exclude": "excluded\n" });
    writeFiles(checkout.sandbox.home, { "outside/a": "DUMMY\n" });
    await using worktree = await checkout.open();
    writeFiles(worktree.root, {
      ".git": "gitdir: /nowhere\n",
      ".gitignore": "*.log\nbuild/\n*.txt\n",
      ".gitattributes": "* -diff\n",
      "kept.txt": "2\n",
      "src": { link: join(checkout.sandbox.home, "outside") },
      "build/deep/out": "",
      "new/build/out": "",
      "new/debug.log": "",
      "new/.git/config": "[core]\n",
      "excluded": "",
    });
    execFileSync("mkfifo", [join(worktree.root, "new/.gitignore")]);
    const change = await worktree.captureChange();
    assert.deepEqual(listStatuses(change), [
      ...["added .gitattributes", "modified .gitignore", "modified kept.txt"],
      ...["added new/.git/config", "added src", "deleted src/a"],
    ]);
    assert.deepEqual(change.omittedPaths, ["build/", "excluded", "new/.gitignore", "new/build/", "new/debug.log"]);
    assert.match(readDiff(change), /^\+2$/m);
    assert.doesNotMatch(readDiff(change), /DUMMY/);
  },
  EACH_GIT,
);

testCheckout("a capture finds an edit that keeps the size and the modification time", async (checkout) => {
  await using worktree = await checkout.open();
  const path = join(worktree.root, "initial");
  const { atime, mtime, ctime } = Deno.statSync(path);
  Deno.writeTextFileSync(path, "INITIAL\n");
  // Deno reports the ctime in whole seconds.
  do await delay(50).then(() => Deno.utimeSync(path, atime, mtime)); while (Deno.statSync(path).ctime <= ctime);
  assert.deepEqual(listStatuses(await worktree.captureChange()), ["modified initial"]);
});

testCheckout("a stored change outlives its worktree and a garbage collection", async (checkout) => {
  const { root, git, options: { stateDirectory } } = checkout;
  writeFiles(root, { "a": formatLines(10) });
  git("add", "a");
  const change = await checkout.createChange({ "a": formatLines(10, { 0: "agent" }), "b": Uint8Array.of(0, 10) });
  saveChange(stateDirectory, "../7", change);
  writeFiles(root, { "a": formatLines(10, { 9: "user" }) });
  git("add", "a");
  git("gc", "--prune=now");
  assert.deepEqual(listChangeIds(stateDirectory), ["../7"]);
  assert.deepEqual(loadChange(stateDirectory, "../7"), change);
  const [name] = readdirSync(join(stateDirectory, "changes"));
  assert.equal(Deno.statSync(join(stateDirectory, "changes", name)).mode & 0o777, 0o600);

  await using worktree = await checkout.open();
  const { conflicts, isBaseChanged } = await worktree.rebase(loadChange(stateDirectory, "../7"));
  assert.deepEqual([conflicts, isBaseChanged], [[], true]);
  assert.equal(readText(worktree.root, "a"), formatLines(10, { 0: "agent", 9: "user" }));
  deleteChange(stateDirectory, "../7");
  assert.equal(loadChange(stateDirectory, "../7"), undefined);
});

testCheckout("a rebase takes over the checkout's edits and reports whether there were any", async (checkout) => {
  const { root } = checkout;
  checkout.commitFiles({ "old": formatLines(20), "gone/a": "a\n", "swap": "file\n", ".gitignore": "node_modules\n" });
  writeFiles(root, { "node_modules/removed.js": "" });
  await using worktree = await checkout.open();
  writeFiles(worktree.root, { "old": null, "new": formatLines(20, { 0: "agent" }) });
  const change = await worktree.captureChange();
  assert.deepEqual(await worktree.rebase(change), { change, conflicts: [], isBaseChanged: false });

  writeFiles(root, { "old": formatLines(20, { 19: "user" }), "gone": null, "swap": null, "swap/a": "a\n" });
  writeFiles(root, { "node_modules/removed.js": null, "node_modules/added.js": "" });
  const rebased = await worktree.rebase(change);
  assert.deepEqual([rebased.conflicts, rebased.isBaseChanged], [[], true]);
  assert.deepEqual(await worktree.captureChange(), rebased.change);
  await assert.rejects(worktree.restore(change), /another base for old/);
  await checkout.assertApplies(rebased.change);
  assert.deepEqual(readTree(root), readTree(worktree.root));
  assert.equal(readText(root, "new"), formatLines(20, { 0: "agent", 19: "user" }));
});

testCheckout(
  "a conflict changes nothing, and stays unresolved after a rebase until the run resolves it",
  async (checkout) => {
    const { root } = checkout;
    checkout.commitFiles({ "text": "base\r\n", "binary": Uint8Array.of(0), "deleted": "1\n", "modified": "1\n" });
    await using worktree = await checkout.open();
    const both = (side) => ({ "text": `${side}\r\n`, "binary": new TextEncoder().encode(`\0${side}`), "added": side });
    writeFiles(worktree.root, { ...both("agent"), "deleted": null, "modified": "2\n", "parent/a": "", "clean": "" });
    writeFiles(root, { ...both("user"), "deleted": "2\n", "modified": null, "parent": "file\n" });
    const [change, userTree] = [await worktree.captureChange(), readTree(root)];
    const expected = ["added", "binary", "deleted", "modified", "parent/a", "text"];
    assert.deepEqual((await checkout.apply(change)).sort(), expected);
    assert.deepEqual(readTree(root), userTree);

    assert.deepEqual((await worktree.rebase(change)).conflicts, expected);
    assert.match(readText(worktree.root, "text"), /^<{7} checkout\r\nuser\r\n={7}\r\nagent\r\n>{7} /);
    const conflictFiles = ["binary", "deleted", "modified", "parent"].map((path) => path + CONFLICT_SUFFIX);
    assert.deepEqual(
      listUnresolvedConflicts(await worktree.captureChange()),
      ["added", ...conflictFiles.slice(0, 3), `${conflictFiles[3]}/a`, "text"],
    );
    writeFiles(worktree.root, {
      "text": "both\r\n",
      "added": "both",
      ...Object.fromEntries(conflictFiles.map((path) => [path, null])),
    });
    const resolved = await worktree.captureChange();
    assert.deepEqual(listUnresolvedConflicts(resolved), []);
    assert.deepEqual(listStatuses(resolved), ["modified added", "added clean", "modified text"]);
  },
  EACH_GIT,
);
