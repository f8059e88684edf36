/** Stores this machine's paused accounts and agents in a private file, so that no mailbox can end a pause. */
import { type AgentPause, findActivePause } from "../mail/model/agent_pause.ts";
import { hashSha256 } from "../util/hash.ts";
import type { AgentDefinition, AgentsConfig } from "./definitions.ts";
import {
  applyRunFault,
  EPISODE_GAP_MS,
  findHourlyPause,
  isAccountFault,
  type PauseRecord,
  selectStrictestPause,
} from "./pause_policy.ts";
import type { RunFault } from "./run_fault.ts";
import { type LoggedRun, RunLog } from "./run_log.ts";
import { listSecretNames } from "./secrets.ts";
import { readJsonFile, updateJsonFile } from "./state_files.ts";

/** Besides its keys, these variables select a client's login or provider. */
const ACCOUNT_VARIABLE =
  /^(CLAUDE_CONFIG_DIR|(CODEX|GEMINI_CLI)_HOME|\w+_BASE_URL|\w+_USE_(BEDROCK|VERTEX(AI)?|FOUNDRY)|AWS_PROFILE|GOOGLE_CLOUD_PROJECT)$/;

type PauseRecords = Record<string, PauseRecord | undefined>;

export class PauseStore {
  readonly file: string;
  readonly #now: () => number;

  constructor(stateDirectory: string, now: () => number = Date.now) {
    this.file = `${stateDirectory}/agents/pauses.json`;
    this.#now = now;
  }

  /** Returns the active pause of the agent's account, which a usage limit or a rate limit has caused. */
  findAccountPause(definition: AgentDefinition): AgentPause | undefined {
    return this.#findPause(this.#readRecords(), getAccountKey(definition));
  }

  /** Returns the active pause, of any cause, for each of `agents`. `runs` is the run log. */
  listPauses({ agents, limits }: AgentsConfig, runs: readonly LoggedRun[]): (AgentPause | undefined)[] {
    const records = this.#readRecords();
    const hourlyPause = findHourlyPause(runs, limits.maxPerHour, this.#now());
    return agents.map((agent) =>
      selectStrictestPause([hourlyPause, ...listKeys(agent).map((key) => this.#findPause(records, key))])
    );
  }

  /** Starts, renews or extends the pause that `fault` calls for. */
  async recordFault(definition: AgentDefinition, fault: RunFault): Promise<void> {
    // An agent's own pause stops only jobs, which an agent without a group never gets.
    if (!isAccountFault(fault) && definition.groups.length === 0) return;
    const key = isAccountFault(fault) ? getAccountKey(definition) : getAgentKey(definition);
    await this.#updateRecords((records) => records[key] = applyRunFault(records[key], fault, this.#now()));
  }

  /** Ends the agent's own pause and resets the backoff. Keeps an active limit, which is newer than the run's start. */
  async recordSuccess(definition: AgentDefinition): Promise<void> {
    await this.#deleteRecords(this.findAccountPause(definition) ? [getAgentKey(definition)] : listKeys(definition));
  }

  /** Ends the pauses of `definitions` and of their accounts. Returns whether one was active. */
  async endPauses(definitions: readonly AgentDefinition[]): Promise<boolean> {
    const [records, keys] = [this.#readRecords(), definitions.flatMap(listKeys)];
    await this.#deleteRecords(keys);
    return keys.some((key) => this.#findPause(records, key));
  }

  #findPause(records: PauseRecords, key: string): AgentPause | undefined {
    const record = findActivePause({ pause: records[key] }, this.#now());
    return record && { cause: record.cause, since: record.since, until: record.until };
  }

  #readRecords(): PauseRecords {
    return readJsonFile(this.file) as PauseRecords | undefined ?? {};
  }

  async #deleteRecords(keys: readonly string[]): Promise<void> {
    const stored = this.#readRecords();
    if (keys.some((key) => stored[key])) await this.#updateRecords((records) => keys.map((key) => delete records[key]));
  }

  #updateRecords(change: (records: PauseRecords) => unknown): Promise<unknown> {
    return updateJsonFile(this.file, (stored) => {
      const records = stored as PauseRecords | undefined ?? {};
      change(records);
      return Object.fromEntries(
        Object.entries(records).filter(([, record]) => record && this.#now() - record.until < EPISODE_GAP_MS),
      );
    });
  }
}

/** Returns the active pause for each of `config.agents`. */
export function readAgentPauses(stateDirectory: string, config: AgentsConfig): (AgentPause | undefined)[] {
  return new PauseStore(stateDirectory).listPauses(config, new RunLog(stateDirectory).readRuns());
}

function listKeys(definition: AgentDefinition): string[] {
  return [getAccountKey(definition), getAgentKey(definition)];
}

/** Equal for agents that use the same login or key. A model named `provider/model` selects that provider's account. */
function getAccountKey(definition: AgentDefinition): string {
  const { client, model, env } = definition;
  const names = [...listSecretNames(definition), ...Object.keys(env).filter((name) => ACCOUNT_VARIABLE.test(name))];
  const variables = names.sort().map((name) => [name, env[name]]);
  return hashSha256(JSON.stringify([client, model?.match(/^(.+?)\//)?.[1], variables]));
}

/** Covers the whole definition, so that any change to it ends the pause that its failures caused. */
function getAgentKey(definition: AgentDefinition): string {
  return hashSha256(JSON.stringify(definition));
}
