/** Merges a change into its checkout's working tree, or takes it out again. */
import { DENO_FLAGS, ENTRY_POINTS, getEntryPointUrl } from "../../program.ts";
import { AppError } from "../../util/app_error.ts";
import { type Change, reverseEdits } from "./change.ts";
import { type ApplyReceipt, loadReceipt } from "./change_store.ts";
import { type CheckoutOptions, createTransactionContext, getCheckoutStatePath, lockCheckout } from "./checkout_lock.ts";
import { acquireLock } from "./file_lock.ts";
import { findLinkInfo, readVersionUnder } from "./file_system.ts";
import { mergeEdits } from "./merge.ts";
import { runTransaction } from "./transaction.ts";

/** A file that another program changes during each of this many attempts is reported as a conflict. */
const MAX_ATTEMPTS = 8;

export interface ApplyOptions extends Omit<CheckoutOptions, "checkoutRoot"> {
  /** The key under which `getApplyState` finds the outcome. */
  readonly id: string;
  readonly reverse?: boolean;
}

/** Runs `action` while no other process does so for `checkoutRoot`. Not reentrant. */
export async function withMergeLock<Result>(
  stateDirectory: string,
  checkoutRoot: string,
  action: () => Result | Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  using _lock = await acquireLock(
    getCheckoutStatePath(stateDirectory, checkoutRoot, "merge-lock"),
    "exclusive",
    signal,
  );
  return await action();
}

/** Writes all files and returns no conflict, or writes none. `signal` cancels only the wait for the lock. */
export async function applyChange(change: Change, options: ApplyOptions): Promise<{ conflicts: string[] }> {
  const { checkoutRoot } = change;
  if (!findLinkInfo(`${checkoutRoot}/.git`)) {
    throw new AppError("git_failed", `Nothing was changed: ${checkoutRoot} is no longer a git checkout.`);
  }
  const checkout = { ...options, checkoutRoot };
  const incoming = options.reverse ? reverseEdits(change.files) : change.files;
  const state = options.reverse ? "reverted" : "applied";
  using _lock = await lockCheckout(checkout, "exclusive");
  for (let attempt = 1;; attempt++) {
    const readCurrent = (path: string) => readVersionUnder(checkoutRoot, path);
    const { edits, conflicts } = await mergeEdits(incoming, checkoutRoot, readCurrent, options.env);
    if (conflicts.length > 0) return { conflicts: conflicts.map(({ path }) => path) };
    await using _recoveryProcess = spawnRecoveryProcess(checkout);
    const stalePath = await runTransaction(createTransactionContext(checkout), options.id, state, edits);
    if (stalePath === undefined) return { conflicts: [] };
    if (attempt === MAX_ATTEMPTS) return { conflicts: [stalePath] };
  }
}

/** Returns the outcome of the last completed `applyChange` with `id`, once no transaction is in progress. */
export async function getApplyState(
  options: CheckoutOptions & { readonly id: string },
): Promise<ApplyReceipt["state"] | undefined> {
  using _lock = await lockCheckout(options, "shared");
  return loadReceipt(options.stateDirectory, options.id)?.state;
}

/** Disposal kills the process, usually before it has loaded. */
function spawnRecoveryProcess({ stateDirectory, checkoutRoot, env }: CheckoutOptions): AsyncDisposable {
  const entryPoint = getEntryPointUrl(ENTRY_POINTS.mergeRecovery);
  const flags = new Set([...DENO_FLAGS, "--no-config", "--no-npm"]);
  const child = new Deno.Command(Deno.execPath(), {
    args: ["run", "--quiet", "--allow-all", ...flags, entryPoint, stateDirectory, checkoutRoot],
    cwd: stateDirectory,
    clearEnv: true,
    env: Object.fromEntries(Object.entries(env).flatMap(([name, value]) => value === undefined ? [] : [[name, value]])),
    detached: true,
    stdin: "piped",
    stdout: "null",
    stderr: "null",
  }).spawn();
  return {
    async [Symbol.asyncDispose](): Promise<void> {
      try {
        child.kill("SIGKILL");
      } catch { /* The process has already exited. */ }
      await child.status;
      await child.stdin.close().catch(() => {});
    },
  };
}
