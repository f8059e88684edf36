/** Adds, finds and removes a managed setting in a file that also has the user's settings. */
import { isDeepStrictEqual } from "node:util";
import type { ClientSetting } from "../client_adapter.ts";
import { decodeHookCommand } from "../hooks/hook_command.ts";
import type { SettingsFile } from "./settings_file.ts";
import { isRecord, type KeyPath } from "./format.ts";

/** Matches a hook command that `setup` wrote, with any program path, or that the user wrote. */
const MANAGED_HOOK_PATTERN = / hook --client \S+ --(db|remote) |\bmcpmessage(\.cmd)?['"]? hook\b/;

/** Adds `setting` to `file`. Returns whether `file` changed. */
export function addSetting(file: SettingsFile, setting: ClientSetting): boolean {
  const { keyPath, value } = setting;
  if (isEmptyListSetting(setting)) return removeSetting(file, setting);
  if (typeof value === "object") assertSettingShape(file, setting);
  if (hasSetting(file, setting)) return false;
  if (typeof value === "bigint") file.set(keyPath, value);
  else if (Array.isArray(value)) addItems(file, keyPath, value);
  else addFields(file, keyPath, value);
  return true;
}

/** Whether the setting is a list that must have no managed items. */
export function isEmptyListSetting({ value }: ClientSetting): boolean {
  return Array.isArray(value) && value.length === 0;
}

export function hasSetting(file: SettingsFile, { keyPath, value }: ClientSetting): boolean {
  if (typeof value === "bigint") return file.get(keyPath) !== undefined;
  if (!Array.isArray(value)) {
    return Object.entries(value).every(([key, field]) => isEqualValue(file.get([...keyPath, key]), field));
  }
  return listMissingItems(file, keyPath, value).length === 0 && listStaleItems(file, keyPath, value).length === 0;
}

/** Removes a managed setting from `file`. Returns whether `file` changed. */
export function removeSetting(file: SettingsFile, { keyPath, value }: ClientSetting): boolean {
  const paths = Array.isArray(value)
    ? listManagedItems(file, keyPath, value)
    : listManagedFields(file, keyPath, Object.keys(value));
  for (const path of paths.toReversed()) file.set(path, undefined);
  for (let depth = keyPath.length; depth > 0 && paths.length > 0; depth--) {
    if (isEmptyContainer(file.get(keyPath.slice(0, depth)))) file.set(keyPath.slice(0, depth), undefined);
  }
  return paths.length > 0;
}

/** A hook in an event's list, or in a group nested in that list. */
export interface HookEntry {
  readonly fields: Readonly<Record<string, unknown>>;
  readonly indexes: readonly number[];
  readonly isManaged: boolean;
  /** The command line. Set only for a managed command hook. */
  readonly line?: string;
}

export function listHookEntries(list: unknown, parentIndexes: readonly number[] = []): HookEntry[] {
  return (Array.isArray(list) ? list : []).flatMap((fields, index) => {
    if (!isRecord(fields)) return [];
    const indexes = [...parentIndexes, index];
    if (Array.isArray(fields.hooks)) return listHookEntries(fields.hooks, indexes);
    return { fields, indexes, isManaged: isManagedHook(fields), line: findManagedCommand(fields) };
  });
}

/** Returns the managed command line of `item`, if any. Kiro stores a hook's command in `action`. */
function findManagedCommand(item: Record<string, unknown>): string | undefined {
  const { command } = isRecord(item.action) ? item.action : item;
  return typeof command === "string" && MANAGED_HOOK_PATTERN.test(decodeHookCommand(command)) ? command : undefined;
}

function assertSettingShape(file: SettingsFile, { keyPath, value }: ClientSetting): void {
  for (let depth = 1; depth <= keyPath.length; depth++) {
    const actual = file.get(keyPath.slice(0, depth));
    const needsList = depth === keyPath.length && Array.isArray(value);
    if (actual === null) file.set(keyPath.slice(0, depth), undefined);
    if (actual === undefined || actual === null || (needsList ? Array.isArray(actual) : isRecord(actual))) continue;
    throw file.createError(`its ${keyPath.slice(0, depth).join(".")} is not ${needsList ? "a list" : "an object"}`);
  }
}

/** Preserves the user's extra fields, unless the existing entry specifies a URL instead of a command. */
function addFields(file: SettingsFile, keyPath: KeyPath, value: object): void {
  const actual = file.get(keyPath);
  if (!isRecord(actual) || ("command" in value && !("command" in actual))) return file.set(keyPath, value);
  for (const [key, field] of Object.entries(value)) {
    if (!isEqualValue(actual[key], field)) file.set([...keyPath, key], field);
  }
}

/** Writes a new item at the index of the stale item that it replaces, because Codex trusts hooks by index. */
function addItems(file: SettingsFile, keyPath: KeyPath, expected: readonly unknown[]): void {
  const missing = listMissingItems(file, keyPath, expected);
  for (const path of listStaleItems(file, keyPath, expected).toReversed()) {
    file.set(path, path.length === keyPath.length + 1 ? missing.shift() : undefined);
  }
  for (const item of missing) file.set([...keyPath, getArrayItems(file, keyPath).length], item);
}

function listMissingItems(file: SettingsFile, keyPath: KeyPath, expected: readonly unknown[]): unknown[] {
  return expected.filter((item) => !getArrayItems(file, keyPath).some((actual) => isEqualValue(actual, item)));
}

function listStaleItems(file: SettingsFile, keyPath: KeyPath, expected: readonly unknown[]): KeyPath[] {
  return listManagedItems(file, keyPath, expected).filter((path) =>
    !expected.some((item) => isEqualValue(file.get(path), item))
  );
}

/** For a hook group that also has the user's hooks, returns the paths of the managed hooks and not of the group. */
function listManagedItems(file: SettingsFile, keyPath: KeyPath, expected: readonly unknown[]): KeyPath[] {
  return getArrayItems(file, keyPath).flatMap((item, index): KeyPath[] => {
    if (expected.some((managedItem) => isEqualValue(item, managedItem)) || isManagedHook(item)) {
      return [[...keyPath, index]];
    }
    const group = [...keyPath, index, "hooks"];
    const nestedPaths = listManagedItems(file, group, []);
    return nestedPaths.length > 0 && nestedPaths.length === getArrayItems(file, group).length
      ? [[...keyPath, index]]
      : nestedPaths;
  });
}

function isManagedHook(item: unknown): boolean {
  return isRecord(item) &&
    (findManagedCommand(item) !== undefined || /^mcpmessage_(attach|hook)$/.test(String(item.tool)));
}

/** Root-level fields apply to the whole file, so they are removed only if the file has no other keys. */
function listManagedFields(file: SettingsFile, keyPath: KeyPath, keys: string[]): KeyPath[] {
  if (keyPath.length > 0) return file.get(keyPath) === undefined ? [] : [keyPath];
  const actual = Object.keys(file.get([]) as object);
  return actual.every((key) => keys.includes(key)) ? actual.map((key) => [key]) : [];
}

function getArrayItems(file: SettingsFile, keyPath: KeyPath): unknown[] {
  const actual = file.get(keyPath);
  return Array.isArray(actual) ? actual : [];
}

function isEmptyContainer(value: unknown): boolean {
  return typeof value === "object" && value !== null && Object.keys(value).length === 0;
}

/** `structuredClone` restores the prototype that parsed objects lack. TOML integers are parsed as bigints. */
function isEqualValue(actual: unknown, expected: unknown): boolean {
  const isSameNumber = typeof actual === "bigint" && Number(actual) === expected;
  return isSameNumber || isDeepStrictEqual(structuredClone(actual), expected);
}
