import { antigravityAdapter } from "./adapters/antigravity.ts";
import { claudeCodeAdapter } from "./adapters/claude_code/client_adapter.ts";
import { claudeDesktopAdapter } from "./adapters/claude_desktop.ts";
import type { ClientAdapter } from "./client_adapter.ts";
import { codexAdapter } from "./adapters/codex/client_adapter.ts";
import { copilotAdapter } from "./adapters/copilot.ts";
import { cursorAdapter } from "./adapters/cursor.ts";
import { geminiAdapter } from "./adapters/gemini/client_adapter.ts";
import { kiroAdapter } from "./adapters/kiro.ts";
import { opencodeAdapter } from "./adapters/opencode/client_adapter.ts";

/** The adapters of all supported clients. */
export const CLIENT_ADAPTERS: readonly ClientAdapter[] = [
  claudeCodeAdapter,
  codexAdapter,
  copilotAdapter,
  geminiAdapter,
  antigravityAdapter,
  kiroAdapter,
  cursorAdapter,
  opencodeAdapter,
  claudeDesktopAdapter,
];
