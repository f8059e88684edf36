// @ts-types="@modelcontextprotocol/sdk/shared/stdio"
import { ReadBuffer, serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
// @ts-types="@modelcontextprotocol/sdk/shared/transport"
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { Buffer } from "node:buffer";

/** The number of trailing stderr characters that are kept for the error message if the server exits. */
const MAX_STDERR_CHARS = 2_000;
/** The time between closing the server's stdin and killing the server. */
const EXIT_TIMEOUT_MS = 4_000;

export interface ServerLaunchOptions {
  /** The program and its arguments. */
  readonly command: readonly string[];
  /** The server's whole environment: nothing is inherited. */
  readonly env: Readonly<Record<string, string>>;
  /** Default: the current directory. */
  readonly cwd?: string;
}

/**
 * JSON lines to and from a server's process. The SDK's own transport calls `require`, for which the bundler makes
 * every command of the package load node:module, and that doubles a hook's start-up.
 */
export class ChildProcessTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onerror?: Transport["onerror"];
  onclose?: Transport["onclose"];
  /** The last `MAX_STDERR_CHARS` characters of the server's stderr. */
  stderr = "";
  readonly #launch: ServerLaunchOptions;
  #running?: { child: Deno.ChildProcess; stdin: WritableStreamDefaultWriter<Uint8Array>; ended: Promise<void> };

  constructor(launch: ServerLaunchOptions) {
    this.#launch = launch;
  }

  start(): Promise<void> {
    const { command: [program, ...args], env, cwd } = this.#launch;
    const streams = { stdin: "piped", stdout: "piped", stderr: "piped" } as const;
    const child = new Deno.Command(program, { args, cwd, env, clearEnv: true, ...streams }).spawn();
    const ended = Promise.allSettled([this.#readMessages(child), this.#readStderr(child), child.status])
      .then(() => this.onclose?.());
    this.#running = { child, stdin: child.stdin.getWriter(), ended };
    return Promise.resolve();
  }

  async send(message: JSONRPCMessage): Promise<void> {
    // Ignore a write error: `onclose` fails the call after the server's stderr has been read completely.
    await this.#running?.stdin.write(new TextEncoder().encode(serializeMessage(message))).catch(() => {});
  }

  async close(): Promise<void> {
    if (!this.#running) return;
    const { child, stdin, ended } = this.#running;
    const timer = setTimeout(() => child.kill("SIGKILL"), EXIT_TIMEOUT_MS);
    stdin.close().catch(() => {});
    await child.status;
    clearTimeout(timer);
    await ended;
  }

  async #readMessages({ stdout }: Deno.ChildProcess): Promise<void> {
    const buffer = new ReadBuffer();
    for await (const chunk of stdout) {
      buffer.append(Buffer.from(chunk));
      for (let message; (message = buffer.readMessage());) this.onmessage?.(message);
    }
  }

  async #readStderr({ stderr }: Deno.ChildProcess): Promise<void> {
    for await (const text of stderr.pipeThrough(new TextDecoderStream())) {
      this.stderr = (this.stderr + text).slice(-MAX_STDERR_CHARS);
    }
  }
}
