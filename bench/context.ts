import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { SMALL_HEAP_FLAGS } from "../lib/program.ts";
import { MAIN_SCRIPT_PATH, PROJECT_ROOT } from "../tests/support/sandbox.ts";

/** The context of every section: the commands to measure, the duration, and a directory that lasts for the run. */
export async function createBenchmarkContext(options) {
  const directory = await Deno.makeTempDir({ prefix: "mcpmessage-bench-" });
  const deno = Deno.execPath();

  /** The installed product is a bundle, which starts faster than source, so the baselines are bundled too. */
  async function buildBaselineCommand(name) {
    const source = join(import.meta.dirname, "programs", `floor_${name}.ts`);
    if (!options.product) return [deno, "run", "-A", source];
    const bundle = join(directory, `floor_${name}.js`);
    const args = ["bundle", "--quiet", "--minify", "--output", bundle, source];
    const { success } = await new Deno.Command(deno, { args, cwd: PROJECT_ROOT }).spawn().status;
    if (!success) throw new Error(`${source} could not be bundled.`);
    return [deno, "run", "-A", "--unstable-kv", bundle];
  }

  return {
    directory,
    deno,
    product: splitCommand(options.product) ?? [deno, "run", "-A", MAIN_SCRIPT_PATH],
    installed: Boolean(options.product),
    /** A chat from the checkout, as `setup` starts it. */
    sourceChat: [deno, "run", "-A", ...SMALL_HEAP_FLAGS, MAIN_SCRIPT_PATH],
    floors: {
      stdio: await buildBaselineCommand("stdio"),
      relay: await buildBaselineCommand("relay"),
      http: await buildBaselineCommand("http"),
      hook: await buildBaselineCommand("hook"),
    },
    claudePeers: options["claude-peers"] &&
      { server: splitCommand(options["claude-peers"]), broker: splitCommand(options["claude-peers-broker"]) },
    agentBus: splitCommand(options["agent-bus"]),
    codexPlugin: options["codex-plugin-cc"] && resolve(options["codex-plugin-cc"]),
    headroom: splitCommand(options.headroom),
    quick: options.quick,
    rounds: options.quick ? 1 : 5,
    /** The duration of one round of load on a server. */
    loadMs: options.quick ? 200 : 500,
    [Symbol.asyncDispose]: () => Deno.remove(directory, { recursive: true }),
  };
}

/** Splits a command at unquoted spaces. Its paths are made absolute, because it runs in another directory. */
function splitCommand(command) {
  return command?.match(/"[^"]*"|'[^']*'|\S+/g)
    .map((word) => word.replace(/^(["'])(.*)\1$/, "$2"))
    .map((word) => /^[^-].*\//.test(word) && existsSync(word) ? resolve(word) : word);
}
