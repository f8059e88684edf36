import type { Environment } from "../util/environment.ts";

/** AI clients set one of these variables for the commands that they run. Some clients also allocate a terminal. */
const CLIENT_VARIABLES = [
  ...["CLAUDECODE", "CODEX_THREAD_ID", "CODEX_SANDBOX", "GEMINI_CLI", "OPENCODE", "CURSOR_AGENT"],
  ...["COPILOT_CLI", "COPILOT_AGENT_SESSION_ID", "KIRO_SESSION_ID", "ANTIGRAVITY_AGENT", "AI_AGENT"],
];

export function hasTerminal(): boolean {
  return Deno.stdin.isTerminal() || Deno.stdout.isTerminal();
}

/** Whether a human appears to have typed the command. This prevents mistakes, not deliberate impersonation. */
export function isInteractiveUser(env: Environment): boolean {
  return hasTerminal() && !isStartedByClient(env);
}

/**
 * Returns the id of the Codex thread whose shell runs this command. No other client's shell distinguishes a sub-agent
 * from its parent, and a nested client inherits the outer client's variables.
 */
export function findCodexThreadId(env: Environment): string | undefined {
  const hasOtherClient = CLIENT_VARIABLES.some((name) => env[name] && !/^(CODEX_|AI_AGENT$)/.test(name));
  return hasOtherClient ? undefined : env.CODEX_THREAD_ID || undefined;
}

export function isStartedByClient(env: Environment): boolean {
  return CLIENT_VARIABLES.some((name) => env[name]);
}
