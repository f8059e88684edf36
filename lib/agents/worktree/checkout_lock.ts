/** The lock that keeps a snapshot from reading a checkout while a transaction writes to it. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../util/environment.ts";
import { hashSha256 } from "../../util/hash.ts";
import { acquireLock, type LockKind } from "./file_lock.ts";
import { recoverTransaction, type TransactionContext } from "./transaction.ts";

export interface CheckoutOptions {
  readonly stateDirectory: string;
  /** A real path. */
  readonly checkoutRoot: string;
  readonly env: Environment;
  readonly signal?: AbortSignal;
}

export function getCheckoutStatePath(stateDirectory: string, checkoutRoot: string, extension: string): string {
  return join(stateDirectory, "merges", `${hashSha256(checkoutRoot)}.${extension}`);
}

export function createTransactionContext({ stateDirectory, checkoutRoot, env }: CheckoutOptions): TransactionContext {
  return {
    stateDirectory,
    checkoutRoot,
    env,
    journalPath: getCheckoutStatePath(stateDirectory, checkoutRoot, "journal"),
  };
}

/** Acquires the lock, after recovering a transaction that was interrupted. */
export async function lockCheckout(options: CheckoutOptions, kind: LockKind): Promise<Disposable> {
  const context = createTransactionContext(options);
  const lockPath = getCheckoutStatePath(options.stateDirectory, options.checkoutRoot, "lock");
  while (true) {
    const lock = await acquireLock(lockPath, kind, options.signal);
    if (!existsSync(context.journalPath)) return lock;
    lock[Symbol.dispose]();
    using _recoveryLock = await acquireLock(lockPath, "exclusive", options.signal);
    await recoverTransaction(context);
  }
}
