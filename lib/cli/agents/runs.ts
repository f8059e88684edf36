/** The `agent` subcommands `list`, `log` and `stop`. */
import { type ActivityEntry, ActivityLog } from "../../agents/activity/activity_log.ts";
import { readAgentsConfig } from "../../agents/definitions.ts";
import { readAgentPauses } from "../../agents/pause_store.ts";
import { type LoggedRun, RunLog } from "../../agents/run_log.ts";
import { delay, runWithTimeout } from "../../util/async.ts";
import { type ChatId, getChatName } from "../../mail/model/ids.ts";
import { isSameName } from "../../mail/model/names.ts";
import { operations } from "../../operations/operations.ts";
import { formatCount, formatDuration } from "../../util/format.ts";
import { AppError } from "../../util/app_error.ts";
import { formatRunUsage } from "../../tools/text/usage.ts";
import { type CommandInvocation, parsePositiveIntegerOption, rejectOptions } from "../command.ts";
import { requireHomeDirectory, requireStateDirectory, resolveExistingMailbox } from "../mailbox_location.ts";
import { formatLocalTime, printJsonIfRequested, printToStderr } from "../output/print.ts";
import { colorizeText, escapeControlCharacters, printLine } from "../output/terminal.ts";
import { createShutdownSignal } from "../shutdown_signal.ts";
import { describeBillingAccount } from "./accounts.ts";
import { buildAgentView, formatAgentLine, formatPauseLine } from "./agent_view.ts";
import { connectAsSupervisor, resolveAgentsLocation } from "./connection.ts";

const MAX_LISTED_RUNS = 20;
/** A killed supervisor changes no file, so `--follow` polls instead of watching. */
const FOLLOW_INTERVAL_MS = 500;
/** The timeout exceeds the 3 s grace period that the supervisor allows a client after SIGTERM. */
const STOP_WAIT_MS = { pollInterval: 50, timeout: 15_000 } as const;

export async function printAgents(invocation: CommandInvocation): Promise<void> {
  const { definitionsFile } = await resolveAgentsLocation(invocation);
  const activeRuns = new RunLog(requireStateDirectory(invocation.env)).readRuns().filter(({ outcome }) => !outcome);
  const config = readAgentsConfig(definitionsFile);
  const [{ agents }, pauses] = [config, readAgentPauses(requireStateDirectory(invocation.env), config)];
  const accounts = await Promise.all(
    agents.map((agent) => describeBillingAccount(agent, requireHomeDirectory(invocation.env))),
  );
  const agentViews = agents.map((agent, index) => ({
    ...buildAgentView(agent, pauses[index]),
    paid_by: accounts[index],
  }));
  if (printJsonIfRequested(invocation, { agents: agentViews, running: activeRuns.map(buildRunView) })) return;
  agents.forEach((agent, index) => {
    printLine(escapeControlCharacters(`${formatAgentLine(agent)}, paid by ${accounts[index]}`));
    if (pauses[index]) printLine(formatPauseLine(pauses[index]));
  });
  printToStderr(agents.length === 0 && 'There are no agents. "mcpmessage agent add codex" adds one.');
  if (activeRuns.length > 0) printLine(`\nRunning:\n${activeRuns.map(formatRunLine).join("\n")}`);
}

/** Lists runs. For a message id, also prints their activity. */
export async function printRunLog(invocation: CommandInvocation, requestedTarget: string | undefined): Promise<void> {
  const { name, request } = parseRunTarget(requestedTarget);
  const stateDirectory = requireStateDirectory(invocation.env);
  const [runLog, activityLog] = [new RunLog(stateDirectory), new ActivityLog(stateDirectory)];
  const limit = parsePositiveIntegerOption(invocation, "limit") ?? MAX_LISTED_RUNS;
  const listRuns = (): LoggedRun[] =>
    runLog.readRuns().filter(({ agent, message }) =>
      (!name || isSameName(getChatName(agent as ChatId), name)) && (request === undefined || message === request)
    ).slice(-limit);
  if (request === undefined) rejectOptions(invocation, ["follow"], "without a message id");
  if (invocation.switches.has("follow")) return await followRuns(invocation, listRuns, activityLog);

  const runs = listRuns().map((run) => ({
    run,
    entries: request === undefined ? undefined : activityLog.readEntries(run.id),
  }));
  const runViews = runs.map(({ run, entries }) => ({ ...buildRunView(run), activity: entries?.map(buildEntryView) }));
  if (printJsonIfRequested(invocation, { runs: runViews })) return;
  for (const { run, entries = [] } of runs) {
    [formatRunResult(run), ...formatEntryLines(entries, 0)].forEach((line) => printLine(line));
  }
  printToStderr(runs.length === 0 && "No run has been logged.");
}

