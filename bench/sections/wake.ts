// Hooks and waking, with this process in the place of Claude Code and a socket of its own in the sandbox.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { withTimeout } from "../../tests/support/timeouts.ts";
import { SMALL_BODY } from "../bodies.ts";
import { checkAtMost, reportRow } from "../metrics.ts";
import { bindSandboxCommand, createBenchmarkSandbox } from "../launch.ts";
import {
  computeMedian,
  measureDeliveryLatency,
  measureDuration,
  measureInterleaved,
  repeatAction,
} from "../measure.ts";

const SESSION = "00000000-0000-4000-8000-000000000001";

export async function run(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  const path = join(sandbox.root, "inbox.sock");
  using socket = Deno.listen({ transport: "unix", path });
  const env = {
    CLAUDE_CODE_MESSAGING_SOCKET: path,
    CLAUDE_CODE_MESSAGING_TOKEN: "bench",
    CLAUDE_CODE_SESSION_ID: SESSION,
    CLAUDE_PID: String(Deno.pid),
  };
  const args = ["--wake", "--wake-budget", "1000"];
  const reader = await connectStdioChat(sandbox, { name: "reader", clientName: "claude-code", args, env });
  const sender = await connectStdioChat(sandbox, { name: "sender" });
  const send = () => sender.send({ to: "reader", text: SMALL_BODY });

  const input = JSON.stringify({
    hook_event_name: "UserPromptSubmit",
    session_id: SESSION,
    transcript_path: join(sandbox.home, `${SESSION}.jsonl`),
    cwd: sandbox.project,
    prompt: "Go on.",
  });
  const runHookCommand = () => sandbox.run(["hook", "--client", "claude-code", "--wake"], { input, env });

  async function waitForWake() {
    const connection = await socket.accept();
    assert.match(await new Response(connection.readable).text(), /mcpmessage_inbox/);
  }
  const samples = await repeatAction(bench.quick ? 10 : 100, async () => {
    const ms = await measureDeliveryLatency(send, withTimeout(waitForWake(), "a wake"));
    await reader.inbox();
    await sleep(10);
    return ms;
  });
  report({ name: "Send to wake written, p50", unit: "ms", value: computeMedian(samples) });
  report({ name: "Send to wake written, at worst", unit: "ms", ...checkAtMost(50, Math.max(...samples)) });

  const bare = bindSandboxCommand(sandbox, bench.floors.hook);
  const subjects = [{ name: "mcpmessage", start: runHookCommand }, { name: "floor", start: () => bare.run([]) }];
  const results = await measureInterleaved(subjects, 5 * bench.rounds, async ({ start }) => ({
    ms: await measureDuration(async () => assert.equal(await start(), "")),
  }));
  reportRow(report, { name: "A hook with no mail", unit: "ms" }, subjects, results, "ms");
  report({
    name: "A hook with no mail, to bare Deno with KV",
    unit: "x",
    ...checkAtMost(2, results[0].ms / results[1].ms),
  });

  // A failing hook also prints nothing, so verify that this one read the chat's mail.
  await send();
  assert.match(await runHookCommand(), /1 unread/);
}
