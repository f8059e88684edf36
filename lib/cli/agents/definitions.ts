/** The `agent` subcommands `add`, `renew`, `remove` and `limits`. */
import { listProtectedPaths } from "../../agents/admission.ts";
import {
  type AgentClient,
  type AgentDefinition,
  type AgentDefinitionInput,
  type AgentsConfig,
  applyDefinitionDefaults,
  hasSameScope,
  readAgentsConfig,
  updateAgentsConfig,
  upsertAgentDefinition,
} from "../../agents/definitions.ts";
import { requireClientCommand } from "../../agents/installed_client.ts";
import { PauseStore } from "../../agents/pause_store.ts";
import { findMergeProblem } from "../../agents/editing/merge_problem.ts";
import { resolveReviewer } from "../../agents/reviewers.ts";
import { registerAgentDefinitions } from "../../agents/supervisor.ts";
import { getWriteDenialReason } from "../../agents/working_directory.ts";
import { MAX_LOGGED_RUNS } from "../../limits.ts";
import { isSameName, parseName } from "../../mail/model/names.ts";
import { HUMAN } from "../../mail/model/users.ts";
import { AppError } from "../../util/app_error.ts";
import type { Environment } from "../../util/environment.ts";
import { formatCount } from "../../util/format.ts";
import { resolveWorkspace } from "../../util/git_repository.ts";
import { isPathWithin } from "../../util/paths.ts";
import { type CommandInvocation, createUsageError, parsePositiveIntegerOption, rejectOptions } from "../command.ts";
import { createMailboxClient, parseProjectOption } from "../mailbox_connection.ts";
import { formatMailboxLocation, requireHomeDirectory, requireStateDirectory } from "../mailbox_location.ts";
import { printJsonIfRequested } from "../output/print.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";
import { type ConfiguredAgent, configureVariables, formatAgentNotes, getExplicitVariables } from "./accounts.ts";
import { assertCompatibleOptions, parseAgentOptions, requireAgentClient } from "./agent_options.ts";
import { type AgentsLocation, connectAsSupervisor, getMachinePaths, resolveAgentsLocation } from "./connection.ts";
import { CHAT_TOKEN_NOTE, hasChatToken } from "./token_check.ts";

export async function addAgent(invocation: CommandInvocation, input: string): Promise<void> {
  const { values, env } = invocation;
  const name = parseName(input);
  if (isSameName(name, HUMAN)) {
    throw new AppError("name_reserved", '"human" is reserved for the user. Choose another name.');
  }
  const client = requireAgentClient(values.client ?? name);
  const explicitVariables = getExplicitVariables(invocation);

  const agentsLocation = await resolveAgentsLocation(invocation);
  const agent: AgentDefinitionInput = {
    ...createDefaultAgent(client, agentsLocation),
    ...parseAgentScope(invocation),
    ...parseAgentOptions(invocation),
    name,
  };
  assertCompatibleOptions(agent);
  const configured = await configureVariables(agent, env, explicitVariables);
  const [definition, home] = [applyDefinitionDefaults(configured.definition), requireHomeDirectory(env)];
  let isReplacement = false;
  const { agents } = await updateAndRegisterAgents(agentsLocation, env, async (definitions) => {
    await assertUsableAgent(definition, definitions.agents, agentsLocation, env, "added");
    isReplacement = upsertAgentDefinition(definitions, definition, home);
  });

  const scope = definition.everywhere ? "every project" : definition.repository?.name ?? definition.directory;
  const permissionsText = definition.edits ? "It may edit the directory that it works in" : "It is read-only";
  printLine(escapeControlCharacters([
    `${isReplacement ? "Replaced" : "Added"} the agent ${name} for ${definition.project ?? scope}. ${permissionsText}.`,
    `Each run spends your ${client.title} quota and sends code to ${client.runAdapter.vendor}.`,
    ...await formatAgentNotes([configured], agentsLocation.definitionsFile, home),
    ...listReviewerWarnings(agents, name, home),
    agentsLocation.mailboxFile
      ? `Next: tell a chat to send ${name} a request.`
      : await hasChatToken(agentsLocation, env)
      ? `Warning: ${name} cannot run yet. ${CHAT_TOKEN_NOTE}`
      : 'Next: run "mcpmessage agent serve".',
  ].join("\n")));
}

