import { runScenario } from "./scenario_runner.ts";

const PARTS = {
  confinement: "reads its directory, git data and toolchain, and no credential in a file or variable",
  editing: "with --edit reads no credential through a link, and cannot replace a guarded path",
  subdirectory: "in a subdirectory of a linked worktree has working git commands and each instruction file",
  homeDirectory: "in the home directory reads no application's settings",
  conversation: "waits for a slow mail server, and leaves resume --last to the user's conversation",
  login: "uses the ChatGPT login instead of a leftover key, and stores a refreshed token in the user's file",
  failures: "fails with the cause for an unfinished answer, a usage limit and a sandbox that cannot start",
};

for (const [part, behavior] of Object.entries(PARTS)) {
  Deno.test(`a Codex agent ${behavior}`, async () => void await runScenario(["codex_agent", part]));
}
