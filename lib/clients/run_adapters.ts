import { claudeCodeRunAdapter } from "./adapters/claude_code/run_adapter.ts";
import { codexRunAdapter } from "./adapters/codex/run_adapter.ts";
import { geminiRunAdapter } from "./adapters/gemini/run_adapter.ts";
import { opencodeRunAdapter } from "./adapters/opencode/run_adapter.ts";
import type { RunAdapter } from "./run_adapter.ts";

/** The adapters of the clients that can enforce an agent's permissions, by client id. */
export const RUN_ADAPTERS: Readonly<Record<string, RunAdapter>> = {
  "claude-code": claudeCodeRunAdapter,
  "codex": codexRunAdapter,
  "gemini": geminiRunAdapter,
  "opencode": opencodeRunAdapter,
};
