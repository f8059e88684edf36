/** Executes an editing run in a worktree: rounds of the author's work, until its change is integrated or given up. */
import { MAX_DATA_BYTES } from "../../limits.ts";
import type { RunUsage } from "../../mail/model/agent.ts";
import { sumRunUsage } from "../../mail/model/run_record.ts";
import { operations } from "../../operations/operations.ts";
import { wrapInCodeFence } from "../../tools/text/common.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { formatCount } from "../../util/format.ts";
import { findRepository } from "../../util/git_repository.ts";
import type { ExecutionResult } from "../execution_result.ts";
import { retryTransient } from "../mailbox_retry.ts";
import { buildRunPrompt } from "../run_prompt.ts";
import { removeSandboxPlaceholders } from "../sandbox/placeholders.ts";
import { type CheckResult, runCheck } from "../sandbox/run_check.ts";
import { redactSecrets } from "../secrets.ts";
import { executeTurn, STOP_REASON_MESSAGES, type StopReason, type TurnAssignment, type TurnResult } from "../turn.ts";
import { type Change, formatChangeDiff, isSameVersion } from "../worktree/change.ts";
import { deleteChange, loadChange, saveChange } from "../worktree/change_store.ts";
import { RollbackError } from "../worktree/transaction.ts";
import { createWorktree, type Worktree } from "../worktree/worktree.ts";
import { buildChangeReport, type ChangeOutcome, formatPaths } from "./change_report.ts";
import type { EditingConfig } from "./editing_config.ts";
import { type IntegrationResult, Integrator } from "./integrator.ts";
import { EARLIER_EDITS_NOTE, formatCheckFeedback, formatConflictFeedback, formatReviewFeedback } from "./prompts.ts";
import { deleteRecoveryRecord, type RecoveryRecord, saveRecoveryRecord } from "./recovery.ts";
import { ReviewSession } from "./review.ts";
import { getWorktreePath } from "./worktree_paths.ts";

/** A conflict is not the author's fault, and means that another change has landed, so it uses up no round. */
const MAX_CONFLICT_COUNT = 10;
const MAX_REPLY_LOG_CHARS = 1_000;
/** Reserved for the failure text beside the answer. */
const REPLY_MARGIN_BYTES = 8_192;
const HELD_REASON = "it already waits for the user";

type Conclusion = Pick<ChangeOutcome, "state" | "pendingReason" | "isDraft" | "isRollbackPending"> & {
  readonly failure?: string;
};

export class EditingRun {
  readonly #assignment: TurnAssignment;
  readonly #config: EditingConfig;
  readonly #signal: AbortSignal;
  readonly #startedAt = performance.now();
  readonly #turns: TurnResult[] = [];
  #worktree!: Worktree;
  #reviews: ReviewSession | undefined;
  /** Holds the latest change. */
  #integrator: Integrator | undefined;
  /** The pending change that this run has taken over, on the current base. */
  #inheritedChange: Change | undefined;

  /** `stopSignal` aborts with a `StopReason`. */
  constructor(assignment: TurnAssignment, config: EditingConfig, stopSignal: AbortSignal) {
    this.#assignment = assignment;
    this.#config = config;
    this.#signal = stopSignal;
  }

  /** Never throws. Disposing `cleanup`, after the reply, removes the worktree. */
  async execute(cleanup: AsyncDisposableStack): Promise<ExecutionResult> {
    try {
      await this.#openWorktree(cleanup);
      return this.#buildResult(await this.#runRounds());
    } catch (error) {
      const failure = `This agent's changes could not be merged. ${toAppError(error).message}`;
      if (error instanceof RollbackError) {
        return this.#buildResult({ state: "discarded", failure, isRollbackPending: true });
      }
      return this.#buildResult({ state: "discarded", failure: this.#findStopMessage() ?? failure });
    }
  }

