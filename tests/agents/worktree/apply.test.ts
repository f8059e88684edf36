import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { buildChangeReport } from "../../../lib/agents/editing/change_report.ts";
import { applyChange, getApplyState, withMergeLock } from "../../../lib/agents/worktree/apply.ts";
import { saveChange } from "../../../lib/agents/worktree/change_store.ts";
import { getCheckoutStatePath } from "../../../lib/agents/worktree/checkout_lock.ts";
import { RollbackError } from "../../../lib/agents/worktree/transaction.ts";
import { delay } from "../../../lib/util/async.ts";
import { createSeededRandom } from "../../support/random.ts";
import { formatLines, readText, readTree, testCheckout, testDirectory, writeFiles } from "./fixture.ts";

const readState = ({ options, root }) => getApplyState({ ...options, checkoutRoot: root, id: "1" });

/** Stores a change with one deletion, two modifications and one addition, which are written in that order. */
async function prepareChange(checkout) {
  checkout.commitFiles({ "a": formatLines(10), "b": formatLines(10), "old/c": "c\n" });
  const edited = formatLines(10, { 0: "agent" });
  const change = await checkout.createChange({ "a": edited, "b": edited, "old": null, "z/new": "new\n" });
  saveChange(checkout.options.stateDirectory, "1", change);
  return change;
}

async function runKilledApply(checkout, options) {
  const { signal, stderr } = await checkout.spawnEngine({ task: "apply", id: "1", ...options }).output();
  assert.equal(signal, "SIGKILL", new TextDecoder().decode(stderr));
}

/** Calls `write` just before the first atomic rename of `action`, as a concurrent program could. */
async function writeDuringRename(write, action) {
  const { dlopen } = Deno;
  Deno.dlopen = (...args) => {
    Deno.dlopen = dlopen;
    write();
    return dlopen(...args);
  };
  await action();
  assert.equal(Deno.dlopen, dlopen);
}

testCheckout("a merge that is killed is rolled back with no later command", async (checkout) => {
  await prepareChange(checkout);
  const original = readTree(checkout.root);
  await runKilledApply(checkout, { killAtRename: 3 });
  const journalPath = getCheckoutStatePath(checkout.options.stateDirectory, checkout.root, "journal");
  const deadline = AbortSignal.timeout(60_000);
  while (existsSync(journalPath) && !deadline.aborted) await delay(20);
  assert.deepEqual(readTree(checkout.root), original);
  assert.equal(await readState(checkout), undefined);
});

testCheckout("a merge that is killed at any rename leaves all files or none after recovery", async (checkout) => {
  const change = await prepareChange(checkout);
  const original = readTree(checkout.root);
  const killPoints = [
    ...[1, 2, 4, 5].map((killAtRename) => ({ killAtRename })),
    ...[2, 3].map((killAtRename) => ({ killAtRename, hasAtomicRename: false })),
  ];
  for (const killPoint of killPoints) {
    await runKilledApply(checkout, { ...killPoint, hasRecoveryProcess: false });
    assert.notDeepEqual(readTree(checkout.root), original);
    assert.equal(await readState(checkout), undefined);
    assert.deepEqual(readTree(checkout.root), original, JSON.stringify(killPoint));
  }
  await runKilledApply(checkout, { killAfterCommit: true, hasRecoveryProcess: false, hasAtomicRename: false });
  assert.equal(await readState(checkout), "applied");
  assert.equal(checkout.git("status", "--porcelain", "--ignored"), "M a\n M b\n D old/c\n?? z/");
  await checkout.assertApplies(change, { reverse: true });
  assert.equal(await readState(checkout), "reverted");
});

testCheckout("a rollback keeps what the user wrote after the kill", async (checkout) => {
  const { root } = checkout;
  await prepareChange(checkout);
  await runKilledApply(checkout, { killAtRename: 4, hasRecoveryProcess: false });
  writeFiles(root, { "a": formatLines(10, { 0: "agent", 5: "user" }), "b": "rewritten\n" });
  await using worktree = await checkout.open();
  assert.equal(readText(worktree.root, "a"), formatLines(10, { 5: "user" }));
  assert.equal(readText(root, "b"), "rewritten\n");
  assert.equal(
    readText(root, readdirSync(root).find((name) => name.startsWith("b.mcpmessage-backup"))),
    formatLines(10),
  );
});

