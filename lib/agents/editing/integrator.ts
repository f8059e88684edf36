/** Takes an author's change through the merge, the check and the review, and applies it if all of them allow that. */
import type { MergeConditions } from "../../mail/commands/changes/check_merge.ts";
import { logInternalError, toAppError } from "../../util/app_error.ts";
import { quoteString } from "../../util/format.ts";
import type { RunActivity } from "../activity/run_activity.ts";
import type { AgentDefinition } from "../definitions.ts";
import type { CheckResult } from "../sandbox/run_check.ts";
import { applyChange, withMergeLock } from "../worktree/apply.ts";
import { type Change, listUnresolvedConflicts } from "../worktree/change.ts";
import { saveChange } from "../worktree/change_store.ts";
import { findGuardedPaths } from "../worktree/guarded_paths.ts";
import type { Worktree } from "../worktree/worktree.ts";
import { formatPaths, type Review } from "./change_report.ts";

/** How often a merge is repeated when the checkout changes between its snapshot and the write. */
const MAX_APPLY_ATTEMPTS = 3;

/** `reason` completes "Not applied, because …". */
export type IntegrationResult =
  | { readonly kind: "applied" | "empty" | "asking" | "interrupted" | "check_failed" | "rejected" }
  | { readonly kind: "pending"; readonly reason: string }
  | { readonly kind: "conflict"; readonly paths: readonly string[] };

export interface IntegratorOptions {
  /** The id of the run. */
  readonly id: string;
  readonly definition: AgentDefinition;
  readonly worktree: Worktree;
  readonly stateDirectory: string;
  readonly activity: RunActivity;
  readonly signal: AbortSignal;
  /** Runs the definition's check on the worktree's current content. */
  runCheck(): Promise<CheckResult>;
  review(change: Change): Promise<Review>;
  readMergeConditions(change: Change): Promise<MergeConditions>;
  /** Called before each write to the checkout. */
  beforeApply(): void;
}

export class Integrator {
  readonly #options: IntegratorOptions;
  change: Change;
  /** The outcomes for the current `change`. */
  check: CheckResult | undefined;
  review: Review | undefined;

  /** `change` is what the author has left in the worktree. */
  constructor(options: IntegratorOptions, change: Change) {
    this.#options = options;
    this.change = change;
  }

  /** With `holdReason`, the change is checked and reviewed, and then stays pending. */
  async integrate(holdReason?: string): Promise<IntegrationResult> {
    const { definition, stateDirectory, worktree, activity, signal } = this.#options;
    const { interruption } = await this.#options.readMergeConditions({ ...this.change, files: [] });
    if (interruption) return { kind: interruption === "asking" ? "asking" : "interrupted" };
    if (this.change.files.length === 0) return { kind: "empty" };
    const unresolvedPaths = listUnresolvedConflicts(this.change);
    if (unresolvedPaths.length > 0) return { kind: "conflict", paths: unresolvedPaths };

    // A review takes minutes, so it holds no lock. The check is repeated under the lock if the checkout has changed.
    const earlyResult = definition.reviewer === undefined ? undefined : await this.#verify() ?? await this.#runReview();
    if (earlyResult) return earlyResult;
    // `applyChange` merges too, so a change that nobody inspects needs a new snapshot only after a conflict.
    const isInspected = (definition.check ?? definition.reviewer) !== undefined || !definition.applies;
    activity.setPhase("waiting to merge");
    return await withMergeLock(
      stateDirectory,
      worktree.checkoutRoot,
      async () => (isInspected ? await this.#verify() : undefined) ?? await this.#merge(holdReason),
      signal,
    );
  }

  /** Moves the change onto the checkout's current state, and checks the result. Returns undefined if it may go on. */
  async #verify(): Promise<IntegrationResult | undefined> {
    const { definition, worktree, activity } = this.#options;
    activity.setPhase("merging");
    const { conflicts, isBaseChanged } = await this.#rebase();
    if (conflicts.length > 0) return { kind: "conflict", paths: conflicts };
    if (this.change.files.length === 0) return { kind: "empty" };
    if (definition.check === undefined || (this.check && !isBaseChanged)) return undefined;
    activity.setPhase(`checking: ${definition.check}`);
    this.check = undefined;
    try {
      this.check = await this.#options.runCheck();
    } catch (error) {
      this.#options.signal.throwIfAborted();
      return { kind: "pending", reason: `its check could not run (${toAppError(error).message.replace(/\.$/, "")})` };
    }
    // Neither the reviewer nor the author's next round may see what the check has written.
    const isLastStep = this.check.outcome === "passed" && (definition.reviewer === undefined || this.review);
    if (!isLastStep) await worktree.restore(this.change);
    return this.check.outcome === "passed" ? undefined : { kind: "check_failed" };
  }

