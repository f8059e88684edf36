/** Compares the installed settings with those that `setup` would write now for the same options. */
import { DEFAULT_WAKE_BUDGET } from "../../limits.ts";
import type { ClientAdapter, ClientSetting } from "../client_adapter.ts";
import {
  buildClientSettings,
  hasPlugin,
  planSettingsAddition,
  type SettingsChange,
  type SetupOptions,
  type UserEnvironment,
} from "./install.ts";

export interface SettingsComparison {
  /** The `setup` flags that reproduce the installed configuration. */
  readonly options: string[];
  readonly changes: SettingsChange[];
}

/** `server` and `hooks` are the arguments of the installed commands. Returns `undefined` for a user-written entry. */
export function compareInstalledSettings(
  client: ClientAdapter,
  userEnvironment: UserEnvironment,
  server: readonly string[],
  hooks: readonly string[],
): SettingsComparison | undefined {
  const setupOptions = parseSetupOptions(server, hooks);
  if (!setupOptions) return undefined;
  const [changesWithEditCheck, changesWithoutEditCheck] = [true, false].map((checksEdits) => {
    const [entry, ...others] = buildClientSettings(client, userEnvironment, { ...setupOptions, checksEdits });
    const shouldCompare = ({ purpose }: ClientSetting) =>
      purpose !== "sending" && (purpose !== "plugin" || hasPlugin(client, userEnvironment));
    return planSettingsAddition([preserveExtraOptions(entry, server), ...others.filter(shouldCompare)]);
  });
  const skipsEdits = changesWithoutEditCheck.length === 0 && changesWithEditCheck.length > 0;
  const { wakeBudget } = setupOptions;
  const options = [
    wakeBudget === undefined && (client.hooks || hasPlugin(client, userEnvironment)) && "--no-wake",
    wakeBudget !== undefined && wakeBudget !== DEFAULT_WAKE_BUDGET && `--wake-budget ${wakeBudget}`,
    skipsEdits && "--no-edit-check",
  ];
  return {
    options: options.filter((option) => typeof option === "string"),
    changes: skipsEdits ? [] : changesWithEditCheck,
  };
}

function parseSetupOptions(server: readonly string[], hooks: readonly string[]): SetupOptions | undefined {
  const mailboxFlagIndex = server.findIndex((word) => word === "--db" || word === "--remote");
  if (server[1] !== "run" || !/\bmain\.[jt]s$/.test(server[mailboxFlagIndex - 1])) return undefined;
  const words = [...server, ...hooks];
  const budget = words.find((word) => word.startsWith("--wake-budget="))?.split("=")[1] ?? DEFAULT_WAKE_BUDGET;
  return {
    program: server.slice(0, mailboxFlagIndex),
    mailbox: [
      ...server.slice(mailboxFlagIndex, mailboxFlagIndex + 2),
      ...server.filter((word) => word === "--allow-insecure"),
    ],
    wakeBudget: words.includes("--wake") ? Number(budget) : undefined,
  };
}

/** Omits the command from `entry` if `server` has all of its arguments, so that the user's extra arguments are kept. */
function preserveExtraOptions(entry: ClientSetting, server: readonly string[]): ClientSetting {
  const { command, args = [], ...others } = entry.value as Record<string, unknown>;
  return [command, args].flat().every((word) => server.includes(String(word))) ? { ...entry, value: others } : entry;
}
