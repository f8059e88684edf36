import { existsSync } from "node:fs";
import { dirname } from "node:path";
import type { ClientAdapter } from "../../clients/client_adapter.ts";
import { CLIENT_ADAPTERS } from "../../clients/client_adapters.ts";
import {
  createFailureDiagnostic,
  createOkDiagnostic,
  createWarningDiagnostic,
  type Diagnostic,
} from "../../clients/diagnostic.ts";
import { readInstalledSettings } from "../../clients/settings/installed_settings.ts";
import { isClientInstalled, type UserEnvironment } from "../../clients/settings/install.ts";
import { checkClientSettings, formatSetupHint } from "../../clients/settings/settings_check.ts";
import { canCreateFiles } from "../../clients/settings/file_access.ts";
import type { Environment } from "../../util/environment.ts";
import { runWithTimeout } from "../../util/async.ts";
import { isFileLocation } from "../../kv/store.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { detectShell, formatVariableAssignment } from "../../util/shell.ts";
import { operations } from "../../operations/operations.ts";
import { assertMaxArguments, type CliCommand, type CommandInvocation } from "../command.ts";
import { resolveLaunchMailbox } from "../setup/configured_mailbox.ts";
import {
  formatMailboxLocation,
  MAILBOX_HELP,
  MAILBOX_OPTIONS,
  type MailboxLocation,
  requireHomeDirectory,
  resolveMailboxLocation,
} from "../mailbox_location.ts";
import { createMailboxClient } from "../mailbox_connection.ts";
import { checkAgents } from "../doctor/agents_check.ts";
import { listVersionProblems } from "../setup/client_versions.ts";
import { checkNotifier } from "../doctor/notifier_check.ts";
import { measureRoundTrip, SLOW_DELIVERY_THRESHOLD_MS } from "../doctor/round_trip.ts";
import { runInTemporaryDirectory } from "../doctor/test_environment.ts";
import { runSmokeTest } from "../doctor/smoke_test.ts";
import { getSelfCommand } from "../self_command.ts";
import { colorizeText, escapeControlCharacters, printLine } from "../output/terminal.ts";

/** Limits the mailbox check, because a process that is suspended during a commit can block reads. */
const MAILBOX_TIMEOUT_MS = 8_000;
const LEVEL_COLORS = { ok: "green", warning: "yellow", failure: "red" } as const;

type CheckResult = Diagnostic & { readonly subject: string };

const NO_CLIENT_RESULT: CheckResult = {
  subject: "Clients",
  ...createWarningDiagnostic('None was found. Run "mcpmessage setup" with the name of yours.'),
};

/** A mailbox location and the title of the client that is configured to use it. */
interface MailboxReference {
  readonly clientTitle: string;
  readonly location: MailboxLocation;
}

export const command: CliCommand = {
  help: `Usage: mcpmessage doctor [options]

Checks the runtime, each client's settings, their mailbox, your agents and your notifier. On scratch mailboxes, it runs
each client's server and hooks as that client would, and times a notice. It says how to mend what it finds, and exits
with 1 on a failure.

  --notify          Also send yourself a test notification
  --json            Print the checks as JSON
${MAILBOX_HELP}

Example: mcpmessage doctor`,
  options: { ...MAILBOX_OPTIONS, notify: { type: "boolean" }, json: { type: "boolean" } },
  async run(invocation) {
    const { switches, env } = invocation;
    assertMaxArguments(invocation, 0);
    const clients = [];
    // Check the clients sequentially, so that they do not distort each other's timings.
    for (const client of CLIENT_ADAPTERS) {
      clients.push(await checkClient(client, { home: requireHomeDirectory(env), env }));
    }
    const references = clients.flatMap(({ references }) => references);
    const [versionProblems, agentDiagnostics] = await Promise.all([
      listVersionProblems(CLIENT_ADAPTERS, { home: requireHomeDirectory(env), env }),
      checkAgents(env, references.map(({ location }) => location)),
    ]);
    const checks: CheckResult[] = [
      { subject: "Runtime", ...checkRuntime() },
      ...clients.flatMap(({ checks }) => checks),
      ...clients.every(({ checks }) => checks.length === 0) ? [NO_CLIENT_RESULT] : [],
      ...versionProblems.map((problem) => ({ subject: "Clients", ...createWarningDiagnostic(problem) })),
      ...await checkMailboxes(references, invocation),
      ...agentDiagnostics.map((diagnostic) => ({ subject: "Agents", ...diagnostic })),
      await runCheck("Notifications", () => checkNotifier(env, switches.has("notify"))),
      await runCheck(
        "Round trip",
        () => checkRoundTrip(references[0]?.location ?? resolveMailboxLocation(invocation), env),
      ),
    ];
    const passed = checks.every(({ level }) => level !== "failure");
    if (switches.has("json")) printLine(escapeControlCharacters(JSON.stringify({ ok: passed, checks })));
    else checks.forEach(printCheckResult);
    return passed ? 0 : 1;
  },
};

