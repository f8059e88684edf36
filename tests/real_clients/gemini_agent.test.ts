import { runScenario } from "./scenario_runner.ts";

const CASES = {
  "hidden checkout git": "with git grep cannot read credential files, escaping links or included directories",
  "hidden worktree git": "with --edit and git grep cannot read credential files in its worktree or in the checkout",
  "hidden worktree ripgrep": "with --edit and ripgrep cannot read credential files in its worktree or in the checkout",
  "hidden checkout ripgrep": "with ripgrep cannot read credential files, escaping links or included directories",
  "hidden inPlace ripgrep": "with --edit outside git cannot read or write credential files",
  "prompt": "gets the sender's exact text, also on resume, and reads no file for an @path",
  "instructions": "gets GEMINI.md with its imports, and is refused if one of them is a hidden file",
  "answer": "replies with all of its text except a retried response, and reports a truncated answer",
  "quota": "reports an exhausted daily quota as a usage limit",
  "login": "without a usable login fails with the step to set an API key",
};

for (const [args, behavior] of Object.entries(CASES)) {
  Deno.test(`a Gemini CLI agent ${behavior}`, async () => void await runScenario(["gemini_agent", ...args.split(" ")]));
}
