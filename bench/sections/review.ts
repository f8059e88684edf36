// A review of uncommitted changes by Codex, beside codex-plugin-cc. Both drive the same stand-in for Codex.
import assert from "node:assert/strict";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { findProgramPath } from "../../tests/support/platform.ts";
import { createRepositoryFactory } from "../../tests/support/repositories.ts";
import { installStandInClient, measureAgentOverhead } from "../agent_overhead.ts";
import { bindSandboxCommand, createBenchmarkSandbox } from "../launch.ts";
import { computeSum, measureInterleaved } from "../measure.ts";
import { checkAtMost, reportRow } from "../metrics.ts";

const REVIEW_TEXT = "The loop in total.js skips the last item.";
const SEND_TOOL_NAME = "mcp__mcpmessage__mcpmessage_send";

const formatEcho = (message) => `echo '${JSON.stringify(message)}'`;
const formatNotification = (method, params) => formatEcho({ method, params: { threadId: "thread", ...params } });
const formatResponse = (result) => `printf '{"id":%s,"result":%s}\\n' "$id" '${JSON.stringify(result)}'`;

/** mcpmessage runs `codex exec`, and the plugin speaks JSON-RPC to `codex app-server`. */
const CODEX_SCRIPT = `case "$*" in
exec*)
  start_turn
  cat > /dev/null
  end_turn
  ${formatEcho({ type: "item.completed", item: { id: "1", type: "agent_message", text: REVIEW_TEXT } })}
  ${formatEcho({ type: "turn.completed", usage: { input_tokens: 9000, output_tokens: 100 } })} ;;
app-server)
  while read -r line; do
    id=\${line#'{"id":'} && id=\${id%%,*}
    case $line in
    *'"review/start"'*)
      start_turn
      ${formatResponse({ turn: { id: "turn", status: "inProgress" } })}
      end_turn
      ${formatNotification("item/completed", { item: { type: "exitedReviewMode", review: REVIEW_TEXT } })}
      ${formatNotification("turn/completed", { turn: { id: "turn", status: "completed" } })} ;;
    '{"id":'*) ${formatResponse({ thread: { id: "thread" } })} ;;
    esac
  done ;;
*"mcp list --json") echo '[]' ;;
--version) echo 'codex-cli 0.0.0' ;;
esac
`;

export async function run(report, bench) {
  await using stack = new AsyncDisposableStack();
  const targets = [await createProductTarget(createReviewSandbox(stack, bench))];
  if (bench.codexPlugin) targets.push(createPluginTarget(createReviewSandbox(stack, bench), bench.codexPlugin));

  const results = await measureInterleaved(targets, bench.quick ? 2 : 15, async ({ sandbox, openSession }) => {
    await using session = await openSession();
    const first = await measureAgentOverhead(sandbox, REVIEW_TEXT, session.requestReview);
    const later = await measureAgentOverhead(sandbox, REVIEW_TEXT, session.requestReview);
    const tokens = computeSum([...session.contextTexts, first.result].map((text) => countTokens(text)));
    return { before: first.before, after: first.after, first: first.total, later: later.total, tokens };
  });

  const [ours, plugin] = results;
  reportRow(report, { name: "Request to the start of the turn, p50", unit: "ms" }, targets, results, "before");
  reportRow(report, { name: "End of the turn to the result, p50", unit: "ms" }, targets, results, "after");
  for (const [field, name] of [["first", "A chat's first review"], ["later", "A later review"]]) {
    reportRow(report, { name: `${name}: overhead, p50`, unit: "ms" }, targets, results, field);
    if (!plugin) continue;
    report({ name: `${name}: overhead, to the plugin's`, unit: "x", ...checkAtMost(0.5, ours[field] / plugin[field]) });
  }
  const row = { name: "A first review in one call, added to the lead's context", unit: "tokens" };
  reportRow(report, row, targets, results, "tokens");
  report({ ...row, ...checkAtMost(700, ours.tokens) });
}

function createReviewSandbox(stack, bench) {
  const sandbox = stack.use(createBenchmarkSandbox(bench));
  const repository = createRepositoryFactory(sandbox).init("project");
  Deno.writeTextFileSync(join(repository, "total.js"), "for (let i = 1; i < items.length; i++) sum += items[i - 1];\n");
  installStandInClient(sandbox, "codex", CODEX_SCRIPT);
  return sandbox;
}

/** A session is a chat that has not registered. Claude Code loads only the schema of `send` without a tool search. */
async function createProductTarget(sandbox) {
  await sandbox.run(["agent", "add", "codex"]);
  await sandbox.run(["agent", "limits", "--max-per-hour", "100"]);
  const input = { to: "codex", text: "Review my changes", diff: true, request: true, wait: 50 };

  async function openSession() {
    const chat = await connectStdioChat(sandbox, { output: "text" });
    const { tools } = await chat.client.listTools();
    const { description, inputSchema } = tools.find(({ name }) => SEND_TOOL_NAME.endsWith(name));
    return {
      contextTexts: [
        JSON.stringify({ name: SEND_TOOL_NAME, description, input_schema: inputSchema }),
        JSON.stringify({ name: SEND_TOOL_NAME, input }),
      ],
      requestReview: () => chat.send(input),
      [Symbol.asyncDispose]: () => chat.close(),
    };
  }
  return { name: "mcpmessage", sandbox, openSession };
}

/**
 * `/codex:review --wait` expands to a prompt, for which the lead makes one Bash call. The first review starts a broker
 * that keeps Codex running until the SessionEnd hook stops it.
 */
function createPluginTarget(sandbox, checkoutDirectory) {
  const pluginRoot = join(checkoutDirectory, "plugins", "codex");
  const nodePath = findProgramPath("node");
  assert.ok(nodePath, "--codex-plugin-cc requires node on the PATH.");
  const runScript = (name, args) =>
    bindSandboxCommand(sandbox, [nodePath, join(pluginRoot, "scripts", name)])
      .run(args, { env: { TMPDIR: sandbox.root, CLAUDE_PLUGIN_DATA: join(sandbox.home, "plugin") } });
  const prompt = Deno.readTextFileSync(join(pluginRoot, "commands", "review.md"))
    .replace(/^---\n.*?\n---\n/s, "").replaceAll("$ARGUMENTS", "--wait");
  const command = prompt.match(/^node .*/m)[0];

  const openSession = () => ({
    contextTexts: [prompt, JSON.stringify({ name: "Bash", input: { command } })],
    requestReview: () => runScript("codex-companion.mjs", ["review", "--wait"]),
    [Symbol.asyncDispose]: () => runScript("session-lifecycle-hook.mjs", ["SessionEnd"]),
  });
  return { name: "codex-plugin-cc", sandbox, openSession };
}