testCheckout("a file that the user replaces at the moment of the merge keeps both edits", async (checkout) => {
  const { root } = checkout;
  const change = await prepareChange(checkout);
  await writeDuringRename(() => {
    writeFiles(root, { "a.tmp": formatLines(10, { 9: "user" }) });
    Deno.renameSync(join(root, "a.tmp"), join(root, "a"));
  }, () => checkout.assertApplies(change));
  assert.equal(readText(root, "a"), formatLines(10, { 0: "agent", 9: "user" }));
  assert.equal(checkout.git("status", "--porcelain", "--ignored"), "M a\n M b\n D old/c\n?? z/");
});

testCheckout("a write through a handle that was open before the merge is kept", async (checkout) => {
  const change = await prepareChange(checkout);
  using file = Deno.openSync(join(checkout.root, "a"), { append: true });
  await writeDuringRename(
    () => queueMicrotask(() => file.writeSync(new TextEncoder().encode("user\n"))),
    () => checkout.assertApplies(change),
  );
  assert.equal(readText(checkout.root, "a"), `${formatLines(10, { 0: "agent" })}user\n`);
});

testCheckout("a merge whose receipt cannot be written is rolled back", async (checkout) => {
  const change = await prepareChange(checkout);
  const original = readTree(checkout.root);
  Deno.mkdirSync(join(checkout.options.stateDirectory, "changes/1.receipt.tmp"));
  await assert.rejects(checkout.apply(change), { code: "write_failed", message: /^Nothing was changed/ });
  assert.deepEqual(readTree(checkout.root), original);
});

testCheckout("a file that the user creates at the moment of the merge is a conflict", async (checkout) => {
  const change = await prepareChange(checkout);
  await writeDuringRename(
    () => writeFiles(checkout.root, { "z/new": "user\n" }),
    async () => assert.deepEqual(await checkout.apply(change), ["z/new"]),
  );
  assert.equal(checkout.git("status", "--porcelain", "--ignored"), "?? z/");
  assert.equal(readText(checkout.root, "z/new"), "user\n");
});

testCheckout("a symbolic link or an ignored file in the way is a conflict", async (checkout) => {
  const { root, sandbox } = checkout;
  checkout.commitFiles({ ".gitignore": "*.log\n", "linked/a": "a\n", "b": "b\n", "directory/a": "a\n" });
  const change = await checkout.createChange({
    ...{ ".gitignore": "", "linked/a": "edited\n", "linked/new": "", "b": "edited\n", "x.log": "agent\n" },
    ...{ "directory": { link: "b" }, ".GIT/config": "" },
  });
  writeFiles(sandbox.home, { "outside/a": "a\n", "outside/b": "b\n" });
  writeFiles(root, {
    "linked": { link: "../outside" },
    "b": { link: "../outside/b" },
    "x.log": "",
    "directory/y.log": "",
  });
  const [tree, outside] = [readTree(root), readTree(join(sandbox.home, "outside"))];
  const conflicts = (await checkout.apply(change)).sort();
  assert.deepEqual(conflicts.filter((path) => path !== ".GIT/config"), [
    "b",
    "directory",
    "linked/a",
    "linked/new",
    "x.log",
  ]);
  assert.deepEqual(conflicts.includes(".GIT/config"), change.files.some(({ path }) => path === ".GIT/config"));
  assert.deepEqual([readTree(root), readTree(join(sandbox.home, "outside"))], [tree, outside]);
});

testCheckout("a merged file keeps its permissions and the user's mode change", async (checkout) => {
  const change = await prepareChange(checkout);
  const modes = { a: 0o600, b: 0o750 };
  for (const [name, mode] of Object.entries(modes)) Deno.chmodSync(join(checkout.root, name), mode);
  await checkout.assertApplies(change);
  for (const [name, mode] of Object.entries(modes)) {
    assert.equal(Deno.statSync(join(checkout.root, name)).mode & 0o777, mode);
  }
});

