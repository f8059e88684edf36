/** Starts a client's process once, and reduces its output to a report. */
import type { RunAdapter, RunOptions } from "../clients/run_adapter.ts";
import type { RunEvent } from "../clients/run_events.ts";
import type { Environment } from "../util/environment.ts";
import { CLIENT_EXIT_TIMEOUT_MS } from "../limits.ts";
import type { RunActivity } from "./activity/run_activity.ts";
import { createInterimUsageReader } from "./interim_usage.ts";
import type { OutageTracker } from "./outage_tracker.ts";
import { writeScratchFile } from "./state_files.ts";
import { pipeProcessLines } from "./process_output.ts";
import { spawnProcessTree } from "./process_tree.ts";
import { applyRunEvent, createRunReport, isProgressEvent, type RunReport } from "./run_report.ts";
import { redactSecrets } from "./secrets.ts";

const MAX_STDERR_CHARS = 2_000;
/** How often the usage so far is read from a client's files, which counts if the supervisor is killed. */
const INTERIM_USAGE_INTERVAL_MS = 15_000;

export interface ClientResult extends RunReport {
  /** Absent if the turn was completed and the process is still running. */
  readonly status?: Deno.CommandStatus;
  /** The last `MAX_STDERR_CHARS` of stderr, without secrets. */
  readonly stderr: string;
}

/** State shared by all client processes of one run. */
export interface ClientRunContext {
  readonly adapter: RunAdapter;
  readonly outage: OutageTracker;
  readonly activity: RunActivity;
  readonly signal: AbortSignal;
  /** Disposed after the reply has been sent. Disposal waits until every client process has exited. */
  readonly cleanup: AsyncDisposableStack;
  /** Extended with the variables that the adapter sets, such as a key from the client's own settings. */
  readonly secrets: { env: Environment; readonly explicitVariables?: readonly string[] };
  /** Called before each start of the client, when `secrets` is complete. */
  readonly beforeStart?: () => void;
}

/** Resolves as soon as the turn is completed without an error, and otherwise when the process has exited. */
export async function runClient(run: RunOptions, context: ClientRunContext): Promise<ClientResult> {
  const { adapter, outage, cleanup, secrets } = context;
  const launch = await adapter.buildLaunchSpec(run);
  secrets.env = { ...launch.env, ...secrets.env };
  context.beforeStart?.();
  for (const [name, text] of Object.entries(launch.files ?? {})) {
    writeScratchFile(`${run.scratchDirectory}/${name}`, text);
  }
  const parser = adapter.createParser(run);
  const report = createRunReport();
  const recordActivity = context.activity.createRecorder(run.workingDirectory, secrets);
  const readInterimUsage = createInterimUsageReader(adapter, run);
  const completion = Promise.withResolvers<undefined>();
  const termination = new AbortController();
  let terminationTimer: ReturnType<typeof setTimeout> | undefined;
  let stderr = "";
  let isTurnOver = false;

  function scheduleTermination(delayMs: number | undefined): void {
    clearTimeout(terminationTimer);
    if (delayMs !== undefined) terminationTimer = setTimeout(() => termination.abort(), delayMs);
  }

  function applyEvents(events: readonly RunEvent[] = []): void {
    if (report.isCompleted && !report.error) return;
    for (const event of events) {
      applyRunEvent(report, event);
      recordActivity(event);
      outage.recordEvent(event, Date.now());
      if (isTurnOver) continue;
      const { error, isCompleted } = report;
      isTurnOver = isCompleted || (error !== undefined && !error.willRetry);
      if (isTurnOver) scheduleTermination(CLIENT_EXIT_TIMEOUT_MS);
      else if (event === error) scheduleTermination(outage.getStopDelayMs(error, Date.now()));
      else if (isProgressEvent(event)) scheduleTermination(undefined);
    }
    if (report.isCompleted && !report.error) completion.resolve(undefined);
  }

  const variables = Object.entries({ ...run.env, NO_COLOR: "1", ...launch.env });
  const tree = spawnProcessTree([...run.command, ...launch.args], {
    cwd: launch.cwd ?? run.workingDirectory,
    env: Object.fromEntries(variables.filter(([, value]) => value !== undefined)),
    signal: AbortSignal.any([context.signal, termination.signal]),
  });
  const usageTimer = setInterval(() => {
    const tokens = readInterimUsage(report.conversationId)?.processTokens;
    if (tokens) recordActivity({ type: "usage", scope: "run", tokens });
  }, INTERIM_USAGE_INTERVAL_MS);
  const exit = pipeProcessLines(tree, launch.input ?? run.prompt, {
    onStdoutLine(line): void {
      const output = parseJsonObject(line);
      applyEvents(output ? parser.parseOutput(output as never) : parser.parseLogLine?.(line));
    },
    onStderrLine(line): void {
      applyEvents(parser.parseLogLine?.(line));
      stderr = `${stderr}\n${redactSecrets(line, secrets).slice(0, MAX_STDERR_CHARS)}`.slice(-MAX_STDERR_CHARS);
    },
  }).then((status) => {
    // A terminated client may exit with code 0, which does not indicate a complete answer.
    const wasTerminated = context.signal.aborted || termination.signal.aborted;
    if (!report.isCompleted && !wasTerminated) applyEvents(parser.parseExit?.(status.code));
    const hasReportedTokens = report.runUsage.tokens || report.conversationUsage.tokens;
    const interimUsage = report.isCompleted && hasReportedTokens ? undefined : readInterimUsage(report.conversationId);
    if (interimUsage) applyRunEvent(report, interimUsage.event);
    return status;
  }).finally(() => {
    scheduleTermination(undefined);
    clearInterval(usageTimer);
  });
  cleanup.defer(async () => void await exit.catch(() => {}));
  const status = await Promise.race([exit, completion.promise]);
  return { ...report, status, stderr };
}

/** Returns undefined for other lines: clients also print warnings among their events. */
function parseJsonObject(line: string): object | undefined {
  try {
    return line.startsWith("{") ? JSON.parse(line) : undefined;
  } catch {
    return undefined;
  }
}
