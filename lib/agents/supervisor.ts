/** The process that starts and stops the runs of one mailbox's agents. */
import { dirname } from "node:path";
import { SUPERVISOR_IDLE_TIMEOUT_MS } from "../limits.ts";
import { delay } from "../util/async.ts";
import { findFileInfo } from "../util/files.ts";
import type { RegisteredAgent } from "../mail/commands/agents/register_agents.ts";
import type { ReadyRun, SupervisorWork } from "../mail/commands/agents/await_supervisor_work.ts";
import type { AgentPause } from "../mail/model/agent_pause.ts";
import { operations } from "../operations/operations.ts";
import { toAppError } from "../util/app_error.ts";
import type { ActivityLog } from "./activity/activity_log.ts";
import { type AdmissionDecision, checkAdmission, type RunAdmission, type RunCandidate } from "./admission.ts";
import { type AgentDefinition, type AgentsConfig, createAgentDeclaration, readAgentsConfig } from "./definitions.ts";
import { readAgentPauses } from "./pause_store.ts";
import { getRequeueOptions } from "./requeue_options.ts";
import type { LoggedRun, RunLog } from "./run_log.ts";
import { executeRun, type ExecutorConfig } from "./executor.ts";
import type { ExecutionResult } from "./execution_result.ts";
import { isTransientError, retryTransient } from "./mailbox_retry.ts";
import { createRunIdentity, type StopReason } from "./turn.ts";
import { hasEditingState } from "./editing/editing_config.ts";

/** The interval for polling the definitions file, retrying a failed call and checking for a free concurrency slot. */
const POLL_INTERVAL_MS = 1_000;
/** The interval for polling the files while all that is left to do waits for the end of a pause. */
const PAUSED_POLL_INTERVAL_MS = 10_000;
/** Short enough to serve as the heartbeat of a supervisor whose process liveness the mailbox cannot check. */
const LONG_POLL_SECONDS = 5 * 60;

export interface SupervisorOptions extends ExecutorConfig {
  /** The path of a local mailbox. If set, only the agents that were added for that mailbox are registered. */
  readonly mailboxFile?: string;
  readonly log: RunLog;
  readonly activityLog: ActivityLog;
  /** Exit when no run is queued or active. True for a supervisor that a sender launched. */
  readonly exitWhenIdle: boolean;
  /** If set, an idle supervisor exits only after `SUPERVISOR_IDLE_TIMEOUT_MS`, or once this signal has aborted. */
  readonly lingerSignal?: AbortSignal;
  printLine(line: string): void;
}

type RegisteredDefinition = RegisteredAgent & { readonly definition: AgentDefinition };

/** The definitions and pauses last registered with the mailbox, and the fingerprints of their files at that time. */
interface RegistrationState {
  readonly fileFingerprint: string;
  readonly pausesFingerprint: string;
  readonly config: AgentsConfig;
  /** The JSON of the pauses of `config.agents`. */
  readonly pausesJson: string;
  readonly agents: readonly RegisteredDefinition[];
}

interface ActiveRun {
  readonly definition: AgentDefinition;
  readonly abortController: AbortController;
  readonly completion: Promise<void>;
}

/** Registers the definitions that apply to this mailbox with their pauses, and returns each with its address. */
export async function registerAgentDefinitions(
  { mailboxClient, definitionsFile, mailboxFile }: Pick<
    SupervisorOptions,
    "mailboxClient" | "definitionsFile" | "mailboxFile"
  >,
  config: AgentsConfig,
  isSupervisor: boolean,
  pauses: readonly (AgentPause | undefined)[] = readAgentPauses(dirname(definitionsFile), config),
): Promise<RegisteredDefinition[]> {
  const { agents, limits } = config;
  const mailboxAgents = agents.filter(({ mailbox }) => !mailboxFile || mailbox === mailboxFile);
  const declarations = mailboxAgents.map((definition) => (
    { ...createAgentDeclaration(definition, limits), pause: pauses[agents.indexOf(definition)] }
  ));
  const { offered } = await mailboxClient.call(operations.registerAgents, {
    agents: declarations,
    source: mailboxFile && definitionsFile,
    hosts: isSupervisor,
  });
  return offered.map((agent, i) => ({ ...agent, definition: mailboxAgents[i] }));
}

