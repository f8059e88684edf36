// Starts the real clients in a sandbox. Their own settings only point them at a scripted model and skip first-run
// dialogs: all that concerns mail is written by `mcpmessage setup`.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { collectLines } from "../support/lines.ts";
import { waitUntil } from "../support/timeouts.ts";
import { startMockModel } from "./model.ts";

assert.ok(Deno.networkInterfaces().every(({ name }) => name === "lo"), 'Run scenarios with "deno task test:clients".');

export const CLIENT_DRIVERS = {
  "claude-code": createClaudeCodeDriver,
  codex: createCodexDriver,
  gemini: createGeminiDriver,
  copilot: createCopilotDriver,
};

export async function runSetup(sandbox, ...args) {
  const { code, stdout, stderr } = await sandbox.run(["setup", "--approve-all", ...args]);
  assert.equal(code, 0, stdout + stderr);
}

export function createClaudeCodeDriver(sandbox) {
  const model = startMockModel(sandbox, "Claude Code");
  const env = { ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: model.url };
  return {
    model,
    env,
    command: (...args) => waitForOutput(spawnClient(sandbox, "claude", args, env)),
    once: (prompt, ...args) => waitForOutput(spawnClient(sandbox, "claude", ["-p", prompt, ...args], env)),
    resume: (prompt) => waitForOutput(spawnClient(sandbox, "claude", ["-p", "--continue", prompt], env)),
    /** A session that stays open between turns. */
    open() {
      const args = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];
      const child = spawnClient(sandbox, "claude", args, env, "piped");
      const input = child.stdin.getWriter();
      const output = collectLines(child.stdout);
      const countTurns = () => output.all.filter((line) => JSON.parse(line).type === "result").length;

      async function type(content) {
        const line = JSON.stringify({ type: "user", message: { role: "user", content } });
        await input.write(new TextEncoder().encode(`${line}\n`));
      }

      async function runUntilIdle(step) {
        const before = countTurns();
        await step();
        await waitUntil(() => countTurns() > before, "Claude Code to become idle");
      }

      return {
        type,
        endTurn: () => runUntilIdle(model.endTurn),
        clear: () => runUntilIdle(() => type("/clear")),
        compact: () => runUntilIdle(() => type("/compact").then(() => model.endTurn("<summary>Little.</summary>"))),
      };
    },
  };
}

export function createCodexDriver(sandbox) {
  const model = startMockModel(sandbox, "Codex");
  const env = { MOCK_KEY: "dummy", TERM: "xterm-256color", LANG: "C.UTF-8" };
  writeFile(
    join(sandbox.home, ".codex/config.toml"),
    // By default Codex starts a turn without an MCP server that takes over 1 s to start, as on a loaded machine.
    `model_provider = "mock"
mcp_optional_startup_grace_ms = 30000

[model_providers.mock]
name = "mock"
base_url = "${model.url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"

[projects."${sandbox.project}"]
trust_level = "trusted"
`,
  );
  const exec = ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"];
  const { runTmux, shows } = createTmuxTerminal(sandbox, "Codex", env);

  async function type(text) {
    await runTmux("set-buffer", text, ";", "paste-buffer", "-p");
    await shows(new RegExp(`› ${text}`));
    await runTmux("send-keys", "Enter");
  }

  return {
    model,
    env,
    once: (prompt, ...args) => waitForOutput(spawnClient(sandbox, "codex", [...exec, ...args, prompt], env)),
    resume: (prompt) => waitForOutput(spawnClient(sandbox, "codex", [...exec, "resume", "--last", prompt], env)),
    /** The terminal interface, in which the hooks are trusted as a user would. */
    async open(...args) {
      await runTmux("new-session", "-d", "-x", "160", "-y", "50", "codex", ...args);
      await shows(/Trust all/i);
      // The dialog ignores keys for a moment after it has appeared.
      await waitUntil(async () => {
        if (!/› 1\. Review hooks/.test(await runTmux("capture-pane", "-p"))) return true;
        await runTmux("send-keys", "Down");
        await shows(/› 2\. Trust all/, 1_000).catch(() => {});
      }, "the hook dialog to take a key");
      await runTmux("send-keys", "Enter");
      await shows(/for shortcuts/);
      return {
        type,
        async endTurn() {
          const text = `Finished ${crypto.randomUUID()}`;
          await model.endTurn(text);
          await shows(new RegExp(`^(?![^]*esc to interrupt)[^]*${text}`));
        },
      };
    },
  };
}

