/** Decides whether a run may have a shell in its client's own sandbox. */
import type { RunOptions } from "../../clients/run_adapter.ts";
import type { SandboxPolicy } from "../../clients/sandbox_policy.ts";
import { prepareSandboxPolicy } from "./policy.ts";
import { findSandboxProblem } from "./run_check.ts";

/** Implements `RunOptions.prepareShellPolicy`. */
export async function prepareShellPolicy(run: RunOptions, signal: AbortSignal): Promise<SandboxPolicy | undefined> {
  const { edits, isOwnerRun, checkoutRoot, workspace: { repositoryRoot }, home, hiddenPaths, env } = run;
  if (!edits || !isOwnerRun || !checkoutRoot || !repositoryRoot || await findSandboxProblem(env)) return undefined;
  return await prepareSandboxPolicy({
    worktreeRoot: repositoryRoot,
    writableDirectory: run.workingDirectory,
    checkoutRoot,
    // Each launch gets a new directory, because commands of an earlier launch could write to the previous one.
    privateDirectory: await Deno.makeTempDir({ dir: run.temporaryDirectory }),
    home,
    hiddenPaths,
    env,
    signal,
  });
}
