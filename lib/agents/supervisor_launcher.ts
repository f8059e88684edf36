/**
 * Launches the supervisor on demand, without a daemon: a process that queues a run starts it, and restarts it if
 * killed.
 */
import { dirname } from "node:path";
import type { StoreReader } from "../kv/types.ts";
import { MAX_WAIT_SECONDS, PAUSE_RECHECK_INTERVAL_MS } from "../limits.ts";
import { rejectAllQueuedRuns } from "../mail/commands/agents/reject_queued_runs.ts";
import { findActivePause } from "../mail/model/agent_pause.ts";
import type { AgentChat } from "../mail/model/chat.ts";
import { getChatName } from "../mail/model/ids.ts";
import { isSameName } from "../mail/model/names.ts";
import { hasSupervisor } from "../mail/services/liveness/agent_liveness.ts";
import { longPoll } from "../mail/services/long_poll.ts";
import { listAgents, listAgentsWithQueuedRuns, listRuns } from "../mail/storage/agents.ts";
import { keys, topics } from "../mail/storage/keys.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { toAppError } from "../util/app_error.ts";
import type { Environment } from "../util/environment.ts";

const POLL_INTERVAL_MS = 1_000;
/** The queued runs are rejected after this many consecutive supervisors have failed without starting a run. */
const MAX_CONSECUTIVE_FAILURES = 3;

/**
 * Runs a command as an orphan process and prints its exit code, because opencode kills its descendants on exit. Stdin is
 * passed on through descriptor 3, since the shell replaces that of a background command.
 */
const ORPHAN_LAUNCH_SCRIPT = 'exec 3<&0; ("$@" <&3 3<&- >/dev/null; echo $?) &';

/** The option of `agent serve` that gives a detached supervisor a hidden console on Windows. */
export const HIDE_CONSOLE_OPTION = "hide-console";

export interface SupervisorLaunchOptions {
  /** The path of agents.json. */
  readonly file: string;
  readonly mailboxFile: string;
  /** Returns the supervisor's command line. */
  readonly command: () => Promise<string[]>;
  /** The supervisor's complete environment. */
  readonly env: Environment;
}

export function getDefinitionsPath(stateDirectory: string): string {
  return `${stateDirectory}/agents.json`;
}

/**
 * Lets the mailbox's sends start a supervisor, and starts one now if runs are queued or the agents are unregistered.
 */
export async function enableSupervisorLaunch(mailbox: Mailbox, launchOptions: SupervisorLaunchOptions): Promise<void> {
  const launcher = new SupervisorLauncher(mailbox, launchOptions);
  mailbox.ensureSupervisor = () => launcher.ensureSupervisor();
  // `ensureSupervisor` reports any error that persists.
  mailbox.prestartSupervisor = (recipientNames) => void launcher.prestartSupervisor(recipientNames).catch(() => {});
  if (!hasAgents(launchOptions)) return;
  await (await hasRegisteredAgents(mailbox) ? launcher.ensureSupervisor() : launcher.registerAgents());
}

/** Returns false for a new mailbox file that has replaced the one in which the agents were registered. */
async function hasRegisteredAgents({ store }: Mailbox): Promise<boolean> {
  return await store.read((reader) => reader.get(keys.agents)) !== undefined;
}

function hasAgents({ file, mailboxFile }: SupervisorLaunchOptions): boolean {
  try {
    return JSON.parse(Deno.readTextFileSync(file)).agents.some((agent: { mailbox?: string }) =>
      agent.mailbox === mailboxFile
    );
  } catch {
    return false;
  }
}

/** Returns the delay until the next check if one of `agents` is paused and no run is active. */
async function findPauseDelayMs(
  reader: StoreReader,
  agents: readonly AgentChat[],
  now: number,
): Promise<number | undefined> {
  const delays = agents.flatMap(({ agent }) => findActivePause(agent, now) ?? []).map(({ until }) => until - now);
  if (delays.length === 0 || (await listRuns(reader)).some(({ ended }) => !ended)) return undefined;
  return Math.min(...delays, PAUSE_RECHECK_INTERVAL_MS);
}

class SupervisorLauncher {
  readonly #mailbox: Mailbox;
  readonly #options: SupervisorLaunchOptions;
  #supervisorTask: Promise<void> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #failures = 0;

  constructor(mailbox: Mailbox, launchOptions: SupervisorLaunchOptions) {
    this.#mailbox = mailbox;
    this.#options = launchOptions;
  }

