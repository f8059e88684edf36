import { existsSync } from "node:fs";
import type { ClientAdapter, ClientSetting } from "../../clients/client_adapter.ts";
import { CLIENT_ADAPTERS } from "../../clients/client_adapters.ts";
import {
  buildClientSettings,
  hasPlugin,
  isClientInstalled,
  planSettingsAddition,
  planSettingsRemoval,
  requiresSendApproval,
  saveSettingsChanges,
  type SettingsChange,
  type SetupOptions,
  type UserEnvironment,
} from "../../clients/settings/install.ts";
import { executeCopyOperation, planStableCommand } from "../../clients/stable_command.ts";
import { writeFileAtomically } from "../../clients/settings/settings_file.ts";
import type { Environment } from "../../util/environment.ts";
import { DEFAULT_WAKE_BUDGET } from "../../limits.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { detectShell, formatVariableAssignment } from "../../util/shell.ts";
import { operations } from "../../operations/operations.ts";
import { type CliCommand, type CommandInvocation, createUsageError, parseIntegerOption } from "../command.ts";
import { AGENTS_HELP, AGENTS_OPTIONS, planAgentSetup } from "../setup/agents.ts";
import { assertSettingsWritable } from "../setup/writable_check.ts";
import { listVersionProblems } from "../setup/client_versions.ts";
import { applyConfiguredMailbox, listClientLaunches } from "../setup/configured_mailbox.ts";
import { hasNotificationOptions, NOTIFY_HELP, NOTIFY_OPTIONS, planNotificationSetup } from "../setup/notifications.ts";
import {
  getDefaultDatabase,
  getTokenFilePath,
  MAILBOX_OPTIONS,
  type MailboxLocation,
  requireHomeDirectory,
  resolveMailboxLocation,
} from "../mailbox_location.ts";
import { createMailboxClient } from "../mailbox_connection.ts";
import { getSelfCommand } from "../self_command.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

const CLIENT_NAMES = CLIENT_ADAPTERS.map(({ id }) => id).join(", ");

const PURPOSE_LABELS: Record<ClientSetting["purpose"], string> = {
  server: "the server",
  hooks: "hooks",
  plugin: "the plugin",
  quitting: "the setting that ends a chat as soon as you quit it",
  reading: "approval of the reading tools",
  sending: "approval of register and send",
};

const NO_APPROVAL_WARNING = "the client asks you each time, so a woken chat cannot answer until you are there";

export const command: CliCommand = {
  help: `Usage: mcpmessage setup [client...] [options]

Connects AI clients to your mailbox: those that you name, or else those that it finds. It keeps your other settings.
Clients: ${CLIENT_NAMES}

  --approve-all      Let chats register and send without asking you (default: ask now)
  --no-wake          Never start or continue a turn for mail
  --wake-budget N    Turns that mail may start between two prompts by the user (default ${DEFAULT_WAKE_BUDGET})
  --no-edit-check    Do not step in when a chat edits a file that another is changing
  --opencode-plugin  Let opencode be woken. With any plugin, its first start in a directory can stall while offline
${AGENTS_HELP}
${NOTIFY_HELP}
  --db PATH          The mailbox (default: the one that your clients use, else ~/.mcpmessage/mail.kv)
  --remote URL       Use this server's mailbox. The token is read from MCPMESSAGE_TOKEN and kept in a private file
  --allow-insecure   Let the token travel over plain HTTP
  --dry-run          Say what would change, and change nothing
  --remove           Take mcpmessage out of the clients' settings. Mail is kept

Example:
  mcpmessage setup claude-code codex`,
  options: {
    ...MAILBOX_OPTIONS,
    ...AGENTS_OPTIONS,
    ...NOTIFY_OPTIONS,
    "approve-all": { type: "boolean" },
    "no-wake": { type: "boolean" },
    "wake-budget": { type: "string" },
    "no-edit-check": { type: "boolean" },
    "opencode-plugin": { type: "boolean" },
    "dry-run": { type: "boolean" },
    "remove": { type: "boolean" },
  },
  async run(invocation) {
    const userEnvironment = { home: requireHomeDirectory(invocation.env), env: invocation.env };
    const clients = selectClients(invocation, userEnvironment);
    const skipsClients = hasOnlyNonClientOptions(invocation) &&
      CLIENT_ADAPTERS.some((client) => listClientLaunches(client, userEnvironment).length > 0);
    const applyNotificationSetup = planNotificationSetup(invocation);
    const applyAgentSetup = planAgentSetup(invocation, clients, printSetupLine);
    const failed = invocation.switches.has("remove")
      ? uninstallClients(clients, userEnvironment, invocation)
      : clients.length > 0 && !skipsClients &&
        await installClients(clients, userEnvironment, applyConfiguredMailbox(invocation, userEnvironment));
    if (skipsClients) {
      printSetupLine('Your clients stay as they are. "mcpmessage setup" alone writes their settings anew.');
    }
    // A dry run starts no client, since some create their settings directory even for --version.
    if (!invocation.switches.has("remove") && !invocation.switches.has("dry-run") && !skipsClients) {
      for (const problem of await listVersionProblems(clients, userEnvironment)) {
        printSetupLine(`\nWarning: ${problem}`);
      }
    }
    await applyAgentSetup();
    const notifications = (!skipsClients || hasNotificationOptions(invocation)) && applyNotificationSetup();
    if (notifications) printSetupLine(`\n${notifications}`);
    if (invocation.switches.has("dry-run")) printSetupLine("\nThis was a dry run: nothing was changed.");
    return failed ? 1 : 0;
  },
};