/** Throws if `definition` could not run beside the other `agents`. `action` completes "Nothing was". */
export async function assertUsableAgent(
  definition: AgentDefinition,
  agents: readonly AgentDefinition[],
  agentsLocation: AgentsLocation,
  env: Environment,
  action: "added" | "changed",
): Promise<void> {
  requireClientCommand(definition);
  const directoryProblem = findDirectoryProblem(definition, agentsLocation, env);
  if (directoryProblem) {
    throw new AppError(
      "forbidden_path",
      `Nothing was ${action}: ${directoryProblem}. Add the agent in a project directory.`,
    );
  }
  const problem = await findMergeProblem(definition, agents, requireHomeDirectory(env));
  if (problem) throw new AppError("bad_settings", `Nothing was ${action}. ${problem}`);
}

/** Returns a warning for each of `agents` whose reviewer is called `name` and cannot review. */
export function listReviewerWarnings(agents: readonly AgentDefinition[], name: string, home: string): string[] {
  return agents.filter(({ reviewer }) => reviewer !== undefined && isSameName(reviewer, name)).flatMap((author) => {
    const problem = resolveReviewer(agents, author, home)?.problem;
    return problem ? [`Warning: the changes of ${author.name} will wait for you. ${problem}`] : [];
  });
}

/** Returns a read-only agent for every project, under its program's name and without variables. */
export function createDefaultAgent(
  { id, program }: AgentClient,
  { mailboxFile }: AgentsLocation,
): AgentDefinitionInput {
  return {
    name: program,
    client: id,
    directory: Deno.realPathSync("."),
    everywhere: true,
    mailbox: mailboxFile,
    env: {},
  };
}

/**
 * Updates the environment and the mailbox of the agents called `name`, or of all agents, and ends their pauses. Keeps
 * their other options.
 */
export async function renewAgents(invocation: CommandInvocation, name: string | undefined): Promise<void> {
  const { env } = invocation;
  const agentsLocation = await resolveAgentsLocation(invocation);
  const explicitVariables = getExplicitVariables(invocation);
  if (explicitVariables.length > 0 && name === undefined) {
    throw createUsageError(
      '--env needs the name of the agent that gets the variable: "agent renew NAME --env VARIABLE".',
    );
  }
  let renewed: ConfiguredAgent<AgentDefinition>[] = [];
  let wasPaused = false;
  await updateAndRegisterAgents(agentsLocation, env, async ({ agents }) => {
    const selected = agents.filter((agent) => name === undefined || isSameName(agent.name, name));
    if (selected.length === 0) {
      throw new AppError("not_found", 'There is no such agent. "mcpmessage agent list" lists all agents.');
    }
    renewed = await Promise.all(selected.map((agent) => configureVariables(agent, env, explicitVariables)));
    wasPaused = await new PauseStore(requireStateDirectory(env))
      .endPauses([...selected, ...renewed.map(({ definition }) => definition)]);
    selected.forEach((agent, index) =>
      Object.assign(agent, renewed[index].definition, { mailbox: agentsLocation.mailboxFile })
    );
  });
  const names = [...new Set(renewed.map(({ definition }) => definition.name))].join(", ");
  const notes = await formatAgentNotes(renewed, agentsLocation.definitionsFile, requireHomeDirectory(env));
  printLine(
    escapeControlCharacters(
      [
        `Renewed ${names}, for ${formatMailboxLocation(agentsLocation.location)}.${
          wasPaused ? " The pause has ended." : ""
        }`,
        ...notes,
      ].join("\n"),
    ),
  );
}

