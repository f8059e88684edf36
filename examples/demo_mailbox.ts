// A temporary mailbox for the demo. Its processes get a cleared environment, a temporary HOME and a PATH without
// programs, so they cannot reach the user's mailbox, AI clients or notifier.
import { execFileSync } from "node:child_process";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { colorizeText, printLine } from "../lib/cli/output/terminal.ts";
import { connectStdioServer } from "../lib/mcp/client.ts";

const MAIN_ARGS = ["run", "-A", "--cached-only", fileURLToPath(new URL("../main.ts", import.meta.url))];

export interface Chat {
  /** Calls the tool `mcpmessage_<tool>`, prints the call and its result, and returns the result's text. */
  call(tool: string, args: Record<string, unknown>): Promise<string>;
}

export class DemoMailbox implements AsyncDisposable {
  readonly #resources = new AsyncDisposableStack();
  readonly #signal: AbortSignal;
  readonly #processOptions: { cwd: string; env: Record<string, string> };

  /** `signal` makes later calls throw, and stops the dashboard. */
  constructor(signal: AbortSignal) {
    const home = Deno.makeTempDirSync({ prefix: "mcpmessage-demo-" });
    this.#resources.defer(() => rm(home, { recursive: true, maxRetries: 10 }));
    this.#signal = signal;
    this.#processOptions = { cwd: join(home, "shop"), env: createEnvironment(home) };
    Deno.mkdirSync(this.#processOptions.cwd);
  }

  writeProjectFile(name: string, content: string): void {
    Deno.writeTextFileSync(join(this.#processOptions.cwd, name), content);
  }

  /** Starts an MCP server process, as an AI client does for each chat, and registers it as `name`. */
  async startChat(name: string, groups?: string[]): Promise<Chat> {
    const connection = await connectStdioServer({ command: [Deno.execPath(), ...MAIN_ARGS], ...this.#processOptions });
    this.#resources.defer(connection.close);
    const call: Chat["call"] = async (tool, args) => {
      this.#signal.throwIfAborted();
      printLine(colorizeText("bold", `${name} > ${tool} ${JSON.stringify(args)}`));
      const { text, isError } = await connection.callTool(`mcpmessage_${tool}`, args);
      if (isError) throw new Error(`The ${tool} call of chat "${name}" failed: ${text}`);
      printLine(`${text.replace(/^/gm, colorizeText("dim", `${name} < `))}\n`);
      return text;
    };
    await call("register_chat", { name, groups });
    return { call };
  }

  /** Runs `mcpmessage ui`, which prints its link, until the signal aborts. */
  async serveDashboard(): Promise<void> {
    this.#signal.throwIfAborted();
    const { success, code } = await new Deno.Command(Deno.execPath(), {
      ...this.#processOptions,
      args: [...MAIN_ARGS, "ui", "--no-open", "--port", "0"],
      clearEnv: true,
      signal: this.#signal,
    }).spawn().status;
    if (!success) throw new Error(`mcpmessage ui exited with code ${code}.`);
  }

  /** Stops the chats and deletes the mailbox. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.#resources.disposeAsync();
  }
}

function createEnvironment(home: string): Record<string, string> {
  const { denoDir } = JSON.parse(execFileSync(Deno.execPath(), ["info", "--json"], { encoding: "utf8" }));
  return {
    HOME: home,
    PATH: join(home, "bin"),
    // The module cache is shared, so that the chats download nothing.
    DENO_DIR: denoDir,
    DENO_NO_UPDATE_CHECK: "1",
    ...Deno.build.os === "windows" && { USERPROFILE: home, TEMP: home, SystemRoot: process.env.SystemRoot ?? "" },
  };
}

/** Runs `run` on a new mailbox, and then deletes the mailbox, also after an error or Ctrl-C. */
export async function withDemoMailbox(run: (mailbox: DemoMailbox) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  // npm and `deno task` forward signals, so one Ctrl-C can arrive several times. None may interrupt the cleanup.
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => controller.abort());
  try {
    await using mailbox = new DemoMailbox(controller.signal);
    await run(mailbox);
  } catch (error) {
    // Ctrl-C also stops the child processes, which fails their pending calls.
    if (!controller.signal.aborted) throw error;
  }
}
