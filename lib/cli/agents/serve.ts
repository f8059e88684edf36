/** Entry points of the agent supervisor (`agent serve`) and of a run's MCP server (`agent tools`). */
import { ActivityLog } from "../../agents/activity/activity_log.ts";
import { ActivityReporter } from "../../agents/activity/activity_reporter.ts";
import { AgentSupervisor } from "../../agents/supervisor.ts";
import { PauseStore } from "../../agents/pause_store.ts";
import { RunLog } from "../../agents/run_log.ts";
import { readJsonFile } from "../../agents/state_files.ts";
import { flushUserNotifications, watchUserNotifications } from "../../operations/notification_watcher.ts";
import type { RunServerConfig } from "../../agents/turn.ts";
import { operations } from "../../operations/operations.ts";
import { resolveWorkspace } from "../../util/git_repository.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { type CommandInvocation, createUsageError, rejectOptions } from "../command.ts";
import { type MailboxLocation, requireStateDirectory } from "../mailbox_location.ts";
import { createMailboxClient } from "../mailbox_connection.ts";
import { printToStderr } from "../output/print.ts";
import { getSelfCommand } from "../self_command.ts";
import { createShutdownSignal, createStdinEndSignal, waitForShutdownSignal } from "../shutdown_signal.ts";
import { createLocalNotifier } from "../user_notifications.ts";
import { connectAsSupervisor, getMachinePaths, resolveAgentsLocation } from "./connection.ts";

export async function serveAgents(invocation: CommandInvocation): Promise<void> {
  const { env, switches } = invocation;
  const exitWhenIdle = switches.has("until-idle");
  if (!exitWhenIdle) rejectOptions(invocation, ["linger"], "without --until-idle");
  const agentsLocation = await resolveAgentsLocation(invocation);
  const { location, definitionsFile } = agentsLocation;
  if ("db" in location && location.db === ":memory:") {
    throw createUsageError("Other processes cannot reach a mailbox in memory. Pass a file to --db.");
  }
  const mailboxClient = await connectAsSupervisor(agentsLocation, env);
  const { HOME, USERPROFILE, DENO_KV_ACCESS_TOKEN } = env;
  const machinePaths = getMachinePaths(agentsLocation, env);
  const activityLog = new ActivityLog(requireStateDirectory(env));
  const supervisor = new AgentSupervisor({
    ...agentsLocation,
    ...machinePaths,
    mailboxClient,
    log: new RunLog(requireStateDirectory(env)),
    activityLog,
    activityReporter: new ActivityReporter(mailboxClient, activityLog, machinePaths.home),
    pauses: new PauseStore(requireStateDirectory(env)),
    toolsCommand: [...getSelfCommand(), "agent", "tools"],
    mailbox: { location, env: { HOME, USERPROFILE, DENO_KV_ACCESS_TOKEN } },
    stateDirectory: requireStateDirectory(env),
    env,
    exitWhenIdle,
    lingerSignal: switches.has("linger") ? createStdinEndSignal() : undefined,
    printLine: printToStderr,
  });
  // A run can end after every chat has quit, which leaves only this process to notify the user.
  const [notifier, watchController] = [createLocalNotifier(env), new AbortController()];
  watchUserNotifications(mailboxClient, notifier, watchController.signal);
  try {
    await supervisor.serve(createShutdownSignal());
  } catch (error) {
    // A launched supervisor's stderr is discarded, so report the error to the senders of the queued runs.
    const text = `This agent could not be started. ${toAppError(error).message}`;
    if (exitWhenIdle) await mailboxClient.call(operations.rejectAllQueuedRuns, { source: definitionsFile, text });
    throw error;
  } finally {
    watchController.abort();
    await flushUserNotifications(mailboxClient, notifier);
    await mailboxClient.close().catch(() => {});
  }
}

export async function serveRunTools({ env: processEnv }: CommandInvocation, path: string): Promise<void> {
  const run = readJsonFile(path) as RunServerConfig | undefined;
  if (!run) throw new AppError("not_found", "That run has ended.");
  const { identity, directory, mailbox, secrets, isReview } = run;
  const env = { ...processEnv, ...mailbox.env };
  const [mailboxClient, { serveStdio }, { createRunTools }] = await Promise.all([
    createMailboxClient(mailbox.location as MailboxLocation, env, {
      principal: { kind: "agent_run", ...identity },
      session: { kind: "command" },
      workspace: resolveWorkspace(directory, env),
    }),
    import("../../mcp/stdio.ts"),
    import("../../agents/run_tools.ts"),
  ]);
  await serveStdio({
    toolCatalog: createRunTools(identity, secrets, isReview),
    output: "text",
    packed: true,
    mailboxClient,
    env,
    workingDirectory: directory,
    files: { directory, env, isConfined: true },
    findRecordedDirectory: () => Promise.resolve(undefined),
    stopped: waitForShutdownSignal(),
  });
}