testCheckout("a change to a deleted checkout fails without recreating it", async (checkout) => {
  const change = await checkout.createChange({ "a": "a\n" });
  rmSync(checkout.root, { recursive: true });
  await assert.rejects(checkout.apply(change), /no longer a git checkout/);
  assert.ok(!existsSync(checkout.root));
});

testDirectory("the wait for the merge lock can be cancelled", async ({ options: { stateDirectory }, root }) => {
  await withMergeLock(stateDirectory, root, async () => {
    const second = withMergeLock(stateDirectory, root, assert.fail, AbortSignal.timeout(30));
    await assert.rejects(second, { code: "cancelled" });
  });
  assert.equal(await withMergeLock(stateDirectory, root, () => "acquired"), "acquired");
});

testCheckout("concurrent jobs and a user's edits lose no applied line and add no other (seeded)", async (checkout) => {
  const { root } = checkout;
  const random = createSeededRandom(Deno.env.get("TEST_SEED") ?? 25);
  const names = ["a", "b", "dir/c"];
  checkout.commitFiles(Object.fromEntries(names.map((name) => [name, formatLines(12)])));
  const expected = [];
  function insertLine(directory, name, line) {
    const lines = readText(directory, name).split("\n");
    writeFiles(directory, { [name]: lines.toSpliced(random.below(lines.length), 0, line).join("\n") });
    return `${name}: ${line}`;
  }
  async function runJob(id) {
    await using worktree = await checkout.open();
    const lines = [...new Set([random.pick(names), random.pick(names)])]
      .map((name) => insertLine(worktree.root, name, `job ${id}`));
    let change = await worktree.captureChange();
    if (id % 2) {
      const rebased = await worktree.rebase(change);
      if (rebased.conflicts.length > 0) return;
      change = rebased.change;
    }
    if ((await checkout.apply(change, { id: String(id) })).length > 0) return;
    if (id % 5 > 0 || (await checkout.apply(change, { id: String(id), reverse: true })).length > 0) {
      expected.push(...lines);
    }
  }
  const ids = Array(Number(Deno.env.get("TEST_JOBS") ?? 16)).keys();
  const finished = new AbortController();
  let lastStartedId = 0;
  const jobs = Promise.all(Array.from({ length: 4 }, async () => {
    for (const id of ids) {
      lastStartedId = id;
      await runJob(id);
    }
  })).finally(() => finished.abort());
  for (let index = 0; !finished.signal.aborted;) {
    // The edits are bounded by the jobs' progress: on a slow machine, they would otherwise conflict with every job.
    if (index < 2 * (lastStartedId + 1)) expected.push(insertLine(root, random.pick(names), `user ${index++}`));
    await delay(random.below(120), finished.signal);
  }
  await jobs;
  const actual = names.flatMap((name) =>
    (readText(root, name).match(/^(job|user) .*/gm) ?? []).map((line) => `${name}: ${line}`)
  );
  assert.deepEqual(actual.sort(), expected.sort());
  assert.ok(expected.filter((line) => line.includes("job")).length > 4);
  assert.deepEqual(readdirSync(root).sort(), [".git", "a", "b", "dir", "initial"]);
  assert.deepEqual(readdirSync(checkout.worktreesDirectory), []);
});

testCheckout("a merge whose rollback fails says that the checkout may hold part of it", async (checkout) => {
  const change = await prepareChange(checkout);
  const original = readTree(checkout.root);
  const { mkdirSync } = Deno;
  // Both the added file and the restoration of the deleted one need a directory.
  Deno.mkdirSync = (path, options) => {
    if (/[\\/](z|old)$/.test(path)) throw new Error("No space left on device");
    mkdirSync(path, options);
  };
  try {
    await assert.rejects(applyChange(change, { ...checkout.options, id: "1" }), RollbackError);
  } finally {
    Deno.mkdirSync = mkdirSync;
  }
  assert.notDeepEqual(readTree(checkout.root), original);
  const outcome = { id: crypto.randomUUID(), message: 1, change, state: "discarded", isRollbackPending: true };
  assert.match(buildChangeReport(outcome, { env: {} }, 10_000).text, /^Part of the change may be in the checkout/);
  assert.equal(await readState(checkout), undefined);
  assert.deepEqual(readTree(checkout.root), original);
});
