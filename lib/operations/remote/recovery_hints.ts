import type { OperationDescriptor } from "../operation.ts";

/** Whether the operation can mark mail read, which must be rolled back if its response is lost. */
export function marksMailRead({ idempotency }: OperationDescriptor): boolean {
  return idempotency === "replayed" || idempotency === "keyed";
}

/** Returns the recovery hint for a remote call with an unknown outcome, or `undefined` if a retry is safe. */
export function getRecoveryHint(
  { idempotency, recoveryHint }: OperationDescriptor,
  key: string | undefined,
): string | undefined {
  if (idempotency === "keyed") {
    return `The message may have been stored: repeat the send with key ${JSON.stringify(key)}, which is safe.`;
  }
  return idempotency === "replayed" ? 'If mail was marked read, the inbox view "all" still shows it.' : recoveryHint;
}
