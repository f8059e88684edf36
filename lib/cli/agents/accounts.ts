/** Captures an agent's environment variables, and reports which account pays for its runs. */
import { findClientProblem } from "../../agents/client_check.ts";
import { getAgentClient } from "../../agents/definitions.ts";
import { captureEnvironment } from "../../agents/environment.ts";
import type { ClientDefinition } from "../../agents/installed_client.ts";
import { resolveBillingAccount } from "../../agents/paying_account.ts";
import { listSecretNames } from "../../agents/secrets.ts";
import type { Environment } from "../../util/environment.ts";
import { toAppError } from "../../util/app_error.ts";
import { type CommandInvocation, createUsageError } from "../command.ts";
import { requireHomeDirectory } from "../mailbox_location.ts";

export interface ConfiguredAgent<Agent> {
  readonly definition: Agent;
  /** Text that names the paying account and the keys that were omitted because they would override it. */
  readonly accountText: string;
}

/** Returns the names given with `--env`. Throws if one is not set. */
export function getExplicitVariables({ lists, env }: CommandInvocation): string[] {
  const unsetName = lists.env?.find((name) => !env[name]);
  if (unsetName === undefined) return [...lists.env ?? []];
  throw createUsageError(`--env takes the name of a variable that is set, and ${unsetName} is not.`);
}

/** Returns `agent` with the variables of `shellEnv`, except for keys that would override a login without `--env`. */
export async function configureVariables<Agent extends ClientDefinition>(
  agent: Agent,
  shellEnv: Environment,
  addedVariables: readonly string[] = [],
): Promise<ConfiguredAgent<Agent>> {
  const home = requireHomeDirectory(shellEnv);
  const explicitNames = [...new Set([...agent.explicitVariables ?? [], ...addedVariables])];
  // Older definitions have `--env` variables without a record of their names.
  const keptNames = [...explicitNames, ...Object.keys(agent.env).filter((name) => name !== "NODE_OPTIONS")];
  const definition = {
    ...agent,
    env: { ...agent.env, ...captureEnvironment(getAgentClient(agent), home, shellEnv, keptNames) },
    explicitVariables: explicitNames.length > 0 ? explicitNames : undefined,
  };
  try {
    const { description, env, ignoredVariables } = await resolveBillingAccount(definition, { home });
    const ignoredText = ignoredVariables.length > 0
      ? ` Not used, because it would override your login: ${ignoredVariables.join(", ")}. --env NAME passes it.`
      : "";
    const accountText = `Runs of ${agent.name} are paid by ${description}.${ignoredText}`;
    return { definition: { ...definition, env }, accountText };
  } catch (error) {
    return {
      definition,
      accountText: `It is unknown which account pays for ${agent.name}. ${toAppError(error).message}`,
    };
  }
}

/** Returns the text after "paid by" for a stored `definition`, based on the user's current login. */
export async function describeBillingAccount(definition: ClientDefinition, home: string): Promise<string> {
  const account = await resolveBillingAccount(definition, { home }).catch(() => undefined);
  return account?.description ?? 'an unknown account (see "mcpmessage doctor")';
}

/** Returns the lines that follow the addition or renewal of `agents`, which are stored in `file`. */
export async function formatAgentNotes(
  agents: readonly ConfiguredAgent<ClientDefinition>[],
  file: string,
  home: string,
): Promise<string[]> {
  const secretNames = [...new Set(agents.flatMap(({ definition }) => listSecretNames(definition)))];
  const warnings = await Promise.all(agents.map(async ({ definition }) => {
    const problem = await findClientProblem(definition, { home });
    return problem ? [`Warning: ${definition.name} cannot run yet. ${problem}`] : [];
  }));
  return [
    ...agents.map(({ accountText }) => accountText),
    ...secretNames.length > 0 ? [`Kept from your shell, in the private file ${file}: ${secretNames.join(", ")}.`] : [],
    ...warnings.flat(),
  ];
}
