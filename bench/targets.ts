// The stdio servers that are measured side by side, behind one interface and all through the official SDK client.
//
// A contender's `open()` gives a fresh, empty installation:
//   start()     a new process, connected and initialized
//   join(chat, name)   makes it a chat: { address, send(to, text), nextMail() }
//   sink()      the address of a recipient that never reads, so that sending is measured alone
//   daemons     the ids of processes that it needs beside its chats
import assert from "node:assert/strict";
import { connectStdioChat } from "../tests/support/chat.ts";
import { collectLines } from "../tests/support/lines.ts";
import { withTimeout } from "../tests/support/timeouts.ts";
import { bindSandboxCommand, createBenchmarkSandbox } from "./launch.ts";

/** Makes a baseline write the product's keys. */
export const SAME_KEYS_FLAG = "--same-keys";

export function createProductTarget(bench, command = bench.installed ? bench.product : bench.sourceChat) {
  return createTarget("mcpmessage", bench, command, () => ({
    async join(chat, name) {
      await chat.register({ name });
      return { address: name, send: (to, text) => chat.send({ to, text }), nextMail: () => chat.inbox({ wait: 50 }) };
    },
  }));
}

/** It stores and never delivers, so it has no `nextMail`. */
export function createBaselineTarget(bench, ...flags) {
  return createTarget("floor", bench, [...bench.floors.stdio, ...flags], () => ({
    join: (chat, name) => ({ address: name, send: (to, text) => chat.call("send", { to, text }) }),
  }));
}

/** The baseline that delivers, from any chat to the one named "reader". */
export function createRelayBaselineTarget(bench, ...flags) {
  return createTarget("floor", bench, [...bench.floors.relay, ...flags], () => ({
    async join(chat, name) {
      if (name === "reader") await chat.call("watch", {});
      return {
        address: name,
        send: (to, text) => chat.call("send", { to, text }),
        nextMail: () => chat.call("inbox", {}),
      };
    },
  }));
}

/** Lists the peers whose launch commands were given. `pollMs` is each peer's default poll interval. */
export function listPeerTargets(bench) {
  return [
    bench.claudePeers &&
    { ...createTarget("claude-peers", bench, bench.claudePeers.server, createClaudePeersTarget), pollMs: 1000 },
    bench.agentBus && { ...createTarget("agent-bus", bench, bench.agentBus, createAgentBusTarget), pollMs: 50 },
  ].filter(Boolean);
}

/** Opens an installation of each contender. `stack` removes them. */
export function openTargets(stack, targets) {
  return Promise.all(targets.map((target) => target.open(stack)));
}

function createTarget(name, bench, command, prepare) {
  async function open(stack) {
    const sandbox = stack.use(createBenchmarkSandbox(bench, command));
    const { join, env, sink, daemons = [] } = await prepare(sandbox, bench);
    const start = () => connectStdioChat(sandbox, { output: "text", env });
    async function chat(name) {
      const started = await start();
      return { ...await join(started, name), pid: started.child.pid };
    }
    return { ...this, start, join, chat, daemons, sink: sink ?? (async () => (await chat("sink")).address) };
  }
  return { name, open };
}

/** Returns all text blocks of a tool result. agent-bus can append a second one, with guidance for the model. */
export function listResultTexts({ content }) {
  return content.map(({ text }) => text);
}

/** Like `chat.call`, for a result with any number of text blocks. */
export async function callPeerTool(chat, tool, args) {
  const result = await chat.raw(tool, args);
  const text = listResultTexts(result).join("\n");
  assert.ok(!result.isError, text);
  return text;
}

function createAgentBusTarget() {
  return {
    async join(chat, name) {
      await callPeerTool(chat, "register", { name, team: "bench" });
      return {
        address: name,
        send: (to, message) => callPeerTool(chat, "send", { from: name, to, message }),
        nextMail: () => callPeerTool(chat, "inbox", { agent: name, wait_s: 50 }),
      };
    },
  };
}

async function createClaudePeersTarget(sandbox, bench) {
  const port = findFreePort();
  const env = { CLAUDE_PEERS_PORT: String(port), DO_NOT_TRACK: "1" };
  const broker = bindSandboxCommand(sandbox, bench.claudePeers.broker).spawn([], { env, stdout: "null" });
  await withTimeout(collectLines(broker.stderr).find(/listening/), "the broker of claude-peers");
  return {
    env,
    daemons: [broker.pid],
    async join(chat) {
      const registered = /Registered as peer (\w+)/;
      return {
        address: (await withTimeout(chat.stderr.find(registered), "the id of a peer")).match(registered)[1],
        send: (to_id, message) => chat.call("send_message", { to_id, message }),
        nextMail: () =>
          new Promise((resolve) => {
            chat.client.fallbackNotificationHandler = ({ params }) => Promise.resolve(resolve(params.content));
          }),
      };
    },
    // Its chats fetch their mail unasked, which would slow the broker. So this recipient has no process.
    async sink() {
      const peer = { pid: Deno.pid, cwd: sandbox.project, git_root: null, tty: null, summary: "" };
      const response = await fetch(`http://127.0.0.1:${port}/register`, { method: "POST", body: JSON.stringify(peer) });
      assert.equal(response.status, 200);
      return (await response.json()).id;
    },
  };
}

function findFreePort() {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}