/**
 * If true, client settings stay unchanged: changing notifications or agents must not re-enable waking or add clients.
 */
function hasOnlyNonClientOptions({ positionals, values, switches }: CommandInvocation): boolean {
  const input = [...Object.keys(values), ...switches].filter((option) => option !== "dry-run");
  const nonClientOptions = Object.keys({ ...AGENTS_OPTIONS, ...NOTIFY_OPTIONS });
  return positionals.length === 0 && input.length > 0 && input.every((option) => nonClientOptions.includes(option));
}

function selectClients(invocation: CommandInvocation, userEnvironment: UserEnvironment): ClientAdapter[] {
  const { positionals, switches } = invocation;
  const unknown = positionals.find((name) => !CLIENT_ADAPTERS.some(({ id }) => id === name));
  if (unknown !== undefined) {
    throw createUsageError(`There is no client ${JSON.stringify(unknown)}. Choose from ${CLIENT_NAMES}.`);
  }
  if (positionals.length > 0) return CLIENT_ADAPTERS.filter(({ id }) => positionals.includes(id));
  const hasLeftoverSettings = (client: ClientAdapter) =>
    switches.has("remove") && existsSync(buildClientSettings(client, userEnvironment)[0].file);
  const detectedClients = CLIENT_ADAPTERS.filter((client) =>
    isClientInstalled(client, userEnvironment) || hasLeftoverSettings(client)
  );
  if (detectedClients.length > 0 || hasNotificationOptions(invocation)) return detectedClients;
  throw new AppError(
    "no_clients",
    `No AI client was found. Name yours, as in "mcpmessage setup codex": ${CLIENT_NAMES}.`,
  );
}

/** Returns true if the setup of any client failed. */
async function installClients(
  clients: ClientAdapter[],
  userEnvironment: UserEnvironment,
  invocation: CommandInvocation,
): Promise<boolean> {
  const dryRun = invocation.switches.has("dry-run");
  const setupOptions: SetupOptions = {
    wakeBudget: parseWakeBudget(invocation),
    checksEdits: !invocation.switches.has("no-edit-check"),
    mailbox: await prepareMailbox(invocation),
    program: prepareProgram(userEnvironment, dryRun),
  };
  const approved = invocation.switches.has("approve-all") || (!dryRun && promptForApproval(clients, userEnvironment));
  const failed = forEachClient(clients, (client) => {
    const plugin = invocation.switches.has("opencode-plugin") || hasPlugin(client, userEnvironment);
    const settings = buildClientSettings(client, userEnvironment, setupOptions)
      .filter(({ purpose }) => (approved || purpose !== "sending") && (plugin || purpose !== "plugin"));
    applyChanges(planSettingsAddition(settings), dryRun);
    printSetupLine(`  ${formatWakeSupport(client, setupOptions.wakeBudget !== undefined, plugin)}`);
    if (!approved && requiresSendApproval(client, userEnvironment)) {
      printSetupLine(`  Register and send are not approved: ${NO_APPROVAL_WARNING}. --approve-all changes that.`);
    }
    printSetupLine(`  Next: ${client.nextStep}`);
  });
  if (!failed && !dryRun) {
    printSetupLine(
      '\nThen start a new chat: it gets a name when it first uses mail. "mcpmessage doctor" checks all of this.',
    );
  }
  return failed;
}

function uninstallClients(
  clients: ClientAdapter[],
  userEnvironment: UserEnvironment,
  invocation: CommandInvocation,
): boolean {
  const dryRun = invocation.switches.has("dry-run");
  const location = invocation.values.remote ? resolveMailboxLocation(invocation) : { db: "" };
  // When only some clients are named, others may still need the token.
  const token = "remote" in location && !invocation.positionals[0] && getTokenFilePath(invocation.env, location.remote);
  if (token && existsSync(token)) {
    if (!dryRun) Deno.removeSync(token);
    printSetupLine(`${dryRun ? "Would delete" : "Deleted"} the token in ${token}`);
  }
  return forEachClient(clients, (client) => {
    applyChanges(planSettingsRemoval(buildClientSettings(client, userEnvironment)), dryRun);
  });
}

function parseWakeBudget(invocation: CommandInvocation): number | undefined {
  const budget = parseIntegerOption(invocation, "wake-budget");
  if (!invocation.switches.has("no-wake")) return budget ?? DEFAULT_WAKE_BUDGET;
  if (budget !== undefined) throw createUsageError("--wake-budget has no effect with --no-wake. Omit one of them.");
}

