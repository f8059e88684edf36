// Released versions, taken from the git history, for tests of upgrades. The default is 0.1.0.
import { join } from "node:path";
import { PROJECT_ROOT } from "./sandbox.ts";

export const FORMAT_1_COMMIT = "f743837";
export const FORMAT_2_COMMIT = "d6bdd82";

function runGit(args, env = {}) {
  return new Deno.Command("git", { args, env, cwd: PROJECT_ROOT }).outputSync();
}

export function hasCommit(commit) {
  try {
    return runGit(["cat-file", "-e", `${commit}^{commit}`]).success;
  } catch {
    return false;
  }
}

/** Declares a test that needs the version at `commit`. Without the git history it is skipped, with the reason in its name. */
export function testWithReleasedVersion(testName, test, commit = FORMAT_1_COMMIT) {
  if (hasCommit(commit)) Deno.test(testName, test);
  else Deno.test.ignore(`${testName} (needs git and the commit ${commit})`, test);
}

/** Extracts the source of that version into the sandbox, and returns the path of its main.ts. */
export function checkOutReleasedVersion(sandbox, commit = FORMAT_1_COMMIT) {
  const directory = join(sandbox.root, "released");
  const env = { GIT_INDEX_FILE: join(sandbox.root, "released.index") };
  for (const args of [["read-tree", commit], ["checkout-index", "--all", `--prefix=${directory}/`]]) {
    const { success, stderr } = runGit(args, env);
    if (!success) throw new Error(new TextDecoder().decode(stderr));
  }
  return join(directory, "main.ts");
}
