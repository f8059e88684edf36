/** Parses and validates the options that `agent add` and `agent set` share. */
import {
  AGENT_CLIENTS,
  type AgentClient,
  type AgentDefinition,
  findAgentClient,
  getAgentClient,
} from "../../agents/definitions.ts";
import { MAX_RUN_SECONDS } from "../../limits.ts";
import { parseGroups } from "../../mail/model/groups.ts";
import { parseName } from "../../mail/model/names.ts";
import { type CommandInvocation, createUsageError, parsePositiveIntegerOption } from "../command.ts";

const UNIT_SECONDS = { s: 1, m: 60, h: 3600 } as const;

export const AGENT_CLIENT_NAMES = AGENT_CLIENTS.map(({ id }) => id).join(", ");

/** The definition field that each option sets. */
export const OPTION_FIELDS = {
  "edit": "edits",
  "model": "model",
  "effort": "effort",
  "instructions": "instructions",
  "group": "groups",
  "allow-token": "tokens",
  "max-parallel": "maxParallel",
  "timeout": "timeoutSeconds",
  "check": "check",
  "reviewer": "reviewer",
  "max-rounds": "maxRounds",
  "no-apply": "applies",
} as const;

export type AgentOptions = Partial<Pick<AgentDefinition, typeof OPTION_FIELDS[keyof typeof OPTION_FIELDS]>>;

/** Returns the fields of the options that were passed, and no others. */
export function parseAgentOptions(invocation: CommandInvocation): AgentOptions {
  const { values, lists, switches } = invocation;
  if (values.check?.trim() === "") throw createUsageError('--check takes a command, such as "npm test".');
  const options: AgentOptions = {
    edits: switches.has("edit") || undefined,
    model: values.model,
    effort: values.effort,
    instructions: values.instructions,
    groups: lists.group && parseGroups(lists.group),
    tokens: lists["allow-token"]?.map((token) => parseName(token)),
    maxParallel: parsePositiveIntegerOption(invocation, "max-parallel"),
    timeoutSeconds: parseTimeoutOption(invocation),
    check: values.check,
    reviewer: values.reviewer === undefined ? undefined : parseName(values.reviewer),
    maxRounds: parsePositiveIntegerOption(invocation, "max-rounds"),
    applies: switches.has("no-apply") ? false : undefined,
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}

export function requireAgentClient(name: string): AgentClient {
  const client = findAgentClient(name);
  if (client) return client;
  throw createUsageError(
    `Specify --client as one of: ${AGENT_CLIENT_NAMES}. No other client can enforce an agent's permissions.`,
  );
}

/** Throws a usage error if one of the agent's options does not suit its client or its other options. */
export function assertCompatibleOptions(agent: AgentOptions & Pick<AgentDefinition, "client">): void {
  const { title, runAdapter } = getAgentClient(agent);
  if (agent.tokens?.length && agent.check !== undefined) {
    throw createUsageError(
      "--allow-token cannot be used with --check, which runs the agent's code and can read git history.",
    );
  }
  if (agent.tokens?.length && runAdapter.readsAnywhere) {
    throw createUsageError(`--allow-token cannot be used with ${title}, which can read beyond its directory.`);
  }
  const { efforts } = runAdapter;
  if (agent.effort !== undefined && !efforts?.includes(agent.effort)) {
    throw createUsageError(
      efforts
        ? `--effort takes one of ${efforts.join(", ")} for ${title}, not ${JSON.stringify(agent.effort)}.`
        : `--effort cannot be used with ${title}, which has no such setting.`,
    );
  }
  const [editOption] = agent.edits ? [] : listEditOptions(agent);
  if (editOption) throw createUsageError(`--${editOption} has no effect without --edit.`);
}

function listEditOptions({ check, reviewer, maxRounds, applies }: AgentOptions): string[] {
  return Object.entries({
    "check": check !== undefined,
    "reviewer": reviewer !== undefined,
    "max-rounds": maxRounds !== undefined,
    "no-apply": applies === false,
  }).flatMap(([option, isSet]) => isSet ? [option] : []);
}

function parseTimeoutOption({ values: { timeout } }: CommandInvocation): number | undefined {
  if (timeout === undefined) return undefined;
  const [, number, unit] = timeout.match(/^(\d+)([smh]?)$/) ?? [];
  const seconds = Number(number) * UNIT_SECONDS[(unit || "m") as keyof typeof UNIT_SECONDS];
  if (seconds >= 1 && seconds <= MAX_RUN_SECONDS) return seconds;
  throw createUsageError(
    `--timeout takes minutes, or a time such as 90s or 2h, of at most ${MAX_RUN_SECONDS / UNIT_SECONDS.h}h.`,
  );
}
