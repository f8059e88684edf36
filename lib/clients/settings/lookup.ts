/** Read-only access to a client's settings. */
import { AppError } from "../../util/app_error.ts";
import type { SettingCondition } from "../client_adapter.ts";
import { SettingsFile } from "./settings_file.ts";
import { isRecord, type KeyPath } from "./format.ts";

interface SettingMatch {
  readonly keyPath: string[];
  readonly value: unknown;
}

/** Returns `undefined` if `file` is unreadable. For a managed file, the code that edits it reports the error. */
export function lookUpSetting(file: string, keyPath: KeyPath): unknown {
  try {
    return new SettingsFile(file).get(keyPath);
  } catch (error) {
    if (error instanceof AppError) return undefined;
    throw error;
  }
}

/** Returns the settings in `file` that match `keyPath` and `matchesValue`. */
export function listMatchingSettings({ file, keyPath, matchesValue }: SettingCondition): SettingMatch[] {
  return keyPath.reduce(
    (matches, pattern) => matches.flatMap((parent) => listMatchingChildren(parent, pattern)),
    [{ keyPath: [], value: lookUpSetting(file, []) }] as SettingMatch[],
  ).filter(({ value }) => matchesValue(value));
}

function listMatchingChildren({ keyPath, value }: SettingMatch, pattern: string): SettingMatch[] {
  const matches = (key: string) => pattern.endsWith("*") ? key.startsWith(pattern.slice(0, -1)) : key === pattern;
  if (!isRecord(value)) return [];
  return Object.keys(value).filter(matches).map((key) => ({ keyPath: [...keyPath, key], value: value[key] }));
}