  /** Launches a supervisor if a queued run has none, and keeps polling while any run is queued. */
  async ensureSupervisor(): Promise<void> {
    const [mailbox, { file }] = [this.#mailbox, this.#options];
    try {
      const [supervisedFlags, pauseDelayMs] = await mailbox.store.read(async (reader) => {
        const agents = await listAgentsWithQueuedRuns(reader, file);
        return Promise.all([
          Promise.all(agents.map(({ agent }) => hasSupervisor(reader, mailbox, agent))),
          findPauseDelayMs(reader, agents, mailbox.now()),
        ]);
      });
      clearTimeout(this.#timer);
      if (supervisedFlags.length === 0 || mailbox.closing.signal.aborted) return;
      const isSupervised = !supervisedFlags.includes(false);
      const delayMs = isSupervised && pauseDelayMs || POLL_INTERVAL_MS;
      Deno.unrefTimer(this.#timer = setTimeout(() => this.ensureSupervisor(), delayMs));
      if (!isSupervised) await this.#launchSupervisor();
    } catch (error) {
      console.error("mcpmessage: could not start an agent: %s", toAppError(error).message);
    }
  }

  /** Overlaps a supervisor's startup with the preparation of a send. */
  async prestartSupervisor(recipientNames: readonly string[]): Promise<void> {
    const isNeeded = await this.#mailbox.store.read(async (reader) => {
      const recipient = (await listAgents(reader)).find(({ id, agent }) =>
        agent.source === this.#options.file && recipientNames.some((name) => isSameName(name, getChatName(id)))
      );
      return recipient && !await hasSupervisor(reader, this.#mailbox, recipient.agent);
    });
    if (isNeeded) await this.#launchSupervisor();
  }

  /** Starts a supervisor, and resolves once it has registered the agents or has exited. It may go on to start runs. */
  async registerAgents(): Promise<void> {
    const exited = new AbortController();
    this.#runSupervisorProcess(await this.#options.command()).catch(() => {}).finally(() => exited.abort());
    await longPoll(this.#mailbox, MAX_WAIT_SECONDS, exited.signal, async () => (
      { value: undefined, topics: await hasRegisteredAgents(this.#mailbox) ? undefined : [topics.agents] }
    ));
  }

  async #launchSupervisor(): Promise<void> {
    const command = await this.#options.command();
    this.#supervisorTask ??= this.#monitorSupervisor(command).finally(() => this.#supervisorTask = undefined);
  }

  async #monitorSupervisor(command: string[]): Promise<void> {
    const launchedAt = this.#mailbox.now();
    const cause = await this.#runSupervisorProcess(command).catch((error) => toAppError(error).message);
    // Restarts end although the count is reset, because each run that starts leaves the queue.
    this.#failures = cause && !await this.#hasStartedRunSince(launchedAt) ? this.#failures + 1 : 0;
    if (cause && this.#failures >= MAX_CONSECUTIVE_FAILURES) await this.#reportLaunchFailure(cause).catch(() => {});
    // A run may have been queued while the supervisor was exiting.
    else setTimeout(() => this.ensureSupervisor(), cause ? POLL_INTERVAL_MS : 0);
  }

  async #hasStartedRunSince(time: number): Promise<boolean> {
    const agents = await this.#mailbox.store.read(listAgents).catch(() => []);
    return agents.some(({ agent, calledAt }) => agent.source === this.#options.file && calledAt >= time);
  }

  async #reportLaunchFailure(cause: string): Promise<void> {
    clearTimeout(this.#timer);
    this.#failures = 0;
    const text = `The process that runs the agents keeps failing (${cause}). The user can see why with ` +
      '"mcpmessage agent serve".';
    await rejectAllQueuedRuns(this.#mailbox, { source: this.#options.file, text });
  }

  /** Runs a supervisor until it exits. Returns the cause of its failure, or undefined on success. */
  async #runSupervisorProcess(command: string[]): Promise<string | undefined> {
    const { file, env } = this.#options;
    const isDirect = Deno.build.os === "windows";
    const [program, ...args] = isDirect
      ? [...command, `--${HIDE_CONSOLE_OPTION}`]
      : ["/bin/sh", "-c", ORPHAN_LAUNCH_SCRIPT, "mcpmessage-host", ...command];
    const child = new Deno.Command(program, {
      args,
      // Avoid the chat's working directory, which may be deleted while the supervisor runs.
      cwd: dirname(file),
      clearEnv: true,
      env: env as Record<string, string>,
      detached: true,
      // The end of stdin tells the supervisor that this process has exited.
      stdin: "piped",
      stdout: isDirect ? "null" : "piped",
      stderr: "null",
    }).spawn();
    const exitCode = isDirect ? String((await child.status).code) : (await new Response(child.stdout).text()).trim();
    await child.stdin.close();
    return exitCode === "0" ? undefined : `exit code ${exitCode || "unknown"}`;
  }
}
