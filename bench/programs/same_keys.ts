// With --same-keys, a baseline writes the same keys as the product, under a lock and with no rules, reads or checks.
// That shows what the writes alone cost.
export const USES_PRODUCT_KEYS = Deno.args.includes("--same-keys");

const HOME = Deno.env.get("HOME");
const lock = USES_PRODUCT_KEYS && Deno.openSync(`${HOME}/floor.lock`, { write: true, create: true });
const createBytes = (length) => new Uint8Array(length);

export function addSendMutations(operation, id, message) {
  return operation.set(["m", id], new TextEncoder().encode(JSON.stringify(message))).set(
    ["u", "reader", id],
    createBytes(2),
  );
}

export function addReadMutations(operation, id) {
  return operation.delete(["u", "reader", id]).set(["r", "reader", id], createBytes(2)).set(
    ["receipts"],
    createBytes(40),
  );
}

/** Commits with the two keys that all of a batch's messages share. */
export async function commitWithLock(operation) {
  if (!lock.tryLockSync(true)) await lock.lock(true);
  await operation.set(["head"], createBytes(100)).set(["box", "reader"], createBytes(130)).commit();
  lock.unlockSync();
}