  async #rebase(): ReturnType<Worktree["rebase"]> {
    const { worktree, stateDirectory, id } = this.#options;
    const rebased = await worktree.rebase(this.change);
    this.change = rebased.change;
    if (rebased.isBaseChanged && rebased.conflicts.length === 0) saveChange(stateDirectory, id, this.change);
    return rebased;
  }

  async #runReview(): Promise<IntegrationResult | undefined> {
    const { activity, definition, signal } = this.#options;
    activity.setPhase(`${definition.reviewer} reviews`);
    this.review = await this.#options.review(this.change)
      .catch((error): Review => ({
        reviewer: definition.reviewer!,
        outcome: "unavailable",
        text: toAppError(error).message,
      }));
    signal.throwIfAborted();
    if (this.review.outcome === "approved") return undefined;
    if (this.review.outcome === "rejected") return { kind: "rejected" };
    return { kind: "pending", reason: `its reviewer ${this.review.reviewer} could not run` };
  }

  /** The only place that writes a run's change to the checkout, and that decides whether it must wait for the user. */
  async #merge(holdReason: string | undefined): Promise<IntegrationResult> {
    const { id, definition, stateDirectory, signal } = this.#options;
    for (let attempt = 1;; attempt++) {
      const { interruption, declared } = await this.#options.readMergeConditions(this.change);
      if (interruption || signal.aborted) return { kind: "interrupted" };
      const reason = findPendingReason(definition, this.change, declared) ?? holdReason;
      if (reason) return { kind: "pending", reason };
      this.#options.beforeApply();
      const { conflicts } = await applyChange(this.change, { stateDirectory, id, env: definition.env });
      if (conflicts.length === 0) return { kind: await this.#revertIfWithdrawn() ? "interrupted" : "applied" };
      if (attempt === MAX_APPLY_ATTEMPTS) {
        return { kind: "pending", reason: `${formatPaths(conflicts)} could not be merged in the checkout` };
      }
      const earlyResult = await this.#verify();
      if (earlyResult) return earlyResult;
    }
  }

  /** Reverts the applied change if its request was withdrawn during the write. After any failure it stays applied. */
  async #revertIfWithdrawn(): Promise<boolean> {
    const { id, definition: { env }, stateDirectory } = this.#options;
    try {
      const { interruption } = await this.#options.readMergeConditions({ ...this.change, files: [] });
      if (!interruption) return false;
      return (await applyChange(this.change, { stateDirectory, id, env, reverse: true })).conflicts.length === 0;
    } catch (error) {
      logInternalError(error);
      return false;
    }
  }
}

function findPendingReason(
  { applies }: AgentDefinition,
  change: Change,
  declared: MergeConditions["declared"],
): string | undefined {
  const [guarded] = findGuardedPaths(change);
  if (guarded) return `${quoteString(guarded.path)} can run outside a sandbox (${guarded.reason})`;
  if (declared) return `${declared.chat} is editing ${quoteString(declared.path)}`;
  return applies ? undefined : "this agent was added with --no-apply";
}