function printCheckResult({ level, subject, text }: CheckResult): void {
  printLine(`${colorizeText(LEVEL_COLORS[level], level.padEnd(7))} ${escapeControlCharacters(`${subject}: ${text}`)}`);
}

function checkRuntime(): Diagnostic {
  const version = `Deno ${Deno.version.deno}`;
  if (typeof Deno.openKv !== "function") {
    return createFailureDiagnostic(`${version} has KV turned off. Run it with --unstable-kv.`);
  }
  if ("tryLockSync" in Deno.FsFile.prototype) return createOkDiagnostic(version);
  return createFailureDiagnostic(`${version} cannot lock a mailbox file. Run "deno upgrade".`);
}

async function checkClient(
  client: ClientAdapter,
  userEnvironment: UserEnvironment,
): Promise<{ checks: CheckResult[]; references: MailboxReference[] }> {
  const toCheckResults = (diagnostics: Diagnostic[]) =>
    diagnostics.map((diagnostic) => ({ subject: client.title, ...diagnostic }));
  try {
    const settings = readInstalledSettings(client, userEnvironment);
    if (!settings) {
      const createSetupWarning = () =>
        createWarningDiagnostic(`It is not connected. ${formatSetupHint(client, userEnvironment)}`);
      return {
        checks: toCheckResults(isClientInstalled(client, userEnvironment) ? [createSetupWarning()] : []),
        references: [],
      };
    }
    const { server, commandHooks, launches } = settings;
    const { diagnostics, canRun, remediation } = checkClientSettings(client, userEnvironment, settings, Deno.cwd());
    const smokeTestResult = server && canRun
      ? await runSmokeTest(client, server, commandHooks, userEnvironment.env, remediation)
      : undefined;
    const problems = [...smokeTestResult && smokeTestResult.level !== "ok" ? [smokeTestResult] : [], ...diagnostics];
    return {
      checks: toCheckResults(problems.length > 0 ? problems : [createConnectionDiagnostic(client, smokeTestResult)]),
      references: launches.map((launch) => ({
        clientTitle: client.title,
        location: resolveLaunchMailbox(launch, userEnvironment.env),
      })),
    };
  } catch (error) {
    return { checks: toCheckResults([createFailureDiagnostic(toAppError(error).message)]), references: [] };
  }
}

function createConnectionDiagnostic(
  { hidesApprovals }: ClientAdapter,
  smokeTestResult: Diagnostic | undefined,
): Diagnostic {
  if (!smokeTestResult) return createOkDiagnostic("Connected over HTTP. Its token and its server were not checked.");
  return createOkDiagnostic(
    `Connected. ${smokeTestResult.text}${
      hidesApprovals ? " Whether it asks you before each send was not checked." : ""
    }`,
  );
}

