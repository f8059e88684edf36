import { runScenario } from "./scenario_runner.ts";

const SCENARIOS = {
  "Claude Code registers, sends, reads, hears of mail on a prompt and keeps its name on resume": [
    "mail",
    "claude-code",
  ],
  "Codex registers, sends, reads, hears of mail on a prompt and keeps its name on resume": ["mail", "codex"],
  "Gemini CLI registers, sends, reads, hears of mail on a prompt and keeps its name on resume": ["mail", "gemini"],
  "Copilot CLI registers, sends, reads, hears of mail on a prompt and keeps its name on resume": ["mail", "copilot"],
  "opencode registers, sends and reads, naming its chat in each call": ["shared"],
  "with the plugin each opencode session is its own chat, is woken with its own rights, and is resumed": ["plugin"],
  "a busy Codex hears of a request after its next tool call, once": ["busy", "codex"],
  "a busy Gemini CLI hears of a request after its next tool call, once": ["busy", "gemini"],
  "a busy Copilot CLI hears of a request after its next tool call, once": ["busy", "copilot"],
  "a Codex that has quit is not woken": ["quit"],
  "idle Claude Code and idle Codex are woken by each other and answer": ["wake"],
  "two chats that keep asking each other stop at the budget": ["budget"],
  "Claude Code keeps its name through /compact and /clear, and can still be woken": ["clear"],
  "a resumed Codex is woken before its model has called a tool": ["resume"],
  "Claude Code exchanges mail over HTTP with a chat token": ["http"],
};

for (const [sentence, scenario] of Object.entries(SCENARIOS)) {
  Deno.test(sentence, async () => void await runScenario(scenario));
}
