// Fakes of the parts of Claude Code and Codex that mcpmessage communicates with, all inside a sandbox.
import assert from "node:assert/strict";
import { createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { connectStdioChat } from "../support/chat.ts";
import { waitUntil } from "../support/timeouts.ts";

const IS_WINDOWS = Deno.build.os === "windows";

/** Runs the hook as a client would, and returns its parsed output, if any. */
export async function runHook(sandbox, args, input, env = {}) {
  const { code, stdout, stderr } = await sandbox.run(["hook", ...args], { input: JSON.stringify(input), env });
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  return stdout ? JSON.parse(stdout) : undefined;
}

/** Returns the text that a hook's output passes to the model. */
export const getHookText = (output) => output?.hookSpecificOutput?.additionalContext ?? output?.reason;

/** One Claude Code process: its inbox socket, its server and its hooks. `args` go to both of the latter. */
export function startFakeClaude(sandbox, session = crypto.randomUUID(), args = ["--wake"], more = {}) {
  // On macOS a socket path is limited to 103 bytes, of which the temporary directory takes more than half.
  const name = crypto.randomUUID().slice(0, 8);
  const path = IS_WINDOWS ? `\\\\.\\pipe\\mcpmessage-test-${name}` : join(sandbox.root, name);
  const writes = [];
  const listener = createServer(async (connection) => {
    writes.push((await text(connection)).trim().split("\n").map((line) => JSON.parse(line)));
  }).listen(path);
  sandbox.defer(() => new Promise((resolve) => listener.close(resolve)));
  const env = { CLAUDE_CODE_MESSAGING_SOCKET: path, CLAUDE_CODE_MESSAGING_TOKEN: "socket-token", ...more };
  const notices = () => writes.map(([, { message }]) => message.content);

  return {
    env,
    /** The lines of each connection to the socket. */
    writes,
    notices,
    woken: (count) => waitUntil(() => notices()[count - 1], `wake number ${count}`),
    server: (options = {}) =>
      connectStdioChat(sandbox, {
        clientName: "claude-code",
        args,
        env: { ...env, CLAUDE_CODE_SESSION_ID: session },
        ...options,
      }),
    hook(hook_event_name, fields = {}) {
      const input = { hook_event_name, session_id: session, cwd: sandbox.project, ...fields };
      return runHook(sandbox, ["--client", "claude-code", ...args], input, env);
    },
  };
}

/** One Codex thread, with a `codex` program that logs its arguments. */
export function startFakeCodex(sandbox, thread = crypto.randomUUID()) {
  const bin = Deno.makeTempDirSync({ dir: sandbox.root });
  const log = join(bin, "log");
  Deno.writeTextFileSync(log, "");
  if (IS_WINDOWS) writeCodexCmd(bin, log);
  else {Deno.writeTextFileSync(join(bin, "codex"), `#!/bin/sh\nprintf '%s|%s|%s\\n' "$@" >> '${log}'\n`, {
      mode: 0o755,
    });}
  const runs = () => Deno.readTextFileSync(log).split("\n").slice(0, -1).map((line) => line.split("|"));
  const asThread = { meta: { threadId: thread } };

  return {
    thread,
    /** The options of a call from this thread. */
    asThread,
    runs,
    woken: (count) => waitUntil(() => runs()[count - 1], `wake number ${count}`),
    async server(name, options = {}) {
      const chat = await connectStdioChat(sandbox, {
        clientName: "codex-mcp-client",
        args: ["--wake"],
        env: { PATH: bin },
        ...options,
      });
      if (name) await chat.register({ name }, asThread);
      return chat;
    },
    hook: (hook_event_name, fields = {}) =>
      runHook(sandbox, ["--client", "codex", "--wake"], { hook_event_name, session_id: thread, ...fields }),
  };
}

/** As npm installs it on Windows. */
function writeCodexCmd(bin, log) {
  const script = `Deno.writeTextFileSync(${JSON.stringify(log)}, Deno.args.join("|") + "\\n", { append: true });`;
  Deno.writeTextFileSync(join(bin, "codex.js"), script);
  Deno.writeTextFileSync(join(bin, "codex.cmd"), `@"${Deno.execPath()}" run -A --no-config "%~dp0codex.js" %*\r\n`);
}