async function checkMailboxes(references: MailboxReference[], invocation: CommandInvocation): Promise<CheckResult[]> {
  const { values, env } = invocation;
  const shellLocation = resolveMailboxLocation(invocation);
  const includesShellLocation = references.length === 0 || values.db !== undefined || values.remote !== undefined;
  const locations = [...includesShellLocation ? [shellLocation] : [], ...references.map(({ location }) => location)];
  const distinct = new Map(locations.map((location) => [formatMailboxLocation(location), location]));
  const pendingChecks = [...distinct.values()].map((location) =>
    runCheck("Mailbox", () => checkMailbox(location, env))
  );
  return [
    ...await Promise.all(pendingChecks),
    ...checkMailboxMismatch(references, shellLocation, env).map((diagnostic) => ({
      subject: "Mailbox",
      ...diagnostic,
    })),
  ];
}

function checkMailboxMismatch(
  references: MailboxReference[],
  shellLocation: MailboxLocation,
  env: Environment,
): Diagnostic[] {
  const groups = [...Map.groupBy(references, ({ location }) => formatMailboxLocation(location))];
  if (groups.length > 1) {
    const list = groups.map(([name, group]) =>
      `${[...new Set(group.map(({ clientTitle }) => clientTitle))].join(", ")} on ${name}`
    );
    return [
      createFailureDiagnostic(
        `Clients are on different mailboxes: ${
          list.join("; ")
        }. Run "mcpmessage setup" for them all, with --db or --remote to choose.`,
      ),
    ];
  }
  if (groups.length === 0 || groups[0][0] === formatMailboxLocation(shellLocation)) return [];
  const setting = formatVariableAssignment(
    "db" in references[0].location ? "MCPMESSAGE_DB" : "MCPMESSAGE_URL",
    groups[0][0],
    detectShell(env),
  );
  return [
    createWarningDiagnostic(
      `Commands in this shell use ${formatMailboxLocation(shellLocation)}, and your clients do not. Run: ${setting}`,
    ),
  ];
}

async function checkMailbox(location: MailboxLocation, env: Environment): Promise<Diagnostic> {
  const name = formatMailboxLocation(location);
  if (name === ":memory:") {
    throw new AppError("memory", "Chats cannot share a mailbox in memory. Name a file with --db.");
  }
  if ("db" in location && isFileLocation(name) && !existsSync(name)) {
    return createOkDiagnostic(`${name} will be created by the first chat.`);
  }
  const listing = createMailboxClient(location, env, {}).then((mailboxClient) =>
    mailboxClient.call(operations.listChats, {})
  );
  const createTimeoutError = () =>
    new AppError("timeout", `${name} does not answer. Resume or end any process that is suspended.`);
  const { chats } = await runWithTimeout(listing, MAILBOX_TIMEOUT_MS, createTimeoutError);
  return createOkDiagnostic(
    `${name} answers. Open chats: ${chats.filter(({ last_seen, agent }) => last_seen && !agent).length}.`,
  );
}

/** Uses the mailbox's directory if it is writable, because change notifications depend on the file system. */
async function checkRoundTrip(location: MailboxLocation, env: Environment): Promise<Diagnostic> {
  const db = formatMailboxLocation(location);
  const parentDirectory = "db" in location && isFileLocation(db) && existsSync(db) && canCreateFiles(dirname(db))
    ? dirname(db)
    : undefined;
  const latencyMs = await runInTemporaryDirectory(
    parentDirectory,
    (directory) => measureRoundTrip(getSelfCommand(), env, directory),
  );
  const text = `Two processes exchanged mail on a scratch mailbox. The one that waited had it after ${latencyMs} ms.`;
  if (latencyMs <= SLOW_DELIVERY_THRESHOLD_MS) return createOkDiagnostic(text);
  return createWarningDiagnostic(
    `${text} The machine is busy, or this disk does not report changes: keep the mailbox on a local one.`,
  );
}

async function runCheck(subject: string, check: () => Promise<Diagnostic>): Promise<CheckResult> {
  return { subject, ...await check().catch((error) => createFailureDiagnostic(toAppError(error).message)) };
}
