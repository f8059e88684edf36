/**
 * Runs a client's server and hooks as the client would, and checks that a hook reports one message. MCPMESSAGE_TRIAL
 * maps each configured mailbox to a scratch mailbox, so the test passes only if both specify the same mailbox.
 */
import { join } from "node:path";
import type { ClientAdapter, ClientHandshake } from "../../clients/client_adapter.ts";
import {
  createFailureDiagnostic,
  createOkDiagnostic,
  createWarningDiagnostic,
  type Diagnostic,
} from "../../clients/diagnostic.ts";
import { HOOK_TIMEOUT_SECONDS } from "../../clients/hooks/common_protocol.ts";
import { getHookShell } from "../../clients/hooks/hook_command.ts";
import { listProgramPaths } from "../../clients/program_paths.ts";
import type { CommandHook, LaunchCommand } from "../../clients/settings/installed_settings.ts";
import { createCallContext, OWNER } from "../../mail/model/call_context.ts";
import { connectStdioServer, type ServerLaunchOptions } from "../../mcp/client.ts";
import { createLocalMailboxClient } from "../../operations/mailbox_client.ts";
import { operations } from "../../operations/operations.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { runWithTimeout } from "../../util/async.ts";
import type { Environment } from "../../util/environment.ts";
import { buildShellInvocation } from "../../util/shell.ts";
import { VERSION } from "../../version.ts";
import { openMailboxWithProgress } from "../open_mailbox.ts";
import { createMinimalEnvironment, runInTemporaryDirectory } from "./test_environment.ts";

/** The server startup timeout of Codex, which is the shortest among the clients. */
const STARTUP_TIMEOUT_MS = 10_000;
const REGISTER_TOOL_NAME = "mcpmessage_register_chat";
const TEST_CHAT_NAME = "trial";

interface SmokeTestContext {
  readonly client: ClientAdapter;
  readonly handshake: ClientHandshake;
  readonly conversation: string;
  readonly directory: string;
  readonly env: Record<string, string>;
}

/** `remediation` is appended to the text of a warning or failure. */
export function runSmokeTest(
  client: ClientAdapter,
  server: LaunchCommand,
  hooks: readonly CommandHook[],
  shellEnv: Environment,
  remediation: string,
): Promise<Diagnostic> {
  return runInTemporaryDirectory(undefined, (directory) => {
    const conversation = crypto.randomUUID();
    const handshake = client.createHandshake(conversation, shellEnv);
    const env = { ...createMinimalEnvironment(shellEnv), ...handshake.env, MCPMESSAGE_TRIAL: directory };
    return simulateClientSession({ client, handshake, conversation, directory, env }, server, hooks, remediation)
      .catch((error) => createFailureDiagnostic(`${toAppError(error).message.replace(/\.?$/, ".")} ${remediation}`));
  });
}

async function simulateClientSession(
  context: SmokeTestContext,
  launch: LaunchCommand,
  hooks: readonly CommandHook[],
  remediation: string,
): Promise<Diagnostic> {
  const { handshake, directory } = context;
  const env = { ...context.env, ...launch.env, MCPMESSAGE_TRIAL: directory };
  const serverLaunch = { command: launch.argv, env, cwd: launch.cwd ?? directory };
  // An older version would ignore MCPMESSAGE_TRIAL and open the real mailbox.
  const version = await readServerVersion(serverLaunch);
  if (version && version !== VERSION) {
    return createWarningDiagnostic(`It runs version ${version}, not ${VERSION}. ${remediation}`);
  }
  const [server, startMs] = await measureDuration(() =>
    connectStdioServer(serverLaunch, handshake.name, STARTUP_TIMEOUT_MS)
  );
  try {
    const started = `Its server starts in ${startMs} ms`;
    const mailbox = [...Deno.readDirSync(directory)].find(({ name }) => name.endsWith(".kv"));
    // A server in a container or on another machine does not receive MCPMESSAGE_TRIAL, and uses its real mailbox.
    if (!mailbox || !(await server.listTools()).some(({ name }) => name === REGISTER_TOOL_NAME)) {
      return createOkDiagnostic(`${started}.`);
    }

    const [start, registered] = ["start", "registered"].map((kind) => hooks.find((hook) => hook.kind === kind));
    if (start) await runHook(context, start);
    const { text, isError } = await server.callTool(REGISTER_TOOL_NAME, {
      name: TEST_CHAT_NAME,
      groups: [TEST_CHAT_NAME],
    }, handshake.meta);
    if (isError) throw new AppError("round_trip", `Its server registers no chat: ${text}`);
    if (registered) await runHook(context, registered, { tool_name: REGISTER_TOOL_NAME, tool_response: text });
    await sendGroupMessage(join(directory, mailbox.name));
    const [hookOutput, hookMs] = await measureDuration(async () => start && await runHook(context, start));
    const otherHooks = new Map(hooks.filter(({ line }) => line !== start?.line).map((hook) => [hook.line, hook]));
    for (const hook of otherHooks.values()) await runHook(context, hook);
    if (!start) return createOkDiagnostic(`${started}.`);
    if (hookOutput?.includes("1 unread message")) {
      return createOkDiagnostic(`${started}, and its hook tells of mail in ${hookMs} ms.`);
    }
    return createFailureDiagnostic(
      `Its ${start.event} hook runs, but says nothing of mail that waits for its server. ${remediation}`,
    );
  } finally {
    await server.close();
  }
}

