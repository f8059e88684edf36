// Files in a sandbox's home directory, by their path from there.
import assert from "node:assert/strict";
import { dirname, join, relative, sep } from "node:path";
import { parse as parseToml } from "smol-toml";
import { createSandbox } from "../support/sandbox.ts";

export const ALL_CLIENTS = [
  "claude-code",
  "codex",
  "copilot",
  "gemini",
  "antigravity",
  "kiro",
  "cursor",
  "opencode",
  "claude-desktop",
];

/** Runs `setup`, which must succeed, and returns its output. */
export async function runSetup(sandbox, ...args) {
  const { code, stdout, stderr } = await sandbox.run(["setup", ...args]);
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  return stdout;
}

/** A sandbox with these files in its home. `../bin` is on its PATH. */
export function createSandboxWithFiles(files = {}) {
  const sandbox = createSandbox();
  const getExtension = (name) => Deno.build.os === "windows" && name.startsWith("../bin/") ? ".exe" : "";
  const path = (name) => join(sandbox.home, name + getExtension(name));
  const text = (name) => Deno.readTextFileSync(path(name));

  function write(name, content, options = {}) {
    Deno.mkdirSync(dirname(path(name)), { recursive: true });
    Deno.writeFileSync(path(name), typeof content === "string" ? new TextEncoder().encode(content) : content, options);
  }

  function snapshot(directory = sandbox.home) {
    return Object.fromEntries([...Deno.readDirSync(directory)].flatMap(({ name, isDirectory }) => {
      const file = join(directory, name);
      if (/^(deno(\.exe)?|machine|notify\.json)$/.test(name)) return [];
      return isDirectory
        ? Object.entries(snapshot(file))
        : [[relative(sandbox.home, file).replaceAll(sep, "/"), Deno.readTextFileSync(file)]];
    }));
  }

  for (const [name, content] of Object.entries(files)) write(name, content);
  return Object.assign(sandbox, {
    path,
    text,
    write,
    /** The text of every file but Deno, the machine's id and the choice of a notifier. */
    snapshot,
    settings: (name) => name.endsWith(".toml") ? structuredClone(parseToml(text(name))) : JSON.parse(text(name)),
  });
}

/** The stdout of a command that is run in the sandbox. */
export async function captureStdout(sandbox, [program, ...args], input = "") {
  const options = { args, cwd: sandbox.project, clearEnv: true, env: sandbox.env, stdin: "piped", stdout: "piped" };
  const child = new Deno.Command(program, options).spawn();
  await new Blob([input]).stream().pipeTo(child.stdin);
  return new TextDecoder().decode((await child.output()).stdout);
}
