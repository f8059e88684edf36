/** Builders for the conditions that client adapters define on user settings. */
import type { Environment } from "../../util/environment.ts";
import { type BlockingSetting, SERVER_NAME, type SettingCondition } from "../client_adapter.ts";

type ValuePredicate = SettingCondition["matchesValue"];

/** A dot-separated key path, and a predicate on its value. */
type SettingRule = readonly [dottedPath: string, predicate: ValuePredicate];

export function createConditions(files: readonly string[], ...rules: SettingRule[]): SettingCondition[] {
  return [...new Set(files)].flatMap((file) =>
    rules.map(([keyPath, matchesValue]) => ({ file, keyPath: keyPath.split("."), matchesValue }))
  );
}

export function createBlockingSettings(
  files: readonly string[],
  rules: Partial<Record<BlockingSetting["blockedFeature"], SettingRule[]>>,
): BlockingSetting[] {
  return Object.entries(rules).flatMap(([stops, list]) =>
    createConditions(files, ...list).map((condition) => ({
      ...condition,
      blockedFeature: stops as BlockingSetting["blockedFeature"],
    }))
  );
}

export function createEqualsPredicate(expected: unknown): ValuePredicate {
  return (value) => value === expected;
}

/** Returns a predicate for a list with an item that matches `entry`. The default matches `SERVER_NAME` or `*`. */
export function createIncludesPredicate(entry = new RegExp(`^(${SERVER_NAME}|\\*)$`, "i")): ValuePredicate {
  return (value) => Array.isArray(value) && value.some((item) => entry.test(item?.serverName ?? String(item)));
}

/** Matches an allow list that omits the mcpmessage server. */
export const excludesServer: ValuePredicate = (value) => Array.isArray(value) && !createIncludesPredicate()(value);

/** Matches a list that contains an mcpmessage tool name without a server prefix. */
export const includesMailTool: ValuePredicate = createIncludesPredicate(new RegExp(`^(${SERVER_NAME}_|\\*$)`));

/** Matches a tool allow list that omits a tool that mail requires. */
export const excludesRequiredTool: ValuePredicate = (value) =>
  Array.isArray(value) && ["register_chat", "send", "inbox"].some((tool) => !value.includes(`${SERVER_NAME}_${tool}`));

/** Returns the directory of a client's system-wide settings. */
export function getSystemSettingsDirectory(
  env: Environment,
  directories: Record<"darwin" | "windows" | "other", string>,
): string {
  const { os } = Deno.build;
  const directory = directories[os === "darwin" || os === "windows" ? os : "other"];
  return env.MCPMESSAGE_SYSTEM_ROOT ? env.MCPMESSAGE_SYSTEM_ROOT + directory.replace(/^C:/, "") : directory;
}

/** Returns conditions for the fields with which several clients disable an `mcpServers` entry or some of its tools. */
export function createDisabledServerConditions(...files: string[]): BlockingSetting[] {
  const entry = `mcpServers.${SERVER_NAME}`;
  return createBlockingSettings(files, {
    server: [[`${entry}.disabled`, createEqualsPredicate(true)]],
    tools: [[`${entry}.disabledTools`, includesMailTool]],
  });
}
