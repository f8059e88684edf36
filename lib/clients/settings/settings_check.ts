/** Checks a client's settings statically, without starting a process. */
import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { ClientAdapter } from "../client_adapter.ts";
import { createFailureDiagnostic, createWarningDiagnostic, type Diagnostic } from "../diagnostic.ts";
import { type InstalledHook, type InstalledSettings, isHookList, type LaunchCommand } from "./installed_settings.ts";
import { buildClientSettings, isClientInstalled, requiresSendApproval, type UserEnvironment } from "./install.ts";
import { checkBlockingSettings } from "./blocking_settings.ts";
import { compareInstalledSettings } from "./comparison.ts";
import { isInPackageCache, isInVersionedDirectory, listProgramPaths } from "../program_paths.ts";
import { isReadOnlyFile } from "./file_access.ts";
import { lookUpSetting } from "./lookup.ts";
import { isEmptyListSetting, listHookEntries } from "./merge.ts";

export interface SettingsCheckResult {
  readonly diagnostics: Diagnostic[];
  /** Whether every program that the configured commands refer to exists. */
  readonly canRun: boolean;
  /** The instruction to rerun `setup` with the same options. */
  readonly remediation: string;
}

/** `project` is a directory whose project-level settings are also checked. */
export function checkClientSettings(
  client: ClientAdapter,
  userEnvironment: UserEnvironment,
  installed: InstalledSettings,
  project: string,
): SettingsCheckResult {
  const { entry, server, launches } = installed;
  const hookWords = launches.slice(1).flatMap(({ argv: words }) => words);
  const { options = [], changes = [] } =
    server && compareInstalledSettings(client, userEnvironment, server.argv, hookWords) || {};
  const remediation = formatSetupHint(client, userEnvironment, options);
  if (!entry) {
    return {
      diagnostics: [createFailureDiagnostic(`It has hooks but no server. ${remediation}`)],
      canRun: false,
      remediation,
    };
  }
  if (!server) {
    return { diagnostics: checkBlockingSettings(client, userEnvironment, project), canRun: false, remediation };
  }

  const missing = [...new Set(launches.flatMap((launch) => checkMissingPrograms(launch, userEnvironment)))];
  const outdated = changes.map(({ file }) => file.path).join(" and ");
  const mendable = [
    ...new Set(launches.flatMap(checkTemporaryPrograms)),
    ...outdated ? [`An older setup wrote ${outdated}, or its entries were changed since.`] : [],
    ...checkMissingHooks(client, userEnvironment, installed),
    ...checkCallTimeout(client, entry, server),
  ];
  const diagnostics = [
    ...missing.map((fault) => createFailureDiagnostic(`${fault} ${remediation}`)),
    ...mendable.map((fault) => createWarningDiagnostic(`${fault} ${remediation}`)),
    ...isClientInstalled(client, userEnvironment) ? [] : [createClientNotFoundWarning(client)],
    ...launches.some(({ argv: words }) => words.includes("--wake"))
      ? checkWakeSupport(client, userEnvironment, options)
      : [],
    ...checkBlockingSettings(client, userEnvironment, project),
    ...checkUntrustedHooks(client, userEnvironment, installed.hooks),
  ];
  return { diagnostics, canRun: missing.length === 0, remediation };
}

export function formatSetupHint(
  client: ClientAdapter,
  userEnvironment: UserEnvironment,
  options: readonly string[] = [],
): string {
  const files = [...new Set(buildClientSettings(client, userEnvironment).map(({ file }) => file))].filter(
    isReadOnlyFile,
  ).join(" and ");
  const byHand = files && ` It cannot write ${files}, and prints what to add there by hand.`;
  return `Run "${["mcpmessage setup", client.id, ...options].join(" ")}".${byHand}`;
}

function listLaunchFiles({ argv: [program, ...args] }: LaunchCommand): string[] {
  return [program, ...args.filter((word) => /\.[jt]s$/.test(word))].filter((word) => isAbsolute(word));
}

