/** The sink to which a run reports what it is doing and what it has used so far. */
import type { RunEvent } from "../../clients/run_events.ts";
import type { RunUsage } from "../../mail/model/agent.ts";
import { sumRunUsage } from "../../mail/model/run_record.ts";
import { applyRunEvent, createRunReport, type RunReport } from "../run_report.ts";
import type { SecretSource } from "../secrets.ts";
import { describeRunEvent, sanitizeActivity } from "./activity_text.ts";

export interface RunActivityOptions {
  readonly home: string;
  /** Read at each use, so variables that are added later are redacted too. */
  readonly secrets: SecretSource;
  /** Called with each new activity, which is sanitized. */
  onActivity(text: string): void;
  onUsage(): void;
}

export class RunActivity {
  readonly #options: RunActivityOptions;
  readonly #startedAt = performance.now();
  #phase: string | undefined;
  #text: string | undefined;
  #baseUsage: RunUsage = { ms: 0 };
  /** The usage of each client process since `setUsage`. */
  #clientReports: RunReport[] = [];

  constructor(options: RunActivityOptions) {
    this.#options = options;
  }

  get text(): string | undefined {
    return this.#text;
  }

  /** The usage so far, which counts for the run if its supervisor is killed. */
  get usage(): RunUsage {
    const clientUsages = this.#clientReports.map(({ runUsage: { tokens, costUsd } }) => (
      { ms: 0, tokens, cost_usd: costUsd }
    ));
    return { ...sumRunUsage([this.#baseUsage, ...clientUsages]), ms: Math.round(performance.now() - this.#startedAt) };
  }

  /** Shows `phase` now, and as the prefix of later events: `reviewing: reading cart.ts`. `undefined` ends the phase. */
  setPhase(phase: string | undefined): void {
    this.#phase = phase && sanitizeActivity(phase, [this.#options.secrets]);
    if (this.#phase) this.#setText(this.#phase);
  }

  /** Replaces the usage of the client processes that have ended with the exact `usage`. */
  setUsage(usage: RunUsage): void {
    [this.#baseUsage, this.#clientReports] = [usage, []];
    this.#options.onUsage();
  }

  /** Returns the function that records the events of one client process, which works in `directory`. */
  createRecorder(directory: string, clientSecrets: SecretSource): (event: RunEvent) => void {
    const { home, secrets, onUsage } = this.#options;
    const source = { directory, home, secrets: [...new Set([secrets, clientSecrets])] };
    const report = createRunReport();
    this.#clientReports.push(report);
    return (event) => {
      if (event.type === "usage") {
        applyRunEvent(report, event);
        return onUsage();
      }
      const description = describeRunEvent(event, source);
      if (!description) return;
      this.#setText(this.#phase ? sanitizeActivity(`${this.#phase}: ${description}`, []) : description);
    };
  }

  #setText(text: string): void {
    if (text !== this.#text) this.#options.onActivity(this.#text = text);
  }
}
