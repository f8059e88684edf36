/** Finds an agent's client program, and runs it for short queries such as `--version`. */
import type { InstalledClient } from "../clients/run_adapter.ts";
import type { Environment } from "../util/environment.ts";
import { CLIENT_QUERY_TIMEOUT_MS } from "../limits.ts";
import { AppError } from "../util/app_error.ts";
import { type AgentDefinition, getAgentClient } from "./definitions.ts";
import { getClientConfiguration } from "./environment.ts";
import { pipeProcessLines } from "./process_output.ts";
import { resolveProgramCommand, spawnProcessTree } from "./process_tree.ts";
import { redactSecrets } from "./secrets.ts";

/** The fields of a definition that determine which program runs, and with which variables. */
export type ClientDefinition = Pick<AgentDefinition, "name" | "client" | "env" | "explicitVariables">;

export interface ProgramContext {
  readonly home: string;
  /** Default: `home`, so that no repository's settings apply. */
  readonly cwd?: string;
  readonly signal?: AbortSignal;
}

/** Throws if the client's program is not on the definition's PATH. */
export function getInstalledClient(
  definition: ClientDefinition,
  { home, cwd = home, signal }: ProgramContext,
): InstalledClient {
  const client = getAgentClient(definition);
  const command = requireClientCommand(definition);

  async function runProgram(args: readonly string[], extraEnv?: Environment): Promise<string> {
    const timeout = AbortSignal.timeout(CLIENT_QUERY_TIMEOUT_MS);
    const tree = spawnProcessTree([...command, ...args], {
      cwd,
      env: { ...definition.env, ...extraEnv },
      signal: AbortSignal.any(signal ? [signal, timeout] : [timeout]),
    });
    const stdoutLines: string[] = [];
    const stderrLines: string[] = [];
    const { success, code } = await pipeProcessLines(tree, "", {
      onStdoutLine: (line) => stdoutLines.push(`${line}\n`),
      onStderrLine: (line) => line.trim() && stderrLines.push(line),
    });
    if (success) return stdoutLines.join("");
    const cause = timeout.aborted
      ? `no result within ${CLIENT_QUERY_TIMEOUT_MS / 1000} s`
      : stderrLines.slice(-3).join(" ") || `exit code ${code}`;
    const message = `"${client.program} ${args.slice(-3).join(" ")}" failed: ${cause}`;
    throw new AppError("bad_settings", redactSecrets(message, definition));
  }

  return { ...getClientConfiguration(client, home, definition.env), command, runProgram };
}

export function requireClientCommand(definition: ClientDefinition): string[] {
  const { program } = getAgentClient(definition);
  const command = resolveProgramCommand(program, definition.env);
  if (command) return command;
  throw new AppError(
    "not_found",
    `The program "${program}" is not on the PATH. Install it, and run "mcpmessage agent renew ${definition.name}" ` +
      "where it works.",
  );
}