function checkMissingPrograms(launch: LaunchCommand, { env }: UserEnvironment): string[] {
  const [program] = launch.argv;
  if (!isAbsolute(program) && !listProgramPaths(program, env)[0]) {
    return [`Its program "${program}" is not on the PATH.`];
  }
  return listLaunchFiles(launch).filter((file) => !existsSync(file)).map((file) =>
    `It runs ${file}, which no longer exists.`
  );
}

function checkTemporaryPrograms(launch: LaunchCommand): string[] {
  return listLaunchFiles(launch).filter(existsSync).flatMap((file) => {
    if (isInPackageCache(file)) return [`It runs ${file} from a package cache, which may be cleared.`];
    return isInVersionedDirectory(file) ? [`It runs ${file}, which an upgrade may delete.`] : [];
  });
}

function checkMissingHooks(
  client: ClientAdapter,
  userEnvironment: UserEnvironment,
  { hooks }: InstalledSettings,
): string[] {
  const events = buildClientSettings(client, userEnvironment).filter((list) =>
    isHookList(list) && !isEmptyListSetting(list)
  )
    .flatMap(({ keyPath, value }) =>
      listHookEntries(value).map(({ fields }) => String(fields.trigger ?? keyPath.at(-1)))
    );
  const missing = new Set(events).difference(new Set(hooks.map(({ event }) => event)));
  return missing.size > 0 ? [`It has no hook for ${[...missing].join(", ")}.`] : [];
}

function checkCallTimeout(
  { timeout }: ClientAdapter,
  entry: Readonly<Record<string, unknown>>,
  { argv: words }: LaunchCommand,
): string[] {
  const seconds = / --max-wait[= ](\d+)/.exec(words.join(" "))?.[1];
  if (!timeout || !seconds || Number(entry[timeout.field]) / timeout.perSecond > Number(seconds)) return [];
  return [`Its server may wait ${seconds} s, but its ${timeout.field} is not above that.`];
}

function createClientNotFoundWarning({ id }: ClientAdapter): Diagnostic {
  return createWarningDiagnostic(
    `It is set up, but the client itself was not found. Start it once, or run "mcpmessage setup ${id} --remove".`,
  );
}

function checkWakeSupport(
  client: ClientAdapter,
  userEnvironment: UserEnvironment,
  options: readonly string[],
): Diagnostic[] {
  const { wakeProgram: program } = client;
  const approve = formatSetupHint(client, userEnvironment, [...options, "--approve-all"]);
  return [
    requiresSendApproval(client, userEnvironment) &&
    `A chat that hears of mail must ask you before it answers. ${approve}`,
    program && !listProgramPaths(program, userEnvironment.env)[0] &&
    `Waking it needs "${program}", which is not on the PATH. Add its directory.`,
  ].flatMap((text) => text ? [createWarningDiagnostic(text)] : []);
}

function checkUntrustedHooks(
  { hookTrust, title }: ClientAdapter,
  { home, env }: UserEnvironment,
  hooks: readonly InstalledHook[],
): Diagnostic[] {
  if (!hookTrust) return [];
  const table = hookTrust.getTableLocation(home, env);
  const records = Object.entries(lookUpSetting(table.file, table.keyPath) ?? {});
  const listTrustRecords = ({ file, event, indexes }: InstalledHook) =>
    records.filter(([key]) => key.endsWith(hookTrust.formatKeySuffix(file, event, indexes))).map(([, record]) =>
      Object(record)
    );
  const formatEventNames = (subset: InstalledHook[]) => [...new Set(subset.map(({ event }) => event))].join(", ");
  const off = formatEventNames(hooks.filter((hook) => listTrustRecords(hook).some(({ enabled }) => enabled === false)));
  const untrusted = formatEventNames(hooks.filter((hook) => listTrustRecords(hook).length === 0));
  return [
    off &&
    `With enabled: false under ${
      table.keyPath.join(".")
    } in ${table.file}, its hooks for ${off} do not run. Change that.`,
    untrusted && `It skips its hooks for ${untrusted} until you trust them. Start ${title}, and do so when it asks.`,
  ].filter(Boolean).map(createWarningDiagnostic);
}
