/** Reads and writes agents.json, the private file that alone defines each agent's client, directory and permissions. */
import * as z from "zod";
import { dirname } from "node:path";
import type { RunAdapter } from "../clients/run_adapter.ts";
import { RUN_ADAPTERS } from "../clients/run_adapters.ts";
import type { ClientAdapter } from "../clients/client_adapter.ts";
import { CLIENT_ADAPTERS } from "../clients/client_adapters.ts";
import {
  DEFAULT_AGENT_LIMITS,
  DEFAULT_MAX_PARALLEL,
  DEFAULT_RUN_SECONDS,
  MAX_LOGGED_RUNS,
  MAX_RUN_SECONDS,
} from "../limits.ts";
import type { AgentDeclaration } from "../mail/commands/agents/register_agents.ts";
import { isSameName, isSameProject } from "../mail/model/names.ts";
import { AppError } from "../util/app_error.ts";
import { findRealPath, findRepository, type Repository } from "../util/git_repository.ts";
import { createFieldMapper } from "../util/field_mapper.ts";
import { readJsonFile, updateJsonFile } from "./state_files.ts";

export type AgentClient = ClientAdapter & { readonly runAdapter: RunAdapter; readonly program: string };

export const AGENT_CLIENTS = CLIENT_ADAPTERS.filter(({ id }) => id in RUN_ADAPTERS)
  .map((client) => ({ ...client, runAdapter: RUN_ADAPTERS[client.id] }) as AgentClient);

/** How often an editing agent may work on one request before a failing check or review fails the request. */
export const DEFAULT_MAX_ROUNDS = 3;

const POSITIVE_INTEGER_SCHEMA = z.int().min(1);

const AGENT_DEFINITION_SCHEMA = z.strictObject({
  name: z.string(),
  client: z.enum(AGENT_CLIENTS.map(({ id }) => id)),
  /** The directory in which the agent was added. */
  directory: z.string(),
  repository: z.object({ root: z.string(), name: z.string(), fingerprints: z.array(z.string()).readonly() }).optional(),
  /** Set only if the user named the project explicitly. */
  project: z.string().optional(),
  everywhere: z.boolean().default(false),
  edits: z.boolean().default(false),
  model: z.string().optional(),
  /** The reasoning effort, as one of the client's own values. */
  effort: z.string().optional(),
  instructions: z.string().optional(),
  groups: z.array(z.string()).default([]),
  tokens: z.array(z.string()).default([]),
  maxParallel: POSITIVE_INTEGER_SCHEMA.default(DEFAULT_MAX_PARALLEL),
  timeoutSeconds: POSITIVE_INTEGER_SCHEMA.max(MAX_RUN_SECONDS).default(DEFAULT_RUN_SECONDS),
  /** The shell command that must pass on the merged result before a change is applied. */
  check: z.string().optional(),
  /** The name of the read-only agent that must approve a change. See `resolveReviewer`. */
  reviewer: z.string().optional(),
  maxRounds: POSITIVE_INTEGER_SCHEMA.default(DEFAULT_MAX_ROUNDS),
  /** False if every change stays pending until the user applies it. */
  applies: z.boolean().default(true),
  /** The path of the mailbox file whose senders launch this agent's supervisor. */
  mailbox: z.string().optional(),
  /** The complete environment of a run. No variable is inherited from the requesting chat. */
  env: z.record(z.string(), z.string()),
  /** The names in `env` that were given with `--env`. Only these may override the user's login. */
  explicitVariables: z.array(z.string()).optional(),
});

const AGENTS_CONFIG_SCHEMA = z.strictObject({
  limits: z.strictObject({
    maxRuns: POSITIVE_INTEGER_SCHEMA.default(DEFAULT_AGENT_LIMITS.maxRuns),
    maxPerHour: POSITIVE_INTEGER_SCHEMA.max(MAX_LOGGED_RUNS).default(DEFAULT_AGENT_LIMITS.maxPerHour),
    maxDepth: POSITIVE_INTEGER_SCHEMA.default(DEFAULT_AGENT_LIMITS.maxDepth),
  }).prefault({}),
  agents: z.array(AGENT_DEFINITION_SCHEMA).default([]),
  /** Whether `setup` has asked about agents. */
  asked: z.boolean().optional(),
});

export type AgentDefinition = z.output<typeof AGENT_DEFINITION_SCHEMA>;
export type AgentDefinitionInput = z.input<typeof AGENT_DEFINITION_SCHEMA>;
export type AgentsConfig = z.output<typeof AGENTS_CONFIG_SCHEMA>;
export type AgentLimits = AgentsConfig["limits"];

const STORED_FIELD_NAMES: Record<PropertyKey, string> = { directory: "folder", fingerprints: "marks" };

const definitionsMapper = createFieldMapper<AgentsConfig>({
  agents: [
    "agents",
    createFieldMapper<AgentDefinition>({
      directory: STORED_FIELD_NAMES.directory,
      repository: ["repository", createFieldMapper<Repository>({ fingerprints: STORED_FIELD_NAMES.fingerprints })],
    }),
  ],
});