export function createGeminiDriver(sandbox) {
  const model = startMockModel(sandbox, "Gemini CLI");
  const env = { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: model.url };
  const settings = { security: { auth: { selectedType: "gemini-api-key" } }, model: { name: "gemini-2.5-pro" } };
  writeFile(join(sandbox.home, ".gemini/settings.json"), JSON.stringify(settings, null, 2));
  writeFile(join(sandbox.home, ".gemini/trustedFolders.json"), JSON.stringify({ [sandbox.project]: "TRUST_FOLDER" }));
  return {
    model,
    env,
    once: (prompt, ...args) => waitForOutput(spawnClient(sandbox, "gemini", ["-p", prompt, ...args], env)),
    resume: (prompt) => waitForOutput(spawnClient(sandbox, "gemini", ["--resume", "latest", "-p", prompt], env)),
  };
}

export function createCopilotDriver(sandbox) {
  const model = startMockModel(sandbox, "Copilot CLI");
  const env = {
    COPILOT_OFFLINE: "true",
    COPILOT_PROVIDER_BASE_URL: `${model.url}/v1`,
    COPILOT_PROVIDER_API_KEY: "dummy",
    COPILOT_MODEL: "m",
  };
  const run = (...args) => waitForOutput(spawnClient(sandbox, "copilot", [...args, "--allow-tool", "mcpmessage"], env));
  return {
    model,
    env,
    once: (prompt, ...args) => run("-p", prompt, ...args),
    resume: (prompt) => run("--continue", "-p", prompt),
  };
}

export function createOpencodeDriver(sandbox) {
  const model = startMockModel(sandbox, "opencode");
  const options = { baseURL: `${model.url}/v1`, apiKey: "dummy" };
  const models = { m: { modalities: { input: ["text", "image"], output: ["text"] } } };
  const provider = { mock: { npm: "@ai-sdk/openai-compatible", options, models } };
  writeFile(join(sandbox.home, ".config/opencode/opencode.jsonc"), JSON.stringify({ model: "mock/m", provider }));
  return { model, once: (prompt) => waitForOutput(spawnClient(sandbox, "opencode", ["run", prompt], {})) };
}

/** A tmux server for the terminal interface of the client `title`. `shows` waits for `pattern` on its screen. */
export function createTmuxTerminal(sandbox, title, clientEnv) {
  const env = { TERM: "xterm-256color", LANG: "C.UTF-8", ...clientEnv };
  const runTmux = (...args) =>
    waitForOutput(spawnClient(sandbox, "tmux", ["-S", join(sandbox.root, "tmux"), ...args], env));

  async function shows(pattern, ms = undefined) {
    let screen;
    await waitUntil(
      async () => pattern.test(screen = await runTmux("capture-pane", "-p")),
      `${title} to show ${pattern}`,
      ms,
    )
      .catch((error) => assert.fail(`${error.message}\n${screen}`));
    return screen;
  }

  return { runTmux, shows };
}

/** The end of the scenario's namespace ends whatever this starts. */
export function spawnClient(sandbox, program, args, env, stdin = "null") {
  return new Deno.Command(program, {
    args,
    cwd: sandbox.project,
    clearEnv: true,
    env: { ...sandbox.env, PATH: Deno.env.get("PATH"), ...env },
    stdin,
    stdout: "piped",
  }).spawn();
}

async function waitForOutput(child) {
  const { success, stdout } = await child.output();
  const text = new TextDecoder().decode(stdout);
  assert.ok(success, text);
  return text;
}

export function writeFile(path, text) {
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeTextFileSync(path, text);
}
