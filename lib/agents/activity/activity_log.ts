/**
 * The activity logs of this machine's runs: private JSON Lines files. A run has a current and a previous segment, so
 * its log keeps the latest entries.
 */
import { ACTIVITY_LOG_LIMITS } from "../../limits.ts";
import { createPrivateDirectory, findFileInfo } from "../../util/files.ts";
import { encodeUtf8 } from "../../util/utf8.ts";

export interface ActivityEntry {
  /** The 1-based position among the run's entries. A gap indicates dropped entries. */
  readonly number: number;
  readonly at: number;
  readonly text: string;
}

export interface ActivityLogWriter extends Disposable {
  append(text: string): void;
}

export class ActivityLog {
  readonly #directory: string;
  readonly #limits: Record<keyof typeof ACTIVITY_LOG_LIMITS, number>;

  constructor(stateDirectory: string, limits: Record<keyof typeof ACTIVITY_LOG_LIMITS, number> = ACTIVITY_LOG_LIMITS) {
    this.#directory = `${stateDirectory}/agents/activity`;
    this.#limits = limits;
  }

  /** The writer ignores I/O errors, so that a full disk fails no run. Its disposal enforces the total limits. */
  createWriter(runId: string): ActivityLogWriter {
    const [previousPath, currentPath] = this.#getSegmentPaths(runId);
    let [number, segmentBytes] = [0, 0];
    return {
      append: (text) =>
        ignoreErrors(() => {
          const entry: ActivityEntry = { number: ++number, at: Date.now(), text };
          const line = encodeUtf8(`${JSON.stringify(entry)}\n`);
          if (segmentBytes + line.length > this.#limits.runBytes / 2) {
            if (findFileInfo(currentPath)) Deno.renameSync(currentPath, previousPath);
            segmentBytes = 0;
          }
          if (segmentBytes === 0) createPrivateDirectory(this.#directory);
          segmentBytes += line.length;
          Deno.writeFileSync(currentPath, line, { append: true, mode: 0o600 });
        }),
      [Symbol.dispose]: () => ignoreErrors(() => this.#deleteOldestSegments()),
    };
  }

  /** Returns the retained entries of the run whose `number` is greater than `after`, oldest first. */
  readEntries(runId: string, after: number = 0): ActivityEntry[] {
    // Read the current segment first: a concurrent rotation then duplicates entries instead of hiding them.
    const entries = this.#getSegmentPaths(runId).toReversed().flatMap(readSegment);
    return [...new Map(entries.map((entry) => [entry.number, entry])).values()]
      .filter(({ number }) => number > after).sort((a, b) => a.number - b.number);
  }

  #getSegmentPaths(runId: string): [previous: string, current: string] {
    return [`${this.#directory}/${runId}.1.jsonl`, `${this.#directory}/${runId}.jsonl`];
  }

  #deleteOldestSegments(): void {
    const newestFirst = Array.from(Deno.readDirSync(this.#directory), ({ name }) => {
      const path = `${this.#directory}/${name}`;
      const info = findFileInfo(path);
      return { path, bytes: info?.size ?? 0, modifiedAt: info?.mtime?.getTime() ?? 0 };
    }).sort((a, b) => b.modifiedAt - a.modifiedAt);
    let totalBytes = 0;
    for (const [index, { path, bytes }] of newestFirst.entries()) {
      totalBytes += bytes;
      if (totalBytes > this.#limits.totalBytes || index >= this.#limits.files) {
        ignoreErrors(() => Deno.removeSync(path));
      }
    }
  }
}

/** Skips lines that are still being written, or that a full disk has cut. */
function readSegment(path: string): ActivityEntry[] {
  const entries: ActivityEntry[] = [];
  try {
    for (const line of Deno.readTextFileSync(path).split("\n")) ignoreErrors(() => entries.push(JSON.parse(line)));
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
  return entries;
}

function ignoreErrors(action: () => unknown): void {
  try {
    action();
  } catch { /* Each caller states why its errors have no consequence. */ }
}
