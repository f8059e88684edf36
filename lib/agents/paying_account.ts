/** Determines the account that pays for an agent's runs. A login wins over any key that `--env` did not name. */
import { getAgentClient } from "./definitions.ts";
import { type ClientDefinition, getInstalledClient, type ProgramContext } from "./installed_client.ts";

export interface ResolvedAccount {
  /** Completes "Runs are paid by …". */
  readonly description: string;
  /** The definition's variables without `ignoredVariables`. */
  readonly env: Record<string, string>;
  /** The variables that would override the user's login. */
  readonly ignoredVariables: readonly string[];
}

export async function resolveBillingAccount(
  definition: ClientDefinition,
  context: ProgramContext,
): Promise<ResolvedAccount> {
  const { env, explicitVariables = [] } = definition;
  const { title, runAdapter } = getAgentClient(definition);
  const account = await runAdapter.getBillingAccount?.(getInstalledClient(definition, context), explicitVariables);
  const ignoredVariables = (account?.overridingVariables ?? [])
    .filter((name) => name in env && !explicitVariables.includes(name));
  return {
    description: account?.description ?? `the account that ${title} is configured with`,
    env: Object.fromEntries(Object.entries(env).filter(([name]) => !ignoredVariables.includes(name))),
    ignoredVariables,
  };
}
