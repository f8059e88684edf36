import { createClaudeCodeDriver, createCodexDriver, runSetup } from "./drivers.ts";

/** The absence of activity emits no event. A wake takes a small fraction of this delay. */
export const IDLE_OBSERVATION_MS = 4_000;

/** Claude Code as "backend" and Codex as "devops", both registered and idle. Each is a model and its session. */
export async function startIdleChatPair(sandbox, ...setupOptions) {
  const drivers = { backend: createClaudeCodeDriver(sandbox), devops: createCodexDriver(sandbox) };
  await runSetup(sandbox, "claude-code", "codex", ...setupOptions);
  return await Promise.all(Object.entries(drivers).map(([name, driver]) => startIdleChat(driver, name)));
}

export async function startIdleChat({ model, open }, name) {
  const chat = { ...model, ...await open() };
  await chat.type("Please register");
  await chat.call("register_chat", { name });
  await chat.endTurn();
  return chat;
}
