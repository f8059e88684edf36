import { runScenario } from "./scenario_runner.ts";

const CASES = {
  "hidden checkout": "cannot read or search untracked credential files or links that leave its directory",
  "hidden worktree": "with --edit cannot read or write credential files in its worktree or in the checkout",
  "hidden inPlace": "with --edit outside git cannot read or write credential files",
  "instructions": "gets the instruction files that the client loads by itself, without imports of hidden files",
  "answer": "replies with all of its text, and reports an answer that stays truncated",
  "conversation": "resumes its own conversation, while --continue resumes the user's",
  "account": "uses a subscription login unless --env names the API key",
};

for (const [args, behavior] of Object.entries(CASES)) {
  Deno.test(`a Claude Code agent ${behavior}`, async () =>
    void await runScenario(["claude_code_agent", ...args.split(" ")]));
}
