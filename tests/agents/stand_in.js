// A stub of Claude Code's program. It logs its start to STAND_IN_LOG and executes the last message text as a script:
//   say      the final text (default: "ok")          calls   [tool, arguments] pairs, whose results it says
//   error    fails with this text                    exit    crashes with this code
//   until    waits for this file                     child   starts a process in a group of its own first
//   repeat   repeats the final text this often       ending  appends this text to it
//   draft    says this text first                    outages fails with HTTP 529 in this many starts
//   lingers  stays alive after its result, and writes this file when it has "saved" its conversation
//   uses     [tool, input] pairs that it prints as tool calls first, each with 50 tokens
//   limit    reports a usage limit while this file exists. The file holds the reset time in epoch milliseconds
//   turns    edits files, over several turns: see editing/turns.js
// Text that is not JSON is answered with "re: " and that text. A conversation is lost while LOG.lost exists.
// Loading `node:` modules would double the time to start.
import { delay } from "../../lib/util/async.ts";
import { pathExists } from "../../lib/util/files.ts";
import { playEditingTurn } from "./editing/turns.js";

const log = Deno.env.get("STAND_IN_LOG");
const getFlag = (name) => Deno.args.find((arg) => arg.startsWith(`--${name}=`))?.slice(name.length + 3);
const printEvent = (event) => console.log(JSON.stringify(event));

const prompt = await new Response(Deno.stdin.readable).text();
const text = [...prompt.matchAll(/^#\d+ from .*\n(`{3,})\n([^]*?)\n\1$/gm)].at(-1)?.[2] ?? "";

const resumed = getFlag("resume");
if (resumed && pathExists(`${log}.lost`)) {
  console.error(`No conversation found with session ID: ${resumed}`);
  Deno.exit(1);
}
const session_id = resumed ?? crypto.randomUUID();
const requested = text.startsWith("{") ? JSON.parse(text) : { say: `re: ${text}` };
const script = playEditingTurn(requested, prompt, `${log}.${session_id}`);
const child = script.child && new Deno.Command("/bin/sleep", { args: ["120"], detached: true }).spawn();
const start = {
  pid: Deno.pid,
  host: Deno.ppid,
  child: child?.pid,
  args: Deno.args,
  cwd: Deno.cwd(),
  env: Deno.env.toObject(),
};
Deno.writeTextFileSync(log, `${JSON.stringify({ ...start, prompt, text, session_id, resumed })}\n`, { append: true });
printEvent({ type: "system", subtype: "init", session_id });
const startCount = Deno.readTextFileSync(log).trim().split("\n").length;
if (script.draft && !resumed) printText(script.draft);
if (startCount <= script.outages) script.error = "API Error: 529 Overloaded";
if (script.limit && pathExists(script.limit)) {
  const resetsAt = Number(Deno.readTextFileSync(script.limit)) / 1000;
  printEvent({
    type: "rate_limit_event",
    rate_limit_info: { status: "rejected", resetsAt, rateLimitType: "five_hour" },
  });
  Object.assign(script, { error: "You've hit your 5-hour limit", apiError: "usage_limit_reached" });
}

for (const [name, input] of script.uses ?? []) {
  const message = {
    id: crypto.randomUUID(),
    content: [{ type: "tool_use", name, input }],
    usage: { input_tokens: 50 },
  };
  printEvent({ type: "assistant", session_id, message });
}
const results = script.calls ? await callTools(script.calls) : [];
while (script.until && !pathExists(script.until) && pathExists(log)) await delay(20);
if (script.exit) {
  console.error("Something broke.\n    at somewhere (file.js:1:1)");
  Deno.exit(script.exit);
}
const result = script.error ??
  (script.say ?? (results.join("\n") || "ok")).repeat(script.repeat ?? 1) + (script.ending ?? "");
if (!script.error) printText(result);
const usage = { input_tokens: 100, output_tokens: 20 };
printEvent({
  type: "result",
  session_id,
  result,
  api_error: script.apiError,
  is_error: "error" in script,
  usage,
  total_cost_usd: resumed ? 0.75 : 0.5,
});
if (script.lingers) {
  await delay(500);
  Deno.writeTextFileSync(script.lingers, "");
  await delay(120_000);
}
Deno.exit(script.error ? 1 : 0);

function printText(text) {
  const message = { id: crypto.randomUUID(), role: "assistant", model: "stand-in", content: [{ type: "text", text }] };
  printEvent({ type: "assistant", session_id, parent_tool_use_id: null, message });
}

async function callTools(calls) {
  const { command, args, env } = JSON.parse(Deno.readTextFileSync(getFlag("mcp-config"))).mcpServers.mcpmessage;
  const [{ createInterface }, { Readable }] = await Promise.all([import("node:readline"), import("node:stream")]);
  const server = new Deno.Command(command, { args, env, stdin: "piped", stdout: "piped" }).spawn();
  const [input, output] = [
    server.stdin.getWriter(),
    createInterface({ input: Readable.from(server.stdout) })[Symbol.asyncIterator](),
  ];
  let id = 0;
  async function sendRequest(method, params) {
    await input.write(new TextEncoder().encode(`${JSON.stringify({ jsonrpc: "2.0", id: ++id, method, params })}\n`));
    const { result, error } = JSON.parse((await output.next()).value);
    return error?.message ?? result.content?.[0].text;
  }
  await sendRequest("initialize", {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "claude-code", version: "1" },
  });
  const asked = Number(prompt.match(/reply_to (\d+)/)[1]);
  const said = [];
  for (const [tool, given] of calls) {
    // "asked" is the id of the mail that has started this run, and "again" is its text.
    const filled = Object.entries(given).map((
      [key, value],
    ) => [key, value === "asked" ? asked : value === "again" ? text : value]);
    said.push(await sendRequest("tools/call", { name: `mcpmessage_${tool}`, arguments: Object.fromEntries(filled) }));
  }
  return said;
}
