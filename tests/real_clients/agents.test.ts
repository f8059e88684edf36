import { runScenario } from "./scenario_runner.ts";

const TITLES = { "claude-code": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "opencode" };

const PARTS = {
  reads: "answers in one call, takes /init as text, remembers the thread, and changes nothing however it tries",
  edits: "with --edit writes in its worktree, and not to the checkout, outside, through a link, to .git or to settings",
  editsInPlace: "with --edit outside git writes in place, and not outside, through a link, to .git or to settings",
  outage: "survives HTTP 529 for 3 s",
  ends: "fails clearly on 401 and a hang, and leaves no process when it is cancelled",
};

for (const [client, title] of Object.entries(TITLES)) {
  Deno.test(`${title} asks an agent in one call, and a run outlives it`, async () =>
    void await runScenario(["agent_asker", client]));
  Deno.test(`${title} returns a complete review of a diff, with the project's instructions in view`, async () =>
    void await runScenario(["agent_review", client]));
  for (const [part, sentence] of Object.entries(PARTS)) {
    Deno.test(`${title} as an agent ${sentence}`, async () => void await runScenario(["agent", client, part]));
  }
}

// The other clients retry for a minute, so awaiting.test.ts has their cases.
Deno.test("Codex as an agent fails with that cause when HTTP 429 persists", async () =>
  void await runScenario(["agent", "codex", "rateLimit"]));

Deno.test("two agents that keep asking each other stop at the depth limit", async () =>
  void await runScenario(["agent_loop"]));