export class AgentSupervisor {
  readonly #options: SupervisorOptions;
  readonly #activeRuns = new Map<string, ActiveRun>();
  #registration: RegistrationState | undefined;
  /** Serializes registrations, so that the mailbox never ends up with an earlier state. */
  #registrationQueue: Promise<unknown> = Promise.resolve();
  /** Aborted to interrupt the long poll for queued runs. */
  #wakeController = new AbortController();
  #isWaitingForSlot = false;
  #isWaitingForPause = false;
  #isShuttingDown = false;
  #idleSince: number | undefined;
  #pollTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(options: SupervisorOptions) {
    this.#options = options;
  }

  /** Runs until the supervisor is idle or `signal` aborts. No run is active when the promise settles. */
  async serve(signal: AbortSignal): Promise<void> {
    await this.#recoverEditingRuns();
    this.#schedulePoll();
    this.#options.lingerSignal?.addEventListener("abort", () => this.#wakeController.abort());
    try {
      for (let previousWork: SupervisorWork | undefined; !signal.aborted;) {
        try {
          previousWork = await this.#runIteration(previousWork, signal);
          if (await this.#tryDeregister(previousWork)) return;
        } catch (error) {
          if (this.#wakeController.signal.aborted && toAppError(error).code === "cancelled" || signal.aborted) continue;
          if (!isTransientError(error)) throw error;
          [previousWork, this.#registration] = [undefined, undefined];
          await delay(POLL_INTERVAL_MS, signal);
        }
      }
    } finally {
      clearTimeout(this.#pollTimer);
      this.#isShuttingDown = true;
      this.#stopRuns(() => "shutdown");
      await Promise.all([...this.#activeRuns.values()].map(({ completion }) => completion));
    }
  }

  /** Never throws: what cannot be recovered now is tried again by the next supervisor. */
  async #recoverEditingRuns(): Promise<void> {
    const { stateDirectory, log, printLine } = this.#options;
    if (!hasEditingState(stateDirectory)) return;
    const { recoverEditingRuns } = await import("./editing/recovery.ts");
    await recoverEditingRuns(this.#options, () => log.readRuns())
      .catch((error) => printLine(`The worktrees of earlier runs were not removed. ${toAppError(error).message}`));
  }

  /** Polls the files, and retries the runs that wait for a concurrency slot, which another supervisor may hold. */
  #schedulePoll(): void {
    clearTimeout(this.#pollTimer);
    this.#pollTimer = setTimeout(() => {
      const { definitionsFile, pauses } = this.#options;
      const hasChanged = getFileFingerprint(definitionsFile) !== this.#registration?.fileFingerprint ||
        getFileFingerprint(pauses.file) !== this.#registration.pausesFingerprint;
      const hasIdleTimedOut = this.#idleSince !== undefined && !this.#shouldLinger();
      if (this.#isWaitingForSlot || hasChanged || hasIdleTimedOut) this.#wakeController.abort();
      this.#schedulePoll();
    }, this.#isWaitingForPause ? PAUSED_POLL_INTERVAL_MS : POLL_INTERVAL_MS);
  }

  async #runIteration(previousWork: SupervisorWork | undefined, signal: AbortSignal): Promise<SupervisorWork> {
    const shouldWait = previousWork && !this.#wakeController.signal.aborted;
    this.#wakeController = new AbortController();
    await this.#refreshRegistration();
    const work = await this.#options.mailboxClient.call(
      operations.awaitSupervisorWork,
      { seen: shouldWait ? JSON.stringify(previousWork) : undefined, wait: LONG_POLL_SECONDS },
      { signal: AbortSignal.any([signal, this.#wakeController.signal]) },
    );
    this.#stopRuns((id) => work.stopping[id]);
    this.#isWaitingForSlot = false;
    const runs = work.ready.length > 0 ? this.#options.log.readRuns() : [];
    const registration = work.ready.length > 0 ? await this.#refreshRegistration() : undefined;
    for (const readyRun of work.ready) {
      if (!signal.aborted) await this.#tryAdmitRun(readyRun, work, registration!, runs);
    }
    const wasWaitingForPause = this.#isWaitingForPause;
    this.#isWaitingForPause = work.pausedUntil !== undefined && work.ready.length + this.#activeRuns.size === 0;
    if (wasWaitingForPause && !this.#isWaitingForPause) this.#schedulePoll();
    for (const agent of work.unreportedPauses) {
      await this.#options.mailboxClient.call(operations.reportPause, { agent });
    }
    return work;
  }

  async #tryDeregister({ ready: readyRuns, later, pausedUntil, queueVersion }: SupervisorWork): Promise<boolean> {
    const { exitWhenIdle, mailboxClient } = this.#options;
    const isIdle = exitWhenIdle && !later && !pausedUntil && readyRuns.length + this.#activeRuns.size === 0;
    this.#idleSince = isIdle ? this.#idleSince ?? Date.now() : undefined;
    if (!isIdle || this.#shouldLinger()) return false;
    // A run that has just ended may have changed a pause, which the next iteration registers and reports.
    if (this.#wakeController.signal.aborted) return false;
    return await mailboxClient.call(operations.deregisterSupervisor, { queueVersion });
  }

  /** Staying alive saves the next run the start of a supervisor, which is most of its overhead. */
  #shouldLinger(): boolean {
    return this.#options.lingerSignal?.aborted === false &&
      Date.now() - this.#idleSince! < SUPERVISOR_IDLE_TIMEOUT_MS &&
      this.#registration?.agents.some(({ hosted }) => hosted) === true;
  }

  /** Registers the agents again if their file or their pauses have changed, and stops the runs of removed agents. */
  #refreshRegistration(): Promise<RegistrationState> {
    const registration = this.#registrationQueue.then(() => this.#registerIfChanged());
    this.#registrationQueue = registration.catch(() => {});
    return registration;
  }

  async #registerIfChanged(): Promise<RegistrationState> {
    const { definitionsFile, pauses: pauseStore, log, printLine } = this.#options;
    const [fileFingerprint, pausesFingerprint] = [definitionsFile, pauseStore.file].map(getFileFingerprint);
    const previous = this.#registration?.fileFingerprint === fileFingerprint ? this.#registration : undefined;
    const config = previous?.config ?? readAgentsConfig(definitionsFile);
    const pauses = pauseStore.listPauses(config, log.readRuns());
    const pausesJson = JSON.stringify(pauses);
    if (previous?.pausesJson === pausesJson) return this.#registration = { ...previous, pausesFingerprint };

    const isStillDefined = ({ name, directory, edits }: AgentDefinition): boolean =>
      config.agents.some((current) =>
        current.name === name && current.directory === directory && (current.edits || !edits)
      );
    this.#stopRuns((_, { definition }) => isStillDefined(definition) ? undefined : "removed");
    const agents = await registerAgentDefinitions(this.#options, config, true, pauses);
    for (const { address, hosted } of previous ? [] : agents) {
      printLine(hosted ? `Offering ${address}.` : `${address} has another host.`);
    }
    return this.#registration = { fileFingerprint, pausesFingerprint, config, pausesJson, agents };
  }

  #stopRuns(getStopReason: (id: string, activeRun: ActiveRun) => StopReason | undefined): void {
    for (const [id, activeRun] of this.#activeRuns) {
      const reason = getStopReason(id, activeRun);
      if (reason) activeRun.abortController.abort(reason);
    }
  }

  async #tryAdmitRun(
    readyRun: ReadyRun,
    { waitingRunIds }: SupervisorWork,
    { agents, config }: RegistrationState,
    loggedRuns: readonly LoggedRun[],
  ): Promise<void> {
    const { mailboxClient, log, pauses } = this.#options;
    const { address, definition } = agents.find(({ id }) => id === readyRun.agent) ?? {};
    if (!address || !definition) return;
    const candidate = { readyRun, address, definition };
    const decide = (runs: readonly LoggedRun[]): AdmissionDecision => {
      const [pause] = pauses.listPauses({ ...config, agents: [definition] }, runs);
      const state = { limits: config.limits, runs, pause, waitingRunIds, now: Date.now() };
      return checkAdmission(candidate, state, this.#options);
    };
    // Check without the lock first, because a run that has to wait is checked again every `POLL_INTERVAL_MS`.
    let decision = decide(loggedRuns);
    if (decision) {
      await log.beginRun((runs) => {
        decision = decide(runs);
        return decision && "run" in decision ? decision.run : undefined;
      });
    }
    if (!decision) this.#isWaitingForSlot = true;
    else if ("run" in decision) await this.#startRun({ ...candidate, ...decision });
    else {
      await mailboxClient.call(operations.rejectQueuedRuns, {
        agent: readyRun.agent,
        message: readyRun.message,
        status: decision.isAtUsageLimit ? "failed" : "rejected",
        text: `This agent was not started, because ${decision.denialReason}.`,
        namesAlternatives: decision.isAtUsageLimit,
      });
    }
  }

  async #startRun(admitted: RunCandidate & RunAdmission): Promise<void> {
    const { mailboxClient, log, printLine } = this.#options;
    const { readyRun: { agent, message, thread }, definition, run } = admitted;
    const { id } = run;
    const { briefing: runInput } = await retryTransient(() =>
      mailboxClient.call(operations.startRun, { id, agent, message, thread })
    )
      .catch(async (error) => {
        await log.endRun(id);
        throw error;
      });
    if (!runInput) return await log.endRun(id);
    printLine(`${run.agent} has started on #${message}.`);
    const abortController = new AbortController();
    const cleanup = new AsyncDisposableStack();
    const completion = executeRun(
      {
        ...admitted,
        runInput,
        scratchDirectory: log.getScratchDirectory(run),
        conversationDirectory: log.getConversationDirectory(run),
      },
      this.#options,
      abortController.signal,
      cleanup,
    )
      .then((outcome) => this.#finishRun(admitted, outcome, cleanup))
      .catch((error) =>
        printLine(`The end of ${run.agent}'s run on #${message} was not stored. ${toAppError(error).message}`)
      )
      .finally(() => {
        this.#activeRuns.delete(id);
        this.#wakeController.abort();
      });
    this.#activeRuns.set(id, { definition, abortController, completion });
  }

  async #finishRun(
    admitted: RunCandidate & RunAdmission,
    { text, directoryNote, isTimedOut, changes, reviewRuns, ...result }: ExecutionResult,
    cleanup: AsyncDisposableStack,
  ): Promise<void> {
    const { mailboxClient, log, printLine } = this.#options;
    const { id, agent, message } = admitted.run;
    const reply = {
      id,
      text,
      directoryNote,
      status: result.failure ? "failed" : "done",
      outcome: isTimedOut ? "timed_out" : result.outcome === "cancelled" ? "cancelled" : undefined,
      usage: result.usage,
      changes,
      reviewRuns,
      origin: createRunIdentity(admitted).origin,
      requeue: getRequeueOptions(admitted.run, { ...result, text }, this.#options),
    } as const;
    try {
      await this.#updatePause(admitted.definition, result);
      // Without its reply, a run counts as active for as long as its supervisor is.
      await retryTransient(() => mailboxClient.call(operations.endRun, reply), () => this.#isShuttingDown);
    } finally {
      // The run stays open in the log until its client has exited, so a follow-up resumes a saved conversation.
      await cleanup.disposeAsync();
      log.clearScratchDirectory(admitted.run);
      await log.endRun(id, { ...result, changes: changes?.summary });
    }
    printLine(`${agent} has ended #${message} as ${result.outcome}.`);
  }

  /**
   * Stores and registers the effect of a run on its agent's pause. This precedes the reply and the release of the slot,
   * so that no further run starts. Never throws, because the reply must still be sent.
   */
  async #updatePause(
    definition: AgentDefinition,
    { fault, outcome }: Pick<LoggedRun, "fault" | "outcome">,
  ): Promise<void> {
    const { pauses, printLine } = this.#options;
    try {
      if (fault) await pauses.recordFault(definition, fault);
      else if (outcome === "done") await pauses.recordSuccess(definition);
      if (getFileFingerprint(pauses.file) !== this.#registration?.pausesFingerprint) await this.#refreshRegistration();
    } catch (error) {
      printLine(`The pause of ${definition.name} was not updated. ${toAppError(error).message}`);
    }
  }
}

function getFileFingerprint(file: string): string {
  const info = findFileInfo(file);
  return `${info?.ino} ${info?.mtime?.getTime()} ${info?.size}`;
}
