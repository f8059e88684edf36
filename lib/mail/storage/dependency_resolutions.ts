/** The queue of closed requests whose dependents have not all been updated. The update can span several commits. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import { keys } from "./keys.ts";
import { createRecordCodec } from "./record_codec.ts";

export interface DependencyResolution {
  readonly dependencyId: number;
  /** The last message id when the dependency closed, which distinguishes successive completions of that dependency. */
  readonly closedAtId: number;
  /** The last dependent that has been updated. */
  readonly after: number;
}

const resolutionCodec = createRecordCodec<DependencyResolution>({ dependencyId: "need", closedAtId: "notedAt" });

export async function listDependencyResolutions(reader: StoreReader): Promise<DependencyResolution[]> {
  return (await reader.get<object[]>(keys.dependencyResolutions))?.map(resolutionCodec.decode) ?? [];
}

export function saveDependencyResolutions(tx: Transaction, resolutions: readonly DependencyResolution[]): void {
  if (resolutions.length > 0) tx.set(keys.dependencyResolutions, resolutions.map(resolutionCodec.encode));
  else tx.delete(keys.dependencyResolutions);
}

/** Does nothing if `dependencyId` has no open dependent. */
export async function enqueueDependencyResolution(tx: Transaction, dependencyId: number): Promise<void> {
  if ((await tx.list(keys.dependents(dependencyId), { limit: 1 })).length === 0) return;
  const others = (await listDependencyResolutions(tx)).filter((other) => other.dependencyId !== dependencyId);
  saveDependencyResolutions(tx, [...others, { dependencyId, closedAtId: tx.lastId, after: 0 }]);
}