/** Returns the command-line options that select the mailbox, and stores a remote server's token in its token file. */
async function prepareMailbox(invocation: CommandInvocation): Promise<string[]> {
  const { switches, env } = invocation;
  const location = resolveMailboxLocation(invocation);
  if ("db" in location) {
    if (location.db === ":memory:") throw createUsageError("Chats cannot share a mailbox in memory. Give --db a file.");
    printSetupLine(`Mailbox: ${location.db}`);
    if (location.db !== getDefaultDatabase(env)) printEnvironmentHint("MCPMESSAGE_DB", location.db, env);
    return ["--db", location.db];
  }
  const { remote, token } = location;
  const insecure = switches.has("allow-insecure");
  if (!token && !insecure) {
    throw new AppError(
      "no_token",
      "Put the server's token in MCPMESSAGE_TOKEN, or give --allow-insecure if it has none.",
    );
  }
  if (!switches.has("dry-run")) await probeServer(location, env);
  if (token && !switches.has("dry-run")) writeFileAtomically(getTokenFilePath(env, remote), `${token}\n`, 0o600);
  printSetupLine(`Mailbox: ${remote}${token && `, with its token in ${getTokenFilePath(env, remote)}`}`);
  if (!env.MCPMESSAGE_URL) printEnvironmentHint("MCPMESSAGE_URL", remote, env);
  return ["--remote", remote, ...insecure ? ["--allow-insecure"] : []];
}

function printEnvironmentHint(variable: string, mailbox: string, env: Environment): void {
  printSetupLine(
    `For commands such as "mcpmessage status" to use it too, run: ${
      formatVariableAssignment(variable, mailbox, detectShell(env))
    }`,
  );
}

/** Throws if the server rejects the token. Other errors only print a warning, because an outage may be temporary. */
async function probeServer(location: MailboxLocation, env: Environment): Promise<void> {
  try {
    await (await createMailboxClient(location, env, {})).call(operations.listChats, {});
  } catch (error) {
    if (toAppError(error).code === "unauthorized") throw error;
    printSetupLine(`The token could not be checked. ${toAppError(error).message}`);
  }
}

function prepareProgram(userEnvironment: UserEnvironment, dryRun: boolean): string[] {
  const { program, copies } = planStableCommand(getSelfCommand(), userEnvironment);
  for (const copy of copies) {
    if (!dryRun) executeCopyOperation(copy);
    printSetupLine(
      `${dryRun ? "Would copy" : "Copied"} ${copy.from}, which a package manager may delete, to ${copy.to}`,
    );
  }
  return program;
}

function promptForApproval(clients: ClientAdapter[], userEnvironment: UserEnvironment): boolean {
  const needsApproval = (client: ClientAdapter) => {
    try {
      return requiresSendApproval(client, userEnvironment);
    } catch {
      // The unreadable file is reported later, when this client is set up.
      return false;
    }
  };
  if (!Deno.stdin.isTerminal() || !clients.some(needsApproval)) return false;
  printSetupLine(`\nMay chats register and send mail without asking you? If not, ${NO_APPROVAL_WARNING}.`);
  return /^y(es)?$/i.test(prompt("Approve register and send? [y/N]")?.trim() ?? "");
}

/** Runs `step` for each client, continuing after a failure. Returns true if any step failed. */
function forEachClient(clients: ClientAdapter[], step: (client: ClientAdapter) => void): boolean {
  let failed = false;
  for (const client of clients) {
    printSetupLine(`\n${client.title}`);
    try {
      step(client);
    } catch (error) {
      console.error("%s", escapeControlCharacters(`  ${toAppError(error).message}`));
      failed = true;
    }
  }
  return failed;
}

function applyChanges(changes: SettingsChange[], dryRun: boolean): void {
  if (changes.length === 0) printSetupLine("  Nothing to change.");
  assertSettingsWritable(changes);
  if (!dryRun) saveSettingsChanges(changes);
  for (const { file, settings, isRemoval } of changes) {
    const verb = isRemoval ? dryRun ? "Would remove" : "Removed" : dryRun ? "Would write" : "Wrote";
    const purposes = new Set(settings.map(({ purpose }) => PURPOSE_LABELS[purpose]));
    printSetupLine(`  ${verb} ${[...purposes].join(", ")}: ${file.path}`);
  }
}

function formatWakeSupport({ hooks, wakes }: ClientAdapter, isWakeEnabled: boolean, plugin: boolean): string {
  const plain = "It gets the plain server, with no hooks and no waking";
  if (!hooks && !wakes) return `${plain}: ask a chat to check its mail.`;
  if (wakes === "with the plugin" && !plugin) {
    return `${plain}. --opencode-plugin adds both, but a start can then stall while you are offline.`;
  }
  if (!isWakeEnabled) return "Waking is off: a chat hears of its mail when you prompt it.";
  const effect = wakes
    ? "mail can start a turn in an idle chat"
    : "mail can continue a turn, though this client cannot be woken when idle";
  return `Waking is on: ${effect}. Turns cost money; --no-wake turns this off.`;
}

/** Ignores a broken pipe, as in `setup | head`, so that no client is left partially configured. */
function printSetupLine(line: string): void {
  try {
    printLine(escapeControlCharacters(line));
  } catch (error) {
    if (!(error instanceof Deno.errors.BrokenPipe)) throw error;
  }
}
