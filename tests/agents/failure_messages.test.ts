import assert from "node:assert/strict";
import { formatVersionProblem } from "../../lib/agents/client_check.ts";
import { formatRunFailure } from "../../lib/agents/failure_messages.ts";
import { OutageTracker } from "../../lib/agents/outage_tracker.ts";
import { applyRunEvent, createRunReport } from "../../lib/agents/run_report.ts";
import { redactSecrets } from "../../lib/agents/secrets.ts";

const NOW = Date.parse("2027-01-08T08:00:00Z");
const createError = (cause, fields) => ({ type: "failed", cause, message: "Details.", ...fields });

function formatEvents(events, hidesClientOutput = false) {
  const report = createRunReport();
  for (const event of events) applyRunEvent(report, event);
  const result = { ...report, stderr: "", status: { success: true, code: 0 } };
  return formatRunFailure({ name: "helper", client: "codex", env: {} }, result, { hidesClientOutput, now: NOW });
}

Deno.test("a failure reports the structured cause and its next step, regardless of the message text", () => {
  const usageLimit = { type: "rate_limited", message: "Log in.", isQuotaExhausted: true, resetsAt: NOW + 7_260_000 };
  const cases = [
    [usageLimit, /usage limit\. It resets at 2027-01-08 10:01 UTC \(in 2h\)\. Ask another agent/],
    [{ type: "rate_limited", message: "" }, /rate limit\. Send it again later/],
    [createError("billing", { message: "429 quota" }), /no credit left\. The user has to add credit/],
    [createError("authentication"), /not logged in.*codex login.*agent renew helper --env NAME/],
    [createError("network", { willRetry: true }), /could not reach its model's provider.*proxy/],
    [createError("provider_unavailable"), /overloaded or unavailable/],
    [createError("sandbox_unavailable", { remediation: "Allow namespaces." }), /its sandbox\. Allow namespaces\./],
    [createError("unsupported_version"), /unsupported version.*update "codex"/],
    [createError("unknown", { message: "Missing environment variable: `MY_KEY`." }), /--env NAME.*MY_KEY/],
    [createError("unknown", { message: "You've hit your 5-hour limit" }), /usage limit/],
  ];
  for (const [event, expected] of cases) assert.match(formatEvents([event]), expected);
});

Deno.test("a later error with a known cause replaces an unknown one, and a token does not see its text", () => {
  assert.match(formatEvents([createError("unknown"), createError("billing"), createError("network")]), /no credit/);
  assert.doesNotMatch(formatEvents([createError("billing")], true), /Details/);
});

Deno.test("text is a complete answer only after a completed event without incompleteReason", () => {
  const text = { type: "text", text: "Half" };
  assert.match(formatEvents([text]), /exited before it finished/);
  assert.match(formatEvents([text, { type: "completed", incompleteReason: "it was cut" }]), /not finish.*it was cut/);
  assert.equal(formatEvents([createError("network", { willRetry: true }), text, { type: "completed" }]), undefined);
});

Deno.test("retries and restarts continue for one minute of outage, and the timer resets after a response", () => {
  const outage = new OutageTracker();
  const error = createError("network", { willRetry: true });
  outage.recordEvent(error, NOW);
  outage.recordEvent(error, NOW + 60_000);
  assert.ok(outage.getStopDelayMs(error, NOW + 60_000) > 0);
  assert.equal(outage.getRestartDelayMs(NOW + 60_000), 5_000);
  assert.equal(outage.getStopDelayMs(error, NOW + 65_000), 0);
  assert.equal(outage.getRestartDelayMs(NOW + 65_000), undefined);

  outage.recordEvent({ type: "tool_call", tool: "Read", kind: "read" }, NOW + 66_000);
  outage.recordEvent(error, NOW + 90_000);
  assert.equal(outage.getRestartDelayMs(NOW + 90_000), 2_000);
});

Deno.test("a client that would retry a limit which resets in hours is stopped at once", () => {
  const error = { type: "rate_limited", message: "", willRetry: true, resetsAt: NOW + 7_200_000 };
  assert.equal(new OutageTracker().getStopDelayMs(error, NOW), 0);
});

Deno.test("versions are compared by number with the minimum and the first unsupported major version", () => {
  const versions = { minimum: "1.3.4", unsupportedMajor: 3, upgradeCommand: "x upgrade" };
  const format = (output) => formatVersionProblem({ title: "X", runAdapter: { versions } }, output);
  assert.deepEqual(["1.3.4", "x-cli 1.19.0\n", "2.9.9", "dev"].map(format), Array(4).fill(undefined));
  assert.equal(format("1.3.3 (X)"), 'X 1.3.3 is too old: an agent needs 1.3.4 or later. Run "x upgrade".');
  assert.match(format("v10.0.0"), /^X 10\.0\.0 is not supported/);
});

Deno.test("redaction replaces keys, header values, URL passwords and explicit tokens, and no ordinary setting", () => {
  const env = {
    AWS_SECRET_ACCESS_KEY: "/abc+defgh",
    ANTHROPIC_CUSTOM_HEADERS: "Authorization: Bearer header-value",
    DATABASE_URL: "postgres://ann:db-password@localhost/shop",
    GATEWAY: "a1b2c3d4e5f6a7b8c9",
    ANTHROPIC_MODEL: "claude-sonnet-4-5-latest",
    GOOGLE_APPLICATION_CREDENTIALS: "/home/ann/account.json",
    OPENAI_API_KEY: "none",
  };
  const redactText = (text) => redactSecrets(text, { env, explicitVariables: ["GATEWAY", "ANTHROPIC_MODEL"] });
  assert.equal(
    redactText("/abc+defgh %2Fabc%2Bdefgh header-value db-password a1b2c3d4e5f6a7b8c9"),
    "$AWS_SECRET_ACCESS_KEY $AWS_SECRET_ACCESS_KEY $ANTHROPIC_CUSTOM_HEADERS $DATABASE_URL $GATEWAY",
  );
  const ordinaryText = "claude-sonnet-4-5-latest found none in /home/ann/account.json";
  assert.equal(redactText(ordinaryText), ordinaryText);
});
