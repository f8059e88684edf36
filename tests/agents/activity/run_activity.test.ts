import assert from "node:assert/strict";
import { RunActivity } from "../../../lib/agents/activity/run_activity.ts";
import { MAX_ACTIVITY_CHARS } from "../../../lib/limits.ts";

const SECRET = "dummy-secret-0123456789";
const [HOME, DIRECTORY] = ["/home/ann", "/home/ann/shop"];

function createActivity() {
  const texts = [];
  const secrets = { env: { API_KEY: SECRET } };
  const activity = new RunActivity({ home: HOME, secrets, onActivity: (text) => texts.push(text), onUsage() {} });
  return { activity, texts, record: activity.createRecorder(DIRECTORY, { env: { OTHER_TOKEN: "other-0123456789" } }) };
}

function describeToolCall(kind, target, tool = "Tool") {
  const { record, texts } = createActivity();
  record({ type: "tool_call", tool, kind, target });
  return texts[0];
}

Deno.test("a path is shown relative to the run's directory, or else to the home directory", () => {
  assert.deepEqual(
    [`${DIRECTORY}/src/cart.ts`, "src/cart.ts", `${HOME}/shop-2/a.ts`].map((path) => describeToolCall("read", path)),
    ["reading src/cart.ts", "reading src/cart.ts", "reading ~/shop-2/a.ts"],
  );
  assert.equal(describeToolCall("edit", "/etc/hosts"), "editing /etc/hosts");
});

Deno.test("a command is shown without its shell wrapper, its here-document and its further lines", () => {
  const cases = [
    [`/bin/bash -lc 'npm test -- "a b"'`, 'npm test -- "a b"'],
    [`/bin/bash -lc 'unterminated`, `/bin/bash -lc 'unterminated`],
    ["cat > a.txt <<EOF contents\nEOF", "cat > a.txt …"],
    ["python -c 'x = 1\ncontents'", "python -c 'x = 1 …"],
    [`cd ${DIRECTORY} && wc ${DIRECTORY}/a.ts ${DIRECTORY}-2/b.ts`, "cd . && wc a.ts ~/shop-2/b.ts"],
  ];
  for (const [command, expected] of cases) assert.equal(describeToolCall("command", command), `running ${expected}`);
});

Deno.test("search patterns, mail arguments and the model's text are never shown", () => {
  const { record, texts } = createActivity();
  record({ type: "tool_call", tool: "Grep", kind: "search", target: "contents" });
  record({ type: "tool_call", tool: "send", kind: "mail", target: "contents" });
  record({ type: "tool_call", tool: "Todo", kind: "other", target: "contents" });
  record({ type: "tool_call", tool: "read", kind: "read", target: { contents: true } });
  for (const text of ["contents", "more contents"]) record({ type: "text", text });
  record({ type: "failed", cause: "network", message: "contents", willRetry: true });
  assert.deepEqual(texts, [
    "searching files",
    "using the mailbox",
    "using Todo",
    "using read",
    "writing",
    "retrying a failed model request",
  ]);
});

Deno.test("the run's secrets and inline credentials are redacted before a line is truncated", () => {
  const cases = [
    [`echo ${SECRET} other-0123456789`, "echo $API_KEY $OTHER_TOKEN"],
    [`sh -c 'echo dummy-secret-'"0123456789"`, "echo $API_KEY"],
    ["NPM_TOKEN=abc DB_PASSWORD='a b' npm publish", "NPM_TOKEN=*** DB_PASSWORD=*** npm publish"],
    ['curl -H "Authorization: Bearer abc" -u ann:abc x', 'curl -H "Authorization: ***" -u ann:*** x'],
    ["deploy --api-key abc https://ann:abc@example.com", "deploy --api-key *** https://ann:***@example.com"],
    ["wc src/token.ts keys.ts", "wc src/token.ts keys.ts"],
  ];
  for (const [command, expected] of cases) assert.equal(describeToolCall("command", command), `running ${expected}`);
  assert.doesNotMatch(describeToolCall("command", `${"x".repeat(MAX_ACTIVITY_CHARS - 20)} ${SECRET}`), /dummy/);
});

Deno.test("an activity is one bounded line without control or formatting characters", () => {
  assert.equal(describeToolCall("read", "a\x1b[2J\r\nb\u2028c\u202ed\x9b"), "reading a [2J b c d");
  assert.equal(describeToolCall("other", undefined, "x".repeat(1e6)).length, MAX_ACTIVITY_CHARS);
});

Deno.test("a phase is shown at once, and prefixes events until it ends", () => {
  const { activity, record, texts } = createActivity();
  activity.setPhase(`checking: test ${SECRET}`);
  activity.setPhase("reviewing");
  record({ type: "text", text: "Fine." });
  activity.setPhase(undefined);
  record({ type: "text", text: "Fixed." });
  assert.deepEqual(texts, ["checking: test $API_KEY", "reviewing", "reviewing: writing", "writing"]);
});

Deno.test("the usage so far adds up all client processes, and setUsage replaces it", () => {
  const { activity, record } = createActivity();
  for (const tokens of [10, 20]) record({ type: "usage", scope: "request", tokens });
  record({ type: "usage", scope: "run", tokens: 0 });
  activity.createRecorder(DIRECTORY, { env: {} })({ type: "usage", scope: "run", tokens: 5, costUsd: 0.1 });
  assert.partialDeepStrictEqual(activity.usage, { tokens: 35, cost_usd: 0.1 });
  activity.setUsage({ ms: 1, tokens: 40, cost_usd: 0.2 });
  assert.partialDeepStrictEqual(activity.usage, { tokens: 40, cost_usd: 0.2 });
});