export function readAgentsConfig(file: string): AgentsConfig {
  return validateConfigFile(file, readJsonFile(file));
}

/** Applies `change` to `file` under a lock. Stores nothing if `validate` throws. */
export async function updateAgentsConfig(
  file: string,
  change: (definitions: AgentsConfig) => unknown,
  validate?: (changed: AgentsConfig) => Promise<unknown>,
): Promise<AgentsConfig> {
  const stored = await updateJsonFile(file, async (stored) => {
    const definitions = validateConfigFile(file, stored);
    await change(definitions);
    const changed = parseAgentsConfig(file, definitions);
    await validate?.(changed);
    return definitionsMapper.encode({ ...changed, agents: changed.agents.map(omitEditDefaults) as AgentDefinition[] });
  });
  return parseAgentsConfig(file, definitionsMapper.decode(stored));
}

/** Omits `maxRounds` and `applies` if they have their defaults, because earlier versions reject unknown fields. */
export function omitEditDefaults({ maxRounds, applies, ...definition }: AgentDefinition): AgentDefinitionInput {
  return { ...definition, ...maxRounds !== DEFAULT_MAX_ROUNDS && { maxRounds }, ...!applies && { applies } };
}

/** Returns `input` with the default of every absent field. */
export function applyDefinitionDefaults(input: AgentDefinitionInput): AgentDefinition {
  return AGENT_DEFINITION_SCHEMA.parse(input);
}

/** Adds `added`, replacing any definition with the same address. Returns true if one was replaced. */
export function upsertAgentDefinition(definitions: AgentsConfig, added: AgentDefinitionInput, home?: string): boolean {
  const others = definitions.agents.filter((other) =>
    !(isSameName(other.name, added.name) && coversAgentScope(other, added, home))
  );
  const replaces = others.length < definitions.agents.length;
  definitions.agents = [...others, added as AgentDefinition];
  return replaces;
}

/** Whether `agent` is defined for `scope`, by its stored repository or by that repository's current state. */
export function coversAgentScope(
  agent: AgentDefinition,
  scope: Pick<AgentDefinition, "project" | "repository">,
  home?: string,
): boolean {
  return hasSameScope(agent, scope) ||
    (!agent.everywhere &&
      listOwnRepositories(agent, home).some((repository) => hasSameScope({ ...agent, repository }, scope)));
}

/** Returns the agent's repository as stored and in its current state, which may have gained an origin. */
export function listOwnRepositories({ repository, directory }: AgentDefinition, home?: string): Repository[] {
  const root = findRealPath(repository?.root ?? directory);
  const current = root === undefined ? undefined : findRepository(root, home);
  return [repository, current?.root === root ? current : undefined].filter((candidate) => candidate !== undefined);
}

export function hasSameScope(a: Pick<AgentDefinition, "project" | "repository">, b: typeof a): boolean {
  if (a.project !== undefined || b.project !== undefined) return isSameProject(a.project, b.project);
  if (!a.repository || !b.repository) return a.repository === b.repository;
  return a.repository.fingerprints.some((fingerprint) => b.repository?.fingerprints.includes(fingerprint));
}

/** `name` is a client's id or the name of its program. */
export function findAgentClient(name: string): AgentClient | undefined {
  return AGENT_CLIENTS.find(({ id, program }) => id === name || program === name);
}

export function getAgentClient({ client }: Pick<AgentDefinition, "client">): AgentClient {
  return AGENT_CLIENTS.find(({ id }) => id === client)!;
}

/** Returns the fields of `definition` and the limits that are registered with a mailbox. */
export function createAgentDeclaration(
  definition: AgentDefinition,
  { maxRuns, maxDepth }: AgentLimits,
): AgentDeclaration {
  const { name, project, repository, everywhere, edits, groups, tokens, maxParallel } = definition;
  return { name, project, repository, everywhere, edits, groups, tokens, maxParallel, maxRuns, maxDepth };
}

function validateConfigFile(file: string, stored: unknown): AgentsConfig {
  if (stored !== undefined) { for (const path of [file, dirname(file)]) assertOwnedByCurrentUser(path); }
  return parseAgentsConfig(file, stored && typeof stored === "object" ? definitionsMapper.decode(stored) : stored);
}

function parseAgentsConfig(file: string, stored: unknown): AgentsConfig {
  // Compiling a parser takes longer than the few parses of one process.
  const { data, error } = AGENTS_CONFIG_SCHEMA.safeParse(stored ?? {}, { jitless: true });
  if (data) return data;
  const [{ path, message }] = error.issues;
  const storedPath = path.map((field) => STORED_FIELD_NAMES[field] ?? field).join(".");
  throw new AppError(
    "bad_settings",
    `Cannot use ${file}: "${storedPath}": ${message}. Fix that field, or delete the file.`,
  );
}

function assertOwnedByCurrentUser(path: string): void {
  const { mode, uid } = Deno.statSync(path);
  if (Deno.build.os === "windows" || (uid === Deno.uid() && ((mode ?? 0) & 0o022) === 0)) return;
  throw new AppError("bad_settings", `No agent is started while others can change ${path}. Run "chmod go-w" on it.`);
}
