/**
 * The log of this machine's runs. Limits are counted and conversation ids are looked up in this log, so that a mailbox
 * can neither bypass a limit nor select one of the user's own conversations.
 */
import { MAX_LOGGED_RUNS } from "../limits.ts";
import type { RunUsage } from "../mail/model/agent.ts";
import { createFieldMapper } from "../util/field_mapper.ts";
import { createProcessLiveness, type ProcessLiveness } from "../util/process_liveness.ts";
import type { RunFault } from "./run_fault.ts";
import { readJsonFile, updateJsonFile } from "./state_files.ts";

import type { ChangeSummary } from "../mail/model/changes.ts";

export interface LoggedRun {
  readonly id: string;
  /** The agent's address. */
  readonly agent: string;
  readonly client: string;
  readonly message: number;
  /** The same for all runs of one conversation. */
  readonly key: string;
  readonly directory: string;
  /** Set if the run edits in place, so that no other such run starts in, above or below its directory. */
  readonly edits?: boolean;
  /** Set if the run edits in a worktree, and `directory` is where its changes are merged. */
  readonly isIsolated?: boolean;
  readonly changes?: ChangeSummary;
  /** The id of the run that waits for this one, and lends it a concurrency slot. */
  readonly parentId?: string;
  readonly startedAt: number;
  readonly outcome?: "done" | "failed" | "cancelled" | "killed";
  readonly failure?: string;
  readonly fault?: RunFault;
  readonly usage?: RunUsage;
  /** The client's conversation id. `totals` is the usage that the client has reported for the whole conversation. */
  readonly conversation?: string;
  readonly totals?: { readonly tokens?: number; readonly cost?: number };
}

/** Maps a run's fields to their names in log.json. */
const loggedRunMapper = createFieldMapper<LoggedRun>({ directory: "folder" });

export class RunLog {
  readonly #directory: string;
  readonly #liveness: ProcessLiveness;

  constructor(stateDirectory: string) {
    this.#directory = `${stateDirectory}/agents`;
    this.#liveness = createProcessLiveness(`${this.#directory}/alive`);
  }

  /** Returns the runs, oldest first. A run without `outcome` is active. */
  readRuns(): LoggedRun[] {
    return this.#reconcileRuns(readJsonFile(`${this.#directory}/log.json`));
  }

  /** Logs the run that `admit` returns, if any. Holds the file lock, so no other process starts a run concurrently. */
  async beginRun(admit: (runs: readonly LoggedRun[]) => LoggedRun | undefined): Promise<void> {
    await this.#updateRuns((runs) => {
      const run = admit(runs);
      if (run) this.#liveness.registerProcess(run.id);
      if (!run) return runs;
      const keptRuns = [...runs, run].slice(-MAX_LOGGED_RUNS);
      for (const dropped of runs.slice(0, runs.length + 1 - keptRuns.length)) {
        if (!keptRuns.some(({ key }) => key === dropped.key)) removeDirectory(this.getConversationDirectory(dropped));
      }
      return keptRuns;
    });
  }

  /** Merges `result` into the run `id`. Without `result`, removes the run, which never started. */
  async endRun(id: string, result?: Partial<LoggedRun>): Promise<void> {
    await this.#updateRuns((runs) =>
      runs.flatMap((run) => run.id !== id ? [run] : result ? [{ ...run, ...result }] : [])
    );
    this.#liveness.unregisterProcess(id);
  }

  /** Returns the private scratch directory for the active run of conversation `key`. */
  getScratchDirectory({ key }: Pick<LoggedRun, "key">): string {
    return `${this.#directory}/work/${key}`;
  }

  getConversationDirectory({ key }: Pick<LoggedRun, "key">): string {
    return `${this.#directory}/conversations/${key}`;
  }

  clearScratchDirectory(run: LoggedRun): void {
    removeDirectory(this.getScratchDirectory(run));
  }

  #updateRuns(change: (runs: LoggedRun[]) => LoggedRun[]): Promise<unknown> {
    return updateJsonFile(`${this.#directory}/log.json`, (stored) => {
      const runs = this.#reconcileRuns(stored);
      for (const run of runs.filter(({ outcome }, i) => outcome !== (stored as LoggedRun[])[i].outcome)) {
        this.#liveness.unregisterProcess(run.id);
        this.clearScratchDirectory(run);
      }
      return change(runs).map(loggedRunMapper.encode);
    });
  }

  #reconcileRuns(stored: unknown): LoggedRun[] {
    const runs = Array.isArray(stored) ? stored.map(loggedRunMapper.decode) : [];
    return runs.map((run) => run.outcome || this.#liveness.isAlive(run.id) ? run : { ...run, outcome: "killed" });
  }
}

function removeDirectory(path: string): void {
  process.getBuiltinModule("node:fs").rmSync(path, { recursive: true, force: true });
}
