// The effort, the usage of an interrupted run, and the usage limits of one client. The arguments name the client.
import assert from "node:assert/strict";
import { join } from "node:path";
import { calculateRunUsage } from "../../../lib/agents/run_usage.ts";
import { createClientLauncher } from "../client_launcher.ts";
import { writeFile } from "../drivers.ts";
import { stubPluginPackage } from "../opencode_server.ts";
import { executeScenario } from "../scenario.ts";

const [client, majorVersion] = Deno.args;
const RESET_DELAY_SECONDS = 7_200;
/** Each response of the mock model uses this many tokens. */
const RESPONSE_TOKENS = 2;
const TOOL_CALL = { text: "Working.", tool: "unknown_tool", args: {} };

const getResetSeconds = () => Math.round(Date.now() / 1000) + RESET_DELAY_SECONDS;
/** Maps each client to a function that creates its provider's response for an exhausted quota with a reset time. */
const LIMIT_RESPONSES = {
  "claude-code": () => ({
    type: "rate_limit_error",
    headers: Object.entries({ "status": "rejected", "reset": getResetSeconds(), "representative-claim": "seven_day" })
      .map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, String(value)]),
  }),
  "codex": () => ({ type: "usage_limit_reached", resets_at: getResetSeconds() }),
  "gemini": () => ({
    status: "RESOURCE_EXHAUSTED",
    details: [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: `${RESET_DELAY_SECONDS}s` }],
  }),
  "opencode": () => ({ headers: { "retry-after": String(RESET_DELAY_SECONDS) } }),
};
const EFFORT_READERS = {
  "claude-code": (body) => body.output_config.effort,
  "codex": (body) => body.reasoning.effort,
  "opencode": (body) => body.reasoning_effort,
};

await executeScenario(async (sandbox) => {
  const { model, startRun, runToExit, callTool } = createClientLauncher(sandbox, client);
  if (client === "claude-code") {
    const claudeAiOauth = { accessToken: "dummy-login", expiresAt: 4e12, scopes: ["user:inference"] };
    writeFile(join(sandbox.home, ".claude/.credentials.json"), JSON.stringify({ claudeAiOauth }));
  }
  if (client === "opencode") {
    if (majorVersion === "1") stubPluginPackage(sandbox);
    const file = join(sandbox.home, ".config/opencode/opencode.jsonc");
    const config = JSON.parse(Deno.readTextFileSync(file));
    config.provider.mock.models.m = { reasoning: true, variants: { low: { reasoningEffort: "low" } } };
    writeFile(file, JSON.stringify(config));
  }

  const readEffort = EFFORT_READERS[client];
  let run = await startRun({ definition: { effort: readEffort && "low" } });
  if (readEffort) assert.equal(readEffort(await model.getRequestBody()), "low");
  const firstReport = await run.finish();
  const { totals } = calculateRunUsage(firstReport, undefined, 0);

  run = await startRun({ resume: firstReport.conversationId });
  await callTool(TOOL_CALL);
  await callTool(TOOL_CALL);
  const report = await run.terminate();
  const { usage } = calculateRunUsage(report, totals, 0);
  assert.equal(usage.tokens, 2 * RESPONSE_TOKENS);
  if (client === "claude-code") assert.equal(usage.cost_usd, Number((2 * totals.cost).toFixed(6)));

  model.failWith({ code: 429, message: "Refused.", ...LIMIT_RESPONSES[client]() });
  const { error } = await runToExit();
  assert.deepEqual([error.type, error.isQuotaExhausted], ["rate_limited", true]);
  // Codex prints the time in minutes, and opencode 2 caps the delay, so that it reports no reset time.
  if (majorVersion === "2") assert.equal(error.resetsAt, undefined);
  else assert.ok(Math.abs(error.resetsAt / 1000 - getResetSeconds()) < 120, JSON.stringify(error));
});