async function readServerVersion(
  { command: [program, ...args], env, cwd }: ServerLaunchOptions,
): Promise<string | undefined> {
  const options = { env, cwd, clearEnv: true, stdin: "null", signal: AbortSignal.timeout(STARTUP_TIMEOUT_MS) } as const;
  const { stdout } = await new Deno.Command(program, { args: [...args, "--version"], ...options }).output();
  return /^mcpmessage (\S+)/.exec(new TextDecoder().decode(stdout))?.[1];
}

/** Sends to a group, because group messages trigger no wake and so cannot reach the real client. */
async function sendGroupMessage(db: string): Promise<void> {
  const mailbox = await openMailboxWithProgress(db);
  const mailboxClient = createLocalMailboxClient(mailbox, createCallContext(OWNER, { kind: "command" }));
  try {
    await mailboxClient.call(operations.register, { name: "doctor" });
    await mailboxClient.call(operations.send, { to: [`#${TEST_CHAT_NAME}`], text: "trial" });
  } finally {
    await mailboxClient.close();
    mailbox.store.close();
  }
}

/** Returns the hook's stdout. A hook always exits with 0, so any output on stderr counts as a failure. */
async function runHook(context: SmokeTestContext, { line, event }: CommandHook, fields = {}): Promise<string> {
  const { client, handshake, conversation: id, directory: cwd, env } = context;
  const shell = getHookShell(client);
  const shellProgram = shell === "powershell" ? listProgramPaths("pwsh", env)[0] : handshake.shell;
  const { program, ...launch } = buildShellInvocation(shell, line, env, shellProgram);
  const streams = { stdin: "piped", stdout: "piped", stderr: "piped" } as const;
  const child = new Deno.Command(program, { ...launch, ...streams, cwd, env, clearEnv: true }).spawn();
  const input = { hook_event_name: event, session_id: id, conversation_id: id, conversationId: id, cwd, ...fields };
  new Blob([JSON.stringify(input)]).stream().pipeTo(child.stdin).catch(() => {});
  const createHookError = (cause: string) => new AppError("round_trip", `Its ${event} hook fails (${cause}).`);
  const handleTimeout = () => (child.kill("SIGKILL"), createHookError(`no answer in ${HOOK_TIMEOUT_SECONDS} s`));
  const { code, stdout, stderr } = await runWithTimeout(child.output(), HOOK_TIMEOUT_SECONDS * 1000, handleTimeout);
  // Windows PowerShell writes its progress records to stderr.
  const errorOutput = new TextDecoder().decode(stderr).replace(/#< CLIXML|<Objs .*S="progress".*/g, "").trim();
  if (code !== 0 || errorOutput) throw createHookError(errorOutput.split("\n")[0] || `exit code ${code}`);
  return new TextDecoder().decode(stdout);
}

async function measureDuration<T>(work: () => Promise<T>): Promise<[T, number]> {
  const start = performance.now();
  return [await work(), Math.round(performance.now() - start)];
}
