/** Plans and saves the changes that `setup` makes to one client's settings. */
import { existsSync } from "node:fs";
import { join, normalize } from "node:path";
import type { Environment } from "../../util/environment.ts";
import { DEFAULT_WAKE_BUDGET, MAX_CONFIGURABLE_WAIT_SECONDS } from "../../limits.ts";
import type { ClientAdapter, ClientSetting, InstallationConfig } from "../client_adapter.ts";
import { formatHookCommand, getHookShell } from "../hooks/hook_command.ts";
import { listProgramPaths } from "../program_paths.ts";
import { SettingsFile } from "./settings_file.ts";
import { listMatchingSettings, lookUpSetting } from "./lookup.ts";
import { addSetting, hasSetting, isEmptyListSetting, listHookEntries, removeSetting } from "./merge.ts";

const TOOLS_BY_APPROVAL_CATEGORY: InstallationConfig["tools"] = {
  reading: ["mcpmessage_list_chats", "mcpmessage_inbox", "mcpmessage_thread", "mcpmessage_read"],
  sending: ["mcpmessage_register_chat", "mcpmessage_send"],
};

/** The client's tool call timeout, which must exceed the longest long poll. */
const CALL_TIMEOUT_SECONDS = MAX_CONFIGURABLE_WAIT_SECONDS + 60;

/** The home directory and environment that locate a user's settings. */
export interface UserEnvironment {
  readonly home: string;
  readonly env: Environment;
}

/** The options of one `setup` invocation. */
export interface SetupOptions {
  /** The command line that starts mcpmessage. */
  readonly program: readonly string[];
  /** The command-line arguments that select the mailbox. */
  readonly mailbox: readonly string[];
  /** The wake budget, or `undefined` if waking is disabled. */
  readonly wakeBudget?: number;
  readonly checksEdits?: boolean;
}

/** A file that has been edited but not yet saved, and the settings that changed it. */
export interface SettingsChange {
  readonly file: SettingsFile;
  readonly settings: ClientSetting[];
  /** Whether all of the settings were removed. */
  readonly isRemoval: boolean;
}

export function isClientInstalled(client: ClientAdapter, { home, env }: UserEnvironment): boolean {
  const { program, markerFiles: traces = ["."] } = client;
  return traces.some((trace) => existsSync(join(client.getSettingsDirectory(home, env), trace))) ||
    (!!program && listProgramPaths(program, env).length > 0);
}

/** Returns the managed settings for `client`. Without options, the result serves only to locate installed settings. */
export function buildClientSettings(
  client: ClientAdapter,
  { home, env }: UserEnvironment,
  setupOptions?: SetupOptions,
): ClientSetting[] {
  const { wakeBudget, checksEdits = false } = setupOptions ?? {};
  const [program, mailbox] = [setupOptions?.program, setupOptions?.mailbox].map((words = []) =>
    words.map(normalizeSlashes)
  );
  const waking = formatWakeOptions(wakeBudget);
  const waiting = client.timeout ? [`--max-wait=${MAX_CONFIGURABLE_WAIT_SECONDS}`] : [];
  const server = [...program, ...mailbox, ...waiting, ...client.wakes ? waking : []];
  const shell = getHookShell(client);
  const hook = formatHookCommand([...program, "hook", "--client", client.id, ...mailbox, ...waking], shell);
  const [entry, ...others] = client.buildSettings(
    { server, hook, shell, wakeBudget, checksEdits, hasUserHooks, tools: TOOLS_BY_APPROVAL_CATEGORY },
    home,
    env,
  );
  return [addCallTimeout(entry, client), ...others].map((setting) => ({ ...setting, file: normalize(setting.file) }));
}

/** Windows accepts both separators, and no Windows shell treats a forward slash as an escape character. */
function normalizeSlashes(word: string): string {
  return Deno.build.os === "windows" ? word.replaceAll("\\", "/") : word;
}

function hasUserHooks(file: string): boolean {
  return Object.values(lookUpSetting(file, ["hooks"]) ?? {}).some((list) =>
    listHookEntries(list).some(({ isManaged: isOurs }) => !isOurs)
  );
}

function addCallTimeout(entry: ClientSetting, { timeout }: ClientAdapter): ClientSetting {
  if (!timeout) return entry;
  return { ...entry, value: { ...entry.value as object, [timeout.field]: CALL_TIMEOUT_SECONDS * timeout.perSecond } };
}

function formatWakeOptions(budget: number | undefined): string[] {
  if (budget === undefined) return [];
  return ["--wake", ...budget === DEFAULT_WAKE_BUDGET ? [] : [`--wake-budget=${budget}`]];
}

export function hasPlugin(client: ClientAdapter, userEnvironment: UserEnvironment): boolean {
  return buildClientSettings(client, userEnvironment).some(({ purpose, file }) =>
    purpose === "plugin" && existsSync(file)
  );
}

/** Whether the client still asks the user before a chat registers or sends. */
export function requiresSendApproval(client: ClientAdapter, userEnvironment: UserEnvironment): boolean {
  if (client.listBlanketApprovals?.(userEnvironment.home, userEnvironment.env).flatMap(listMatchingSettings).length) {
    return false;
  }
  const approvals = buildClientSettings(client, userEnvironment).filter(({ purpose }) => purpose === "sending");
  return !approvals.every((setting) => hasSetting(new SettingsFile(setting.file), setting));
}

/** Saves all files in `changes`, or none if one fails. */
export function saveSettingsChanges(changes: readonly SettingsChange[]): void {
  for (const [index, { file }] of changes.entries()) {
    try {
      file.save();
    } catch (error) {
      for (const saved of changes.slice(0, index)) saved.file.restore();
      throw error;
    }
  }
}

export function planSettingsAddition(settings: readonly ClientSetting[]): SettingsChange[] {
  return planChanges(settings, addSetting);
}

export function planSettingsRemoval(settings: readonly ClientSetting[]): SettingsChange[] {
  return planChanges(settings.toReversed(), removeSetting).toReversed();
}

/** Edits every file in memory before any is saved, so that a parse error leaves all files unchanged. */
function planChanges(
  settings: readonly ClientSetting[],
  edit: (file: SettingsFile, setting: ClientSetting) => boolean,
): SettingsChange[] {
  return [...Map.groupBy(settings, ({ file }) => file)].flatMap(([path, group]) => {
    const file = new SettingsFile(path);
    const changed = group.filter((setting) => edit(file, setting));
    const removes = edit === removeSetting || changed.every(isEmptyListSetting);
    return file.isModified ? [{ file, settings: changed, isRemoval: removes }] : [];
  });
}
