/** Writes the activity of a supervisor's runs to their logs, and to the mailbox in one throttled commit for all runs. */
import type { MailboxClient } from "../../operations/mailbox_client.ts";
import { operations } from "../../operations/operations.ts";
import { delay } from "../../util/async.ts";
import type { SecretSource } from "../secrets.ts";
import type { ActivityLog } from "./activity_log.ts";
import { RunActivity } from "./run_activity.ts";

/** The minimum interval between two reports. With a waiting call's own interval, it bounds the age of its line. */
const REPORT_INTERVAL_MS = 1_000;
/** The interval between the reports of a run without events, and so the precision of a killed run's duration. */
const IDLE_REPORT_INTERVAL_MS = 60_000;

export class ActivityReporter {
  readonly #mailboxClient: MailboxClient;
  readonly #log: ActivityLog;
  readonly #home: string;
  readonly #openRuns = new Map<string, RunActivity>();
  readonly #changedRunIds = new Set<string>();
  #isReporting = false;

  constructor(mailboxClient: MailboxClient, log: ActivityLog, home: string) {
    this.#mailboxClient = mailboxClient;
    this.#log = log;
    this.#home = home;
  }

  /** Returns the sink of run `id`, which is reported until `cleanup` is disposed. */
  openRun(id: string, secrets: SecretSource, cleanup: AsyncDisposableStack): RunActivity {
    const logWriter = cleanup.use(this.#log.createWriter(id));
    const markChanged = (): void => {
      this.#changedRunIds.add(id);
      if (!this.#isReporting) this.#reportChanges();
    };
    const activity = new RunActivity({
      home: this.#home,
      secrets,
      onActivity(text): void {
        logWriter.append(text);
        markChanged();
      },
      onUsage: markChanged,
    });
    this.#openRuns.set(id, activity);
    const idleTimer = setInterval(markChanged, IDLE_REPORT_INTERVAL_MS);
    cleanup.defer(() => {
      clearInterval(idleTimer);
      this.#openRuns.delete(id);
    });
    activity.setPhase("starting");
    activity.setPhase(undefined);
    return activity;
  }

  async #reportChanges(): Promise<void> {
    this.#isReporting = true;
    for (let runs; (runs = this.#takeChangedRuns()).length > 0;) {
      const ids = runs.map(({ id }) => id);
      // Activity never fails a run: after an error, the next report repeats it.
      const report = this.#mailboxClient.call(operations.reportActivity, { runs })
        .catch(() => ids.forEach((id) => this.#changedRunIds.add(id)));
      await Promise.all([report, delay(REPORT_INTERVAL_MS)]);
    }
    this.#isReporting = false;
  }

  #takeChangedRuns(): { id: string; activity?: string; usage: RunActivity["usage"] }[] {
    const changedRuns = [...this.#openRuns].filter(([id]) => this.#changedRunIds.has(id));
    this.#changedRunIds.clear();
    return changedRuns.map(([id, { text, usage }]) => ({ id, activity: text, usage }));
  }
}
