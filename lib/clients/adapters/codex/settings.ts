/** Reads the user's Codex settings, and formats the settings that a run overrides. */
import type { ClientConfiguration } from "../../run_adapter.ts";

export function readCodexSetting({ settingsDirectory, readSetting }: ClientConfiguration, ...path: string[]): unknown {
  return readSetting(`${settingsDirectory}/config.toml`, path);
}

/** Returns one `-c` option for each top-level key of `settings`. Codex merges tables with the user's. */
export function formatConfigOverrides(settings: object): string[] {
  return Object.entries(settings).flatMap(([key, value]) => ["-c", `${key}=${formatInlineToml(value)}`]);
}

/** Formats `value` as inline TOML, which differs from JSON only in the syntax of tables. */
function formatInlineToml(value: unknown): string {
  if (typeof value !== "object" || Array.isArray(value)) return JSON.stringify(value);
  const fields = Object.entries(Object(value));
  return `{${fields.map(([key, field]) => `${JSON.stringify(key)}=${formatInlineToml(field)}`).join(",")}}`;
}