  async #openWorktree(cleanup: AsyncDisposableStack): Promise<void> {
    const { run, definition: { env }, activity } = this.#assignment;
    const { stateDirectory, home } = this.#config;
    activity.setPhase("preparing a worktree");
    this.#saveRecoveryRecord();
    cleanup.defer(() => deleteRecoveryRecord(stateDirectory, run.id));
    const path = getWorktreePath(home, run.key);
    const options = { senderDirectory: run.directory, path, env, stateDirectory, label: run.id, signal: this.#signal };
    const worktree = await createWorktree(options);
    if (!worktree) {
      throw new AppError("git_failed", "git ignores the directory that it was asked from. Ask from another one.");
    }
    this.#worktree = cleanup.use(worktree);
    this.#reviews = new ReviewSession({ ...this.#assignment, worktree }, this.#config);
  }

  async #runRounds(): Promise<Conclusion> {
    const { maxRounds, check: command } = this.#assignment.definition;
    let feedback = await this.#inheritPendingChange();
    for (let [round, conflictCount] = [1, 0];;) {
      const { turn, integrator } = await this.#runAuthor(feedback);
      if (turn.failure) return { state: "discarded" };
      // Mail must not be able to apply a change that waits for the user, by having it evaluated again.
      const result = await integrator.integrate(this.#isHeld(integrator.change) ? HELD_REASON : undefined);
      if (result.kind === "conflict" && ++conflictCount <= MAX_CONFLICT_COUNT) {
        feedback = formatConflictFeedback(result.paths);
      } else if ((result.kind === "check_failed" || result.kind === "rejected") && round++ < maxRounds) {
        const { check, review } = integrator;
        feedback = result.kind === "rejected"
          ? formatReviewFeedback(review!.reviewer, review!.text)
          : formatCheckFeedback(command!, check!);
      } else return await this.#conclude(result, integrator, round > 1);
    }
  }

