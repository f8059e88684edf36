// Installs pinned copies of the real clients from npm, once, into a cache directory outside the repository.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import process from "node:process";

const PINNED = [
  "@anthropic-ai/claude-code@2.1.361",
  "@openai/codex@0.182.0",
  "@google/gemini-cli@0.72.0",
  `opencode-linux-${process.arch}@1.19.6`,
  `@github/copilot-linux-${process.arch}@1.0.102`,
];

/** Installed apart from `PINNED`, because its program has the same name as that of opencode 1. */
const OPENCODE_2_PACKAGE = `@opencode/cli-linux-${process.arch}`;
const OPENCODE_2_VERSION = "2.2.5";

/** Returns a directory whose `bin` holds each client and the `node` that two of them need. */
export function installClients() {
  return installPackages(PINNED, async (modules) => ({
    claude: join(modules, `@anthropic-ai/claude-code-linux-${process.arch}/claude`),
    codex: join(modules, ".bin/codex"),
    gemini: join(modules, ".bin/gemini"),
    opencode: join(modules, `opencode-linux-${process.arch}/bin/opencode`),
    copilot: join(modules, `@github/copilot-linux-${process.arch}/copilot`),
    node: await runForStdout("node", ["-p", "process.execPath"]),
  }));
}

/** Returns a directory whose `bin` holds opencode 2. */
export function installOpencode2() {
  return installPackages([`${OPENCODE_2_PACKAGE}@${OPENCODE_2_VERSION}`], (modules) => ({
    opencode: join(modules, OPENCODE_2_PACKAGE, "bin/opencode"),
  }));
}

/** Installs `packages` once. `getPrograms` maps each name in `bin` to its target, given the `node_modules` path. */
async function installPackages(packages, getPrograms) {
  const cache = Deno.env.get("XDG_CACHE_HOME") ?? join(homedir(), ".cache");
  const directory = join(cache, "mcpmessage-test-clients", packages.map((name) => name.split("@").at(-1)).join("_"));
  Deno.mkdirSync(directory, { recursive: true });
  using lock = Deno.openSync(join(directory, "lock"), { create: true, write: true });
  await lock.lock(true);
  if (existsSync(join(directory, "bin"))) return directory;

  await runForStdout("npm", [
    "install",
    "--prefix",
    directory,
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
    ...packages,
  ]);
  const programs = await getPrograms(join(directory, "node_modules"));
  const draft = Deno.makeTempDirSync({ dir: directory });
  for (const [name, target] of Object.entries(programs)) Deno.symlinkSync(target, join(draft, name));
  Deno.renameSync(draft, join(directory, "bin"));
  return directory;
}

async function runForStdout(program, args) {
  const { success, stdout, stderr } = await new Deno.Command(program, { args }).output();
  assert.ok(success, new TextDecoder().decode(stderr));
  return new TextDecoder().decode(stdout).trim();
}
