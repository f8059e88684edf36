// The scenarios that are idle for a minute or more. They need little CPU time, so they run concurrently.
import pLimit from "p-limit";
import { runScenario, SCENARIO_TIMEOUT_MS } from "./scenario_runner.ts";

/** Codex times out a call after 300 s by default. */
const LONG_WAIT_SECONDS = 305;
/** While the long wait occupies one slot, the other scenarios finish in the remaining two. */
const MAX_CONCURRENT_SCENARIOS = 3;

const RATE_LIMIT = "as an agent fails with that cause when HTTP 429 persists";
const OUTAGE = "as an agent survives a short overload, and fails after a minute without its provider";

/** Maps each step's name to the arguments of `runScenario`. */
const SCENARIOS = {
  "Codex waits in one call for longer than its default timeout": [
    ["long_wait", "codex", String(LONG_WAIT_SECONDS)],
    LONG_WAIT_SECONDS * 1000 + SCENARIO_TIMEOUT_MS,
  ],
  [`Gemini CLI ${RATE_LIMIT}`]: [["agent", "gemini", "rateLimit"]],
  [`Claude Code ${RATE_LIMIT}`]: [["agent", "claude-code", "rateLimit"]],
  [`opencode ${RATE_LIMIT}`]: [["agent", "opencode", "rateLimit"]],
  [`Gemini CLI ${OUTAGE}`]: [["provider_outage", "gemini"]],
  [`Claude Code ${OUTAGE}`]: [["provider_outage", "claude-code"]],
  "Codex as an agent fails with that cause after a minute without a connection to its provider": [
    ["agent", "codex", "unreachable"],
  ],
};

/** Deno runs steps concurrently only without sanitizers. Steps inherit these options. */
const TEST_OPTIONS = { sanitizeOps: false, sanitizeResources: false, sanitizeExit: false };

Deno.test("a client waits or retries for a minute or more", TEST_OPTIONS, async (context) => {
  await pLimit(MAX_CONCURRENT_SCENARIOS).map(
    Object.entries(SCENARIOS),
    ([name, args]) => context.step(name, async () => void await runScenario(...args)),
  );
});
