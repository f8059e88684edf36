import { createStatusLine } from "./status_line.ts";

/** Also the delay before the first draw, so a shorter operation shows no progress. */
const REDRAW_INTERVAL_MS = 200;

export interface ProgressIndicator extends Disposable {
  update(done: number, total?: number): void;
}

/** Shows progress on one line of stderr, if stderr is a terminal. Disposing the indicator erases the line. */
export function createProgressIndicator(label: string): ProgressIndicator {
  const statusLine = createStatusLine();
  let nextDrawAt = performance.now() + REDRAW_INTERVAL_MS;
  return {
    update(done, total): void {
      if (!statusLine || performance.now() < nextDrawAt) return;
      nextDrawAt = performance.now() + REDRAW_INTERVAL_MS;
      statusLine.draw(
        total ? `${label} ${Math.floor(100 * done / total)}% (#${done} of #${total})` : `${label}: ${done} records`,
      );
    },
    [Symbol.dispose]: () => statusLine?.[Symbol.dispose](),
  };
}