  /** Whether `change` is the inherited one, unmodified, and waits for the user instead of for an answer. */
  #isHeld({ files }: Change): boolean {
    const inherited = this.#assignment.runInput.pendingChanges?.draft ? undefined : this.#inheritedChange?.files;
    return inherited?.length === files.length && files.length > 0 &&
      files.every(({ path, after }, i) => path === inherited[i].path && isSameVersion(after, inherited[i].after));
  }

  /** Puts the conversation's pending change into the worktree. Returns feedback if it conflicts with the checkout. */
  async #inheritPendingChange(): Promise<string | undefined> {
    const id = this.#assignment.runInput.pendingChanges?.id;
    const change = id === undefined ? undefined : loadChange(this.#config.stateDirectory, id);
    if (change?.checkoutRoot !== this.#worktree.checkoutRoot) return undefined;
    const rebased = await this.#worktree.rebase(change);
    this.#inheritedChange = rebased.change;
    return rebased.conflicts.length > 0 ? formatConflictFeedback(rebased.conflicts) : undefined;
  }

  /** Runs one turn of the author until its client has exited, and stores the change that it has left. */
  async #runAuthor(feedback: string | undefined): Promise<{ turn: TurnResult; integrator: Integrator }> {
    const { definition, runInput, run, previousRun, activity } = this.#assignment;
    const { stateDirectory } = this.#config;
    const worktree = this.#worktree;
    const isFirstTurn = this.#turns.length === 0;
    const mayLackEdits = isFirstTurn && !this.#inheritedChange;
    activity.setPhase(undefined);
    // From here on the worktree is newer than the stored change, so recovery must read it.
    const earlierChange = loadChange(stateDirectory, run.id);
    deleteChange(stateDirectory, run.id);
    {
      await using clientCleanup = new AsyncDisposableStack();
      const assignment: TurnAssignment = {
        ...this.#assignment,
        worktree,
        previousRun: this.#turns.findLast(({ conversation }) => conversation) ?? previousRun,
        async buildPrompt(isResumed): Promise<string> {
          if (isResumed && !isFirstTurn) return feedback!;
          const prompt = await buildRunPrompt(definition, runInput, worktree.directory, isResumed, run.directory);
          return [prompt, isResumed && mayLackEdits && EARLIER_EDITS_NOTE, feedback].filter(Boolean).join("\n\n");
        },
      };
      this.#turns.push(await executeTurn(assignment, this.#config, this.#signal, clientCleanup));
    }
    activity.setUsage(this.#getUsage());

    await removeSandboxPlaceholders(worktree.root, definition.env);
    const captured = await worktree.captureChange().catch((error) => {
      // The reply then reports the previous round's change, which `apply` has to find.
      if (earlierChange) saveChange(stateDirectory, run.id, earlierChange);
      throw error;
    });
    // A merge deletes the omitted files from the worktree, so only the round that wrote them can name them.
    const earlierOmissions = (this.#integrator?.change ?? this.#inheritedChange)?.omittedPaths ?? [];
    const change = { ...captured, omittedPaths: [...new Set([...earlierOmissions, ...captured.omittedPaths])] };
    if (change.files.length > 0) saveChange(stateDirectory, run.id, change);
    return { turn: this.#turns.at(-1)!, integrator: this.#integrator = this.#createIntegrator(change) };
  }

  #createIntegrator(change: Change): Integrator {
    const { run: { id }, readyRun: { thread }, definition, runInput, activity, secrets } = this.#assignment;
    const { stateDirectory, mailboxClient, home } = this.#config;
    const [worktree, signal] = [this.#worktree, this.#signal];
    const listPaths = ({ files }: Change): string[] => files.map(({ path }) => path);
    const checkout = findRepository(worktree.checkoutRoot, home)!;
    return new Integrator({
      id,
      definition,
      worktree,
      stateDirectory,
      activity,
      signal,
      runCheck: () => this.#runCheck(),
      review: (change) =>
        this.#reviews!.review({
          runInput,
          directory: worktree.directory,
          authorAnswer: this.#turns.at(-1)!.text,
          paths: listPaths(change),
          diff: redactSecrets(new TextDecoder().decode(formatChangeDiff(change)), secrets),
        }, signal),
      readMergeConditions: (change) =>
        retryTransient(() =>
          mailboxClient.call(operations.checkMerge, { id, thread, checkout, paths: listPaths(change) })
        ),
      beforeApply: () => this.#saveRecoveryRecord(this.#buildResult({ state: "applied" })),
    }, change);
  }

  #runCheck(): Promise<CheckResult> {
    const { check, env, timeoutSeconds } = this.#assignment.definition;
    const { directory, root, checkoutRoot } = this.#worktree;
    const { home, hiddenPaths } = this.#config;
    const limits = { timeoutMs: timeoutSeconds * 1000, signal: this.#signal };
    return runCheck({
      command: check!,
      directory,
      writableRoot: root,
      checkoutRoot,
      home,
      hiddenPaths,
      env,
      ...limits,
    });
  }

  async #conclude(result: IntegrationResult, integrator: Integrator, wasRefused: boolean): Promise<Conclusion> {
    const { change, check, review } = integrator;
    const rounds = formatCount(this.#assignment.definition.maxRounds, "round");
    const createFailure = (failure: string | undefined): Conclusion => ({ state: "discarded", failure });
    switch (result.kind) {
      case "applied":
        return { state: "applied" };
      case "pending":
        return { state: "pending", pendingReason: result.reason };
      case "asking":
        if (this.#isHeld(change)) return { state: "pending", pendingReason: HELD_REASON };
        return { state: "pending", pendingReason: "the agent waits for an answer", isDraft: true };
      case "empty":
        return createFailure(wasRefused ? "This agent withdrew its change after the check or the review." : undefined);
      case "interrupted":
        return createFailure(this.#findStopMessage() ?? "The request was closed before the changes were merged.");
      case "conflict":
        return createFailure(`The change still conflicts with the checkout in ${formatPaths(result.paths)}.`);
      case "rejected":
        return createFailure(`${review!.reviewer} has not approved the change after ${rounds}.`);
      case "check_failed":
        return createFailure(
          `The check still ${check!.outcome === "failed" ? "fails" : "times out"} after ${rounds}.` +
            `${await this.#doesBaseFail() ? " It fails without the change too." : ""} The end of its output:\n` +
            wrapInCodeFence(this.#rewritePaths(check!.output).trimEnd().slice(-MAX_REPLY_LOG_CHARS).toWellFormed()),
        );
    }
  }

  async #doesBaseFail(): Promise<boolean> {
    this.#assignment.activity.setPhase("checking without the change");
    await this.#worktree.restore();
    return (await this.#runCheck()).outcome !== "passed";
  }

  #buildResult({ failure, ...conclusion }: Conclusion): ExecutionResult {
    const { run: { id, message }, runInput, secrets } = this.#assignment;
    const [turn, integrator] = [this.#turns.at(-1), this.#integrator];
    const { check, review } = integrator ?? {};
    failure &&= redactSecrets(this.#rewritePaths(failure), secrets);
    const answer = turn && this.#rewritePaths(turn.text);
    const text = [failure, answer && (failure ? `Its last answer:\n\n${answer}` : answer)].filter(Boolean).join("\n\n");
    const outcome: ChangeOutcome | undefined = integrator && {
      ...conclusion,
      id,
      message,
      pendingReason: conclusion.pendingReason && this.#rewritePaths(conclusion.pendingReason),
      // After a conflict the worktree has conflict markers, and the stored change is the author's own.
      change: conclusion.state === "discarded" && loadChange(this.#config.stateDirectory, id) || integrator.change,
      check: check && { ...check, output: this.#rewritePaths(check.output) },
      review: review && { ...review, text: this.#rewritePaths(review.text) },
      takesOver: this.#inheritedChange && runInput.pendingChanges?.id,
    };
    const maxBytes = MAX_DATA_BYTES - REPLY_MARGIN_BYTES - new TextEncoder().encode(text).length;
    return {
      outcome: "failed",
      ...turn,
      ...failure && { failure, outcome: this.#signal.reason === "cancelled" ? "cancelled" : "failed" },
      // An earlier round has reached the model, even if the last one has not.
      fault: turn?.fault && { ...turn.fault, hasProgress: turn.fault.hasProgress || this.#turns.length > 1 },
      text,
      conversation: this.#turns.findLast(({ conversation }) => conversation)?.conversation,
      usage: this.#getUsage(),
      reviewRuns: this.#reviews?.runs,
      changes: outcome && buildChangeReport(outcome, secrets, maxBytes),
    };
  }

  /** Replaces the worktree's path, which is about to be removed. A chat token gets no path of the owner's directories. */
  #rewritePaths(text: string): string {
    const { run, readyRun: { origin } } = this.#assignment;
    const { home } = this.#config;
    // The worktree is undefined if its creation has failed.
    const { root = getWorktreePath(home, run.key), checkoutRoot = run.directory } = { ...this.#worktree };
    const rewritten = text.replaceAll(root, () => checkoutRoot);
    return origin.token === undefined ? rewritten : rewritten.replaceAll(checkoutRoot, ".").replaceAll(home, "~");
  }

  /** Excludes the reviews, which count for the reviewer. */
  #getUsage(): RunUsage {
    const reviewMs = sumRunUsage(this.#reviews?.runs.map(({ usage }) => usage) ?? []).ms;
    const ms = Math.max(0, Math.round(performance.now() - this.#startedAt - reviewMs));
    return { ...sumRunUsage(this.#turns.map(({ usage }) => usage)), ms };
  }

  #findStopMessage(): string | undefined {
    return this.#signal.aborted ? STOP_REASON_MESSAGES[this.#signal.reason as StopReason] : undefined;
  }

  #saveRecoveryRecord(result?: ExecutionResult): void {
    const { run: { id }, readyRun: { agent, thread, message }, secrets } = this.#assignment;
    const record: RecoveryRecord = {
      run: { id, agent, thread, message },
      mailbox: JSON.stringify(this.#config.mailbox.location),
      secrets,
      appliedResult: result && { text: result.text, usage: result.usage, changes: result.changes },
    };
    saveRecoveryRecord(this.#config.stateDirectory, record);
  }
}
