/** Reads the mcpmessage entries in a client's settings, whether `setup` or the user wrote them. */
import type { HookEvent } from "../../mail/model/hook_event.ts";
import type { ClientAdapter, ClientSetting } from "../client_adapter.ts";
import { getHookShell, splitCommandLine } from "../hooks/hook_command.ts";
import { buildClientSettings, type UserEnvironment } from "./install.ts";
import { SettingsFile } from "./settings_file.ts";
import { isRecord } from "./format.ts";
import { type HookEntry, listHookEntries } from "./merge.ts";

/** A command with which a client starts mcpmessage. */
export interface LaunchCommand {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly cwd?: string;
}

/** An mcpmessage hook in a client's settings. */
export interface InstalledHook extends HookEntry {
  readonly file: string;
  /** The client's name for the event. `kind` is the corresponding `HookEvent` type. */
  readonly event: string;
  readonly kind?: HookEvent["event"];
}

/** An installed hook that runs a command line. */
export type CommandHook = InstalledHook & { readonly line: string };

export interface InstalledSettings {
  readonly entry?: Readonly<Record<string, unknown>>;
  /** `undefined` if there is no server entry, or if the entry specifies a URL. */
  readonly server?: LaunchCommand;
  readonly hooks: InstalledHook[];
  readonly commandHooks: CommandHook[];
  /** The launch commands of the server and of each command hook. */
  readonly launches: LaunchCommand[];
}

/** Returns `undefined` if the client's settings have no mcpmessage server entry or hook. */
export function readInstalledSettings(
  client: ClientAdapter,
  userEnvironment: UserEnvironment,
): InstalledSettings | undefined {
  const settings = buildClientSettings(client, userEnvironment);
  const entryValue = readSettingValue(settings[0]);
  const entry = isRecord(entryValue) ? entryValue : undefined;
  const hooks = settings.filter(isHookList).flatMap((list) => listInstalledHooks(client, list));
  if (!entry && hooks.length === 0) return undefined;
  const server = entry?.command === undefined ? undefined : parseServerLaunch(entry);
  const commandHooks = hooks.filter((hook): hook is CommandHook => hook.line !== undefined);
  const hookLaunches = commandHooks.map(({ line }) => ({
    argv: splitCommandLine(line, getHookShell(client)),
    env: {},
  }));
  return { entry, server, hooks, commandHooks, launches: [...server ? [server] : [], ...hookLaunches] };
}

export function isHookList({ purpose, keyPath }: ClientSetting): boolean {
  return purpose === "hooks" && keyPath.length > 0;
}

/** Kiro has one hook list for all events, in which each hook specifies its event in `trigger`. */
function listInstalledHooks(client: ClientAdapter, list: ClientSetting): InstalledHook[] {
  return listHookEntries(readSettingValue(list)).filter(({ isManaged: isOurs }) => isOurs).map((hook) => {
    const event = String(hook.fields.trigger ?? list.keyPath.at(-1));
    return { ...hook, file: list.file, event, kind: client.hooks?.events[event] };
  });
}

function readSettingValue({ file, keyPath }: ClientSetting): unknown {
  return new SettingsFile(file).get(keyPath);
}

function parseServerLaunch({ command, args = [], env, environment, cwd }: Record<string, unknown>): LaunchCommand {
  const variables = Object.entries(env ?? environment ?? {}).map(([name, value]) => [name, String(value)]);
  return { argv: [command, args].flat().map(String), env: Object.fromEntries(variables), cwd: cwd?.toString() };
}
