// What isolating an editing run and merging its change cost, compared with a bare `git worktree add`.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { applyChange } from "../../lib/agents/worktree/apply.ts";
import { createWorktree } from "../../lib/agents/worktree/worktree.ts";
import { createRepositoryFactory } from "../../tests/support/repositories.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { computeMedian, measureDuration, repeatAction } from "../measure.ts";
import { checkAtMost } from "../metrics.ts";

const FILE_BYTES = 4096;
const [EDITED_FILES, NEW_FILES] = [50, 10];

const getFilePath = (index) => `src/module${index % 400}/file${index}.txt`;

function writeFile(root, index) {
  const path = join(root, getFilePath(index));
  Deno.mkdirSync(dirname(path), { recursive: true });
  const text = crypto.getRandomValues(new Uint8Array(FILE_BYTES / 8)).toHex().replace(/.{16}/g, "$&\n");
  Deno.writeTextFileSync(path, text.replace(/^(?=.)/gm, "export const value = getValue(options, index) + "));
}

export async function run(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  const fileCount = bench.quick ? 1_000 : 20_000;
  const { init, git, worktree: addGitWorktree } = createRepositoryFactory(sandbox);
  const senderDirectory = init("project");
  for (let index = 0; index < fileCount; index++) writeFile(senderDirectory, index);
  git(senderDirectory, "-c", "core.bigFileThreshold=1", "add", "--all");
  git(senderDirectory, "commit", "--quiet", "-m", "Add files");
  const options = { env: sandbox.env, stateDirectory: join(sandbox.home, "state") };

  // Worktrees stay until the end, because ext4 creates files slowly after a mass deletion.
  await using worktrees = new AsyncDisposableStack();
  const rounds = await repeatAction(bench.quick ? 1 : 3, async (round) => {
    const bare = await measureDuration(() => addGitWorktree(senderDirectory, `bare${round}`));
    const path = join(sandbox.home, `isolated${round}`);
    let worktree, change;
    const create = await measureDuration(async () => {
      worktree = worktrees.use(await createWorktree({ ...options, senderDirectory, path }));
    });
    for (let index = 0; index < EDITED_FILES; index++) writeFile(worktree.root, index);
    for (let index = 0; index < NEW_FILES; index++) writeFile(worktree.root, fileCount + round * NEW_FILES + index);
    const capture = await measureDuration(async () => change = await worktree.captureChange());
    assert.equal(change.files.length, EDITED_FILES + NEW_FILES);
    const merge = await measureDuration(async () =>
      assert.deepEqual(await applyChange(change, { ...options, id: String(round) }), { conflicts: [] })
    );
    const rebase = await measureDuration(() => worktree.rebase(change));
    return {
      bare,
      create,
      capture,
      merge,
      rebase,
      ratio: (create + capture + merge) / bare,
      checkedRatio: (create + capture + rebase + merge) / bare,
    };
  });

  const getMedian = (field) => computeMedian(rounds.map((round) => round[field]));
  const steps = {
    bare: "git worktree add",
    create: "Creating a worktree",
    capture: "Capturing its change",
    merge: "Merging the change",
    rebase: "A rebase before a check",
  };
  for (const [field, name] of Object.entries(steps)) {
    report({ name: `${name}, ${fileCount.toLocaleString("en-US")} files`, unit: "ms", value: getMedian(field) });
  }
  // Fixed costs dominate on the quick run's small repository.
  const ratio = bench.quick ? { value: getMedian("ratio") } : checkAtMost(1.5, getMedian("ratio"));
  report({ name: "Isolation and merge, relative to git worktree add", unit: "x", ...ratio });
  report({ name: "The same with the rebase before a check", unit: "x", value: getMedian("checkedRatio") });
}
