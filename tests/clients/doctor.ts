import assert from "node:assert/strict";

/** Runs `doctor` and returns its diagnostics by level. */
export async function runDoctor(sandbox, options) {
  const { code, stdout } = await sandbox.run(["doctor", "--json"], options);
  const { ok, checks } = JSON.parse(stdout);
  assert.equal(code, ok ? 0 : 1);
  const listByLevel = (expectedLevel) =>
    checks.filter(({ level }) => level === expectedLevel).map(({ subject, text }) => `${subject}: ${text}`).join("\n");
  return { passed: listByLevel("ok"), warnings: listByLevel("warning"), failures: listByLevel("failure") };
}

/** Records trust in every hook of hooks.json, as Codex does when the user gives it. */
export function trustCodexHooks(sandbox) {
  const records = Object.entries(sandbox.settings(".codex/hooks.json").hooks).flatMap(([event, [{ hooks }]]) =>
    hooks.map((_, index) => {
      const key = `${sandbox.path(".codex/hooks.json")}:${event.replace(/\B[A-Z]/g, "_$&").toLowerCase()}:0:${index}`;
      return `\n[hooks.state.${JSON.stringify(key)}]\ntrusted_hash = "sha256:0"\n`;
    })
  );
  sandbox.write(".codex/config.toml", sandbox.text(".codex/config.toml") + records.join(""));
}