/** Prints the activity and the result of each run that `listRuns` returns, until there is one and all have ended. */
async function followRuns(
  invocation: CommandInvocation,
  listRuns: () => LoggedRun[],
  activityLog: ActivityLog,
): Promise<void> {
  const isJson = invocation.switches.has("json");
  const signal = createShutdownSignal();
  /** The number of the last printed entry of each run. */
  const positions = new Map<string, number>();
  const endedIds = new Set<string>();
  let lastPrintedId: string | undefined;
  printToStderr(listRuns().length === 0 && "No run has started on that message yet. Waiting for one.");
  for (; !signal.aborted; await delay(FOLLOW_INTERVAL_MS, signal)) {
    // Read the runs first, so that the entries of a run that has ended are complete.
    const runs = listRuns();
    for (const run of runs.filter(({ id }) => !endedIds.has(id))) {
      const position = positions.get(run.id) ?? 0;
      const entries = activityLog.readEntries(run.id, position);
      positions.set(run.id, entries.at(-1)?.number ?? position);
      if (run.outcome) endedIds.add(run.id);
      if (isJson) {
        for (const entry of entries) printJsonIfRequested(invocation, { agent: run.agent, ...buildEntryView(entry) });
        if (run.outcome) printJsonIfRequested(invocation, buildRunView(run));
        continue;
      }
      if (entries.length > 0 && lastPrintedId !== run.id) {
        printLine(escapeControlCharacters(`${run.agent} on #${run.message}`));
      }
      if (entries.length > 0) lastPrintedId = run.id;
      for (const line of formatEntryLines(entries, position)) printLine(line);
      if (run.outcome) printLine(formatRunResult(run));
    }
    if (runs.length > 0 && runs.every(({ outcome }) => outcome)) return;
  }
}

function formatRunResult(run: LoggedRun): string {
  return formatRunLine(run) + (run.failure ? `\n  ${colorizeText("dim", escapeControlCharacters(run.failure))}` : "");
}

/** `position` is the number of the entry that was printed before `entries`. */
function formatEntryLines(entries: readonly ActivityEntry[], position: number): string[] {
  const droppedCount = (entries.at(0)?.number ?? 0) - position - 1;
  return [
    ...droppedCount > 0 ? [colorizeText("dim", `  (${formatCount(droppedCount, "earlier line")} dropped)`)] : [],
    ...entries.map(({ at, text }) => {
      const [, time] = formatLocalTime(new Date(at).toISOString()).split(" ");
      return `  ${colorizeText("dim", time)}  ${escapeControlCharacters(text)}`;
    }),
  ];
}

function buildEntryView({ number, at, text }: ActivityEntry): object {
  return { number, at: new Date(at).toISOString(), text };
}

/** Stops the runs that match `requestedTarget`, and waits until those on this machine have exited. */
export async function stopAgentRuns(invocation: CommandInvocation, requestedTarget: string | undefined): Promise<void> {
  const { env } = invocation;
  const mailboxClient = await connectAsSupervisor(await resolveAgentsLocation(invocation, resolveExistingMailbox), env);
  const { runs, waiting } = await mailboxClient.call(operations.stopAgents, parseRunTarget(requestedTarget));
  const log = new RunLog(requireStateDirectory(env));
  async function waitForRunsToEnd(): Promise<void> {
    while (log.readRuns().some(({ id, outcome }) => !outcome && runs.includes(id))) {
      await delay(STOP_WAIT_MS.pollInterval);
    }
  }
  await runWithTimeout(
    waitForRunsToEnd(),
    STOP_WAIT_MS.timeout,
    () => new AppError("timeout", 'A run has not ended yet. See "mcpmessage agent list".'),
  );
  if (printJsonIfRequested(invocation, { stopped: runs.length, waiting })) return;
  const queuedText = waiting > 0 ? `, and ${formatCount(waiting, "message")} that waited for one` : "";
  printLine(
    runs.length + waiting === 0 ? "Nothing is running." : `Stopped ${formatCount(runs.length, "run")}${queuedText}.`,
  );
}

/** Parses `input` as a message id or, failing that, as an agent name. */
function parseRunTarget(input: string | undefined): { name?: string; request?: number } {
  const digits = input?.match(/^#?(\d{1,15})$/)?.[1];
  return digits ? { request: Number(digits) } : { name: input && getChatName(input as ChatId) };
}

function formatRunLine({ agent, message, startedAt, outcome, usage, directory }: LoggedRun): string {
  return escapeControlCharacters(
    [
      formatLocalTime(new Date(startedAt).toISOString()),
      `${agent} on #${message}`,
      outcome ?? `running for ${formatDuration(Date.now() - startedAt)}`,
      usage && formatRunUsage(usage),
      directory,
    ].filter(Boolean).join("  "),
  );
}

function buildRunView(
  { agent, client, message, directory, startedAt, outcome, failure, usage, conversation }: LoggedRun,
): object {
  const started_at = new Date(startedAt).toISOString();
  return {
    agent,
    client,
    message,
    folder: directory,
    started_at,
    outcome: outcome ?? "running",
    failure,
    ...usage,
    conversation,
  };
}
