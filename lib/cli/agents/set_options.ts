/** `agent set`, which changes some options of an agent and keeps the others. */
import {
  type AgentDefinition,
  type AgentDefinitionInput,
  applyDefinitionDefaults,
  coversAgentScope,
  getAgentClient,
  omitEditDefaults,
} from "../../agents/definitions.ts";
import { captureEnvironment } from "../../agents/environment.ts";
import { isSameName } from "../../mail/model/names.ts";
import { AppError } from "../../util/app_error.ts";
import { type CommandInvocation, createUsageError } from "../command.ts";
import { requireHomeDirectory } from "../mailbox_location.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";
import { configureVariables, formatAgentNotes, getExplicitVariables } from "./accounts.ts";
import { assertCompatibleOptions, OPTION_FIELDS, parseAgentOptions, requireAgentClient } from "./agent_options.ts";
import { formatAgentLine } from "./agent_view.ts";
import { resolveAgentsLocation } from "./connection.ts";
import {
  assertUsableAgent,
  createUnknownAgentError,
  listReviewerWarnings,
  parseAgentScope,
  updateAndRegisterAgents,
} from "./definitions.ts";

const SCOPE_OPTION_NAMES = ["everywhere", "project"];
const UNSETTABLE_OPTIONS = [...Object.keys(OPTION_FIELDS), "env", ...SCOPE_OPTION_NAMES];

export async function setAgentOptions(invocation: CommandInvocation, name: string): Promise<void> {
  const { env } = invocation;
  const unsetOptions = parseUnsetOptions(invocation);
  if (unsetOptions.length === 0 && ![...UNSETTABLE_OPTIONS, "client"].some((it) => hasOption(invocation, it))) {
    throw createUsageError(`Name an option to change, as in "agent set ${name} --timeout 2h" or "--unset model".`);
  }
  const [agentsLocation, home] = [await resolveAgentsLocation(invocation), requireHomeDirectory(env)];
  const lines: string[] = [];
  const { agents } = await updateAndRegisterAgents(agentsLocation, env, async ({ agents }) => {
    const current = selectAgent(agents, name, invocation);
    const scope = getChangedScope(current, invocation, unsetOptions);
    const changed = { ...applyOptions(current, invocation, unsetOptions), ...scope };
    assertCompatibleOptions(changed);
    const otherAgents = agents.filter((agent) => agent !== current);
    if (scope && otherAgents.some((other) => isSameName(other.name, name) && coversAgentScope(other, changed, home))) {
      throw new AppError("name_taken", `Nothing was changed: that project has an agent ${name}. Remove it first.`);
    }
    // Another client needs other variables, and a key can change the paying account. Both are as in `agent renew`.
    const configured = changed.client !== current.client || invocation.lists.env
      ? await configureVariables(changed, env, getExplicitVariables(invocation))
      : undefined;
    const definition = applyDefinitionDefaults(configured?.definition ?? changed);
    await assertUsableAgent(definition, otherAgents, agentsLocation, env, "changed");
    agents[agents.indexOf(current)] = definition;
    lines.push(`Changed ${formatAgentLine(definition)}`);
    if (configured) lines.push(...await formatAgentNotes([configured], agentsLocation.definitionsFile, home));
  });
  printLine(escapeControlCharacters([...lines, ...listReviewerWarnings(agents, name, home)].join("\n")));
}

function parseUnsetOptions(invocation: CommandInvocation): string[] {
  const options = (invocation.lists.unset ?? []).flatMap((list) => list.split(","));
  for (const option of options) {
    if (!UNSETTABLE_OPTIONS.includes(option)) {
      throw createUsageError(`--unset takes one of ${UNSETTABLE_OPTIONS.join(", ")}, not ${JSON.stringify(option)}.`);
    }
    // `--env` adds to the variables, so with `--unset env` it replaces them.
    if (option !== "env" && hasOption(invocation, option)) {
      throw createUsageError(`Pass either --${option} or --unset ${option}.`);
    }
  }
  return options;
}

function hasOption({ values, lists, switches }: CommandInvocation, option: string): boolean {
  return values[option] !== undefined || lists[option] !== undefined || switches.has(option);
}

/** Selects the agent in the scope that the options name, or else the one that a chat in this directory would reach. */
function selectAgent(agents: readonly AgentDefinition[], name: string, invocation: CommandInvocation): AgentDefinition {
  const sameNameAgents = agents.filter((agent) => isSameName(agent.name, name));
  const scopes = [invocation, { ...invocation, values: {}, switches: new Set<string>() }].map(parseAgentScope);
  const home = requireHomeDirectory(invocation.env);
  const [agent] = [
    ...scopes.flatMap((scope) => sameNameAgents.filter((agent) => coversAgentScope(agent, scope, home))),
    ...sameNameAgents.filter(({ everywhere }) => everywhere || sameNameAgents.length === 1),
  ];
  if (!agent) throw createUnknownAgentError(name, sameNameAgents.length > 0);
  return agent;
}

/** Returns the scope and the directory that `agent add` would store, if the options move the agent to another scope. */
function getChangedScope(
  current: AgentDefinition,
  invocation: CommandInvocation,
  unsetOptions: readonly string[],
): Partial<AgentDefinition> | undefined {
  const isScopeNamed = SCOPE_OPTION_NAMES.some((option) => hasOption(invocation, option));
  const isScopeUnset = unsetOptions.includes(current.everywhere ? "everywhere" : current.project ? "project" : "");
  if (!isScopeNamed && !isScopeUnset) return undefined;
  const scope = parseAgentScope(invocation);
  if (scope.everywhere === current.everywhere && coversAgentScope(current, scope)) return undefined;
  return { project: undefined, repository: undefined, ...scope, directory: Deno.realPathSync(".") };
}

function applyOptions(
  current: AgentDefinition,
  invocation: CommandInvocation,
  unsetOptions: readonly string[],
): AgentDefinitionInput {
  const { values, env } = invocation;
  const client = values.client === undefined ? getAgentClient(current) : requireAgentClient(values.client);
  const unsetFields = Object.entries(OPTION_FIELDS).filter(([option]) => unsetOptions.includes(option));
  const kept = {
    ...omitEditDefaults(current),
    ...Object.fromEntries(unsetFields.map(([, field]) => [field, undefined])),
  };
  const isClientChanged = client.id !== current.client;
  if (isClientChanged && kept.model !== undefined && values.model === undefined) {
    throw createUsageError(`The model "${kept.model}" was chosen for another client. Pass --model or --unset model.`);
  }
  const changed = { ...kept, ...parseAgentOptions(invocation), client: client.id };
  if (!isClientChanged && !unsetOptions.includes("env")) return changed;
  const explicitVariables = unsetOptions.includes("env") ? undefined : current.explicitVariables;
  const keptVariables = captureEnvironment(client, requireHomeDirectory(env), current.env, explicitVariables);
  return { ...changed, explicitVariables, env: keptVariables };
}
