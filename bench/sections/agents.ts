// The time and tokens that a request to an agent adds to its client's own. The client is a shell script.
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { installStandInClient, measureAgentOverhead } from "../agent_overhead.ts";
import { checkAtMost } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { computeMedian, repeatAction } from "../measure.ts";

const QUESTION = "Review the change to the cart's totals.";
const ANSWER = "The rounding in totals.ts drops a cent when there are three items.";
const CLAUDE_SCRIPT = `start_turn
cat > /dev/null
end_turn
echo '${JSON.stringify({ type: "result", result: ANSWER })}'
`;

export async function run(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  installStandInClient(sandbox, "claude", CLAUDE_SCRIPT);
  await sandbox.run(["agent", "add", "claude"]);
  await sandbox.run(["agent", "limits", "--max-per-hour", "100"]);
  const lead = await connectStdioChat(sandbox, { name: "lead", output: "text" });

  const args = { to: "claude", text: QUESTION, request: true, wait: 50 };
  // The first request starts the supervisor, which then serves the others.
  const [, ...samples] = await repeatAction(
    bench.quick ? 5 : 31,
    () => measureAgentOverhead(sandbox, ANSWER, () => lead.send(args)),
  );
  const computeP50 = (field) => computeMedian(samples.map((sample) => sample[field]));
  report({ name: "Send to the client's start, p50", unit: "ms", value: computeP50("before") });
  report({ name: "Its exit to the sender's result, p50", unit: "ms", value: computeP50("after") });
  report({ name: "Both together, p50", unit: "ms", value: computeP50("total") });

  const spent = countTokens(JSON.stringify(args)) + countTokens(samples.at(-1).result);
  const beyond = spent - countTokens(QUESTION) - countTokens(ANSWER);
  report({ name: "Asking in one call, beyond the two texts", unit: "tokens", ...checkAtMost(60, beyond) });
}