export async function removeAgent(invocation: CommandInvocation, name: string): Promise<void> {
  const agentsLocation = await resolveAgentsLocation(invocation);
  const { project, repository, everywhere } = parseAgentScope(invocation);
  const { agents: remainingAgents } = await updateAndRegisterAgents(agentsLocation, invocation.env, (definitions) => {
    const sameNameAgents = definitions.agents.filter((agent) => isSameName(agent.name, name));
    const targetAgent = sameNameAgents.find((agent) => hasSameScope(agent, { project, repository })) ??
      (sameNameAgents.length === 1 && !everywhere && project === undefined ? sameNameAgents[0] : undefined);
    if (targetAgent) return void definitions.agents.splice(definitions.agents.indexOf(targetAgent), 1);
    throw createUnknownAgentError(name, sameNameAgents.length > 0);
  });
  const hasGlobalAgent = remainingAgents.some((agent) => isSameName(agent.name, name) && agent.everywhere);
  printLine(escapeControlCharacters([
    `Removed the agent ${name}. Its mail is kept.${hasGlobalAgent ? " The one for every project remains." : ""}`,
    ...listReviewerWarnings(remainingAgents, name, requireHomeDirectory(invocation.env)),
  ].join("\n")));
}

export function createUnknownAgentError(name: string, existsElsewhere: boolean): AppError {
  const hint = existsElsewhere
    ? "Run this in the agent's project directory, or pass --everywhere"
    : '"mcpmessage agent list" lists all agents';
  return new AppError("not_found", `There is no agent ${JSON.stringify(name)} here. ${hint}.`);
}

export async function setAgentLimits(invocation: CommandInvocation): Promise<void> {
  const agentsLocation = await resolveAgentsLocation(invocation);
  const changes = Object.entries({
    maxRuns: parsePositiveIntegerOption(invocation, "max-runs"),
    maxPerHour: parsePositiveIntegerOption(invocation, "max-per-hour", MAX_LOGGED_RUNS),
    maxDepth: parsePositiveIntegerOption(invocation, "max-depth"),
  }).filter(([, value]) => value !== undefined);
  const { limits: { maxRuns, maxPerHour, maxDepth } } = changes.length === 0
    ? readAgentsConfig(agentsLocation.definitionsFile)
    : await updateAndRegisterAgents(
      agentsLocation,
      invocation.env,
      ({ limits }) => Object.assign(limits, Object.fromEntries(changes)),
    );
  if (printJsonIfRequested(invocation, { max_runs: maxRuns, max_per_hour: maxPerHour, max_depth: maxDepth })) return;
  printLine(
    `At most ${formatCount(maxRuns, "run")} at once, ${maxPerHour} in an hour, and ${
      formatCount(maxDepth, "agent")
    } in a chain.`,
  );
}

/**
 * Saves the change only if the mailbox accepts the registration. `agent serve` detects the change by polling the file.
 */
export async function updateAndRegisterAgents(
  agentsLocation: AgentsLocation,
  env: Environment,
  change: (definitions: AgentsConfig) => unknown,
): Promise<AgentsConfig> {
  if (!agentsLocation.mailboxFile) return await updateAgentsConfig(agentsLocation.definitionsFile, change);
  const mailboxClient = await connectAsSupervisor(agentsLocation, env);
  try {
    const config = await updateAgentsConfig(
      agentsLocation.definitionsFile,
      change,
      (changed) => registerAgentDefinitions({ ...agentsLocation, mailboxClient }, changed, false),
    );
    // Registration queues runs for older requests. A new connection starts their supervisor, which reads the saved
    // file.
    await (await createMailboxClient(agentsLocation.location, env, { session: { kind: "command" } })).close();
    return config;
  } finally {
    await mailboxClient.close();
  }
}

export function parseAgentScope(
  invocation: CommandInvocation,
): Pick<AgentDefinition, "everywhere" | "project" | "repository"> {
  if (invocation.switches.has("everywhere")) {
    rejectOptions(invocation, ["project"], "with --everywhere");
    return { everywhere: true };
  }
  const { repository } = resolveWorkspace(Deno.cwd(), invocation.env);
  return { everywhere: false, ...parseProjectOption(invocation), repository };
}

function findDirectoryProblem(
  definition: AgentDefinition,
  agentsLocation: AgentsLocation,
  env: Environment,
): string | undefined {
  const { directory, edits, everywhere, tokens } = definition;
  const machine = getMachinePaths(agentsLocation, env);
  const denialReason = edits && !everywhere && getWriteDenialReason(directory, listProtectedPaths(definition, machine));
  if (denialReason) return denialReason;
  if (tokens.length > 0 && isPathWithin(machine.home, directory)) {
    return `a token could have it read all of ${directory}`;
  }
}
