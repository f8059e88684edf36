import * as fc from "fast-check";
import { historyArbitrary } from "./history_arbitrary.ts";
import { runHistory } from "./run_history.ts";

Deno.test("in a random history, views agree, a job has one worker, and a request progresses or is reported", async () => {
  await fc.assert(fc.asyncProperty(historyArbitrary, runHistory), { seed: 24, numRuns: 50 });
});
