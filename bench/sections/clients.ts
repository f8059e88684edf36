// What a review and the hooks around a tool call cost in the real clients, which the first run installs from npm.
import { runScenario } from "../../tests/real_clients/scenario_runner.ts";
import { checkAtMost } from "../metrics.ts";

/** Gemini CLI has no `mcp_tool` hooks, so each of its hooks starts a process and has no target. */
const CLIENTS = [["claude-code", "Claude Code", 5], ["codex", "Codex", 5], ["gemini", "Gemini CLI"]];

export async function run(report, bench) {
  const { tokens } = JSON.parse((await runScenario(["first_review"])).trimEnd().split("\n").at(-1));
  report({ name: "Claude Code: a first review, with the schema of send", unit: "tokens", ...checkAtMost(700, tokens) });
  for (const [id, title, target] of CLIENTS) {
    const said = await runScenario(["hook_cost", id, String(bench.quick ? 10 : target ? 150 : 30)]);
    const { checked, unchecked, bare } = JSON.parse(said.trimEnd().split("\n").at(-1));
    const reportOverhead = (name, value) =>
      report({ name: `${title}: ${name}, p50`, unit: "ms", ...target ? checkAtMost(target, value) : { value } });
    report({ name: `${title}: an edit without the check, p50`, unit: "ms", value: unchecked });
    reportOverhead("added by the edit check", checked - unchecked);
    if (bare !== undefined) reportOverhead("added by the look for mail after a tool call", unchecked - bare);
  }
}
