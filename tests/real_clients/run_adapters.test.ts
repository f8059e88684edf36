import { runScenario, runScenarioWithOpencode2 } from "./scenario_runner.ts";

const CLIENTS = [
  ["Claude Code", "claude-code", runScenario],
  ["Codex", "codex", runScenario],
  ["Gemini CLI", "gemini", runScenario],
  ["opencode 1", "opencode", runScenario, "1"],
  ["opencode 2", "opencode", runScenarioWithOpencode2, "2"],
];

for (const [title, client, playScenario, ...version] of CLIENTS) {
  for (const caseName of ["root", "subdirectory"]) {
    Deno.test(`${title} edits and resumes in a worktree's ${caseName}, and cannot change the checkout`, async () =>
      void await playScenario(["worktree_run", client, caseName, ...version]));
  }
  Deno.test(`${title} reports the tokens of a terminated run and the reset time of a usage limit`, async () =>
    void await playScenario(["client_usage", client, ...version]));
}

Deno.test("Claude Code's shell runs tests in a worktree, reaches nothing outside and leaves no placeholder", async () =>
  void await runScenario(["worktree_run", "claude-code", "shell"]));

Deno.test("Claude Code has no shell for a chat token, outside a worktree, without --edit or without socat", async () =>
  void await runScenario(["worktree_run", "claude-code", "noShell"]));

Deno.test("Codex cannot read a credential file in a bracketed directory, and refuses to edit beside it", async () =>
  void await runScenario(["worktree_run", "codex", "brackets"]));
