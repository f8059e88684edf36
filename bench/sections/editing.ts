// Parallel editing runs, and what a feature of five checked and reviewed jobs costs its lead. Clients are stand-ins.
import assert from "node:assert/strict";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { createRepositoryFactory } from "../../tests/support/repositories.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { measureDuration } from "../measure.ts";
import { checkAtMost } from "../metrics.ts";

const JOBS = [
  "Add a discount field to the cart model, in file cart.",
  "Validate discount codes against the store's list, in file codes.",
  "Subtract the discount from the total before tax, in file totals.",
  "Show the discount as its own line at checkout, in file checkout.",
  "Describe discount codes in the manual, in file manual.",
];
const formatResult = (result) => `printf '%s\\n' '${JSON.stringify({ type: "result", result })}'`;

export async function run(report, bench) {
  const seconds = bench.quick ? 1 : 10;
  {
    await using sandbox = createBenchmarkSandbox(bench);
    const lead = await setUpTeam(sandbox, seconds, ["--max-parallel", "8"]);
    const durationMs = await measureDuration(async () => {
      for (let index = 0; index < 8; index++) {
        await lead.send({ to: "#workers", request: true, text: `file f${index}.` });
      }
      const result = await lead.inbox({ for: "all", wait: 50 });
      assert.equal(result.match(/^Applied: /gm).length, 8, result);
    });
    report({ name: `Eight editing jobs of ${seconds} s`, unit: "s", ...checkAtMost(seconds + 5, durationMs / 1000) });
  }

  await using sandbox = createBenchmarkSandbox(bench);
  const lead = await setUpTeam(sandbox, 0, ["--check", "test -e README.md", "--reviewer", "critic"]);
  const calls = JOBS.map((text) => ["send", { to: "#workers", request: true, text }]);
  calls.push(["inbox", { for: "all", wait: 50 }]);
  let [tokenCount, result] = [0, ""];
  for (const [tool, args] of calls) {
    result = await lead[tool](args);
    tokenCount += countTokens(JSON.stringify(args)) + countTokens(result);
  }
  assert.equal(result.match(/Check passed\. Approved by critic\./g).length, JOBS.length, result);
  report({ name: "Five checked and reviewed jobs", unit: "calls", ...checkAtMost(6, calls.length) });
  report({ name: "The same, arguments and results", unit: "tokens", ...checkAtMost(1000, tokenCount) });
}

/** Adds a builder, whose client writes the file that its job names after `seconds`, and returns the lead's chat. */
async function setUpTeam(sandbox, seconds, builderOptions) {
  createRepositoryFactory(sandbox).init("project");
  Deno.writeTextFileSync(join(sandbox.project, "README.md"), "# Shop\n");
  const program = `#!/bin/sh
PATH=/usr/bin:/bin
prompt=$(cat)
case "$prompt" in *VERDICT*) ${formatResult("No findings.\nVERDICT: APPROVE")}; exit;; esac
sleep ${seconds}
name=$(echo "$prompt" | sed -n 's/.*file \\([a-z0-9]*\\)\\.$/\\1/p')
mkdir -p src && seq 20 > "src/$name.ts"
${formatResult("I made the change, and added a test for the empty and the expired case.")}
`;
  Deno.writeTextFileSync(join(sandbox.root, "bin", "claude"), program, { mode: 0o755 });
  const commands = [
    ["limits", "--max-runs", "8"],
    ["add", "critic", "--client", "claude-code"],
    ["add", "builder", "--client", "claude-code", "--edit", "--group", "workers", ...builderOptions],
  ];
  for (const args of commands) await sandbox.run(["agent", ...args]);
  return await connectStdioChat(sandbox, { name: "lead", output: "text" });
}
