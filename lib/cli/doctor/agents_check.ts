/** The `doctor` checks for the user's agents. */
import { existsSync } from "node:fs";
import { findClientProblem } from "../../agents/client_check.ts";
import { type AgentDefinition, getAgentClient, readAgentsConfig } from "../../agents/definitions.ts";
import { findMergeProblem } from "../../agents/editing/merge_problem.ts";
import { getDefinitionsPath } from "../../agents/supervisor_launcher.ts";
import { isFileLocation } from "../../kv/store.ts";
import {
  createFailureDiagnostic,
  createOkDiagnostic,
  createWarningDiagnostic,
  type Diagnostic,
} from "../../clients/diagnostic.ts";
import { listProgramPaths } from "../../clients/program_paths.ts";
import type { Environment } from "../../util/environment.ts";
import { toAppError } from "../../util/app_error.ts";
import { type MailboxLocation, requireHomeDirectory, requireStateDirectory } from "../mailbox_location.ts";

/**
 * Returns no diagnostics if there are no agents. Starts no run, which would spend quota. `clientMailboxes` are the
 * mailboxes that the clients use.
 */
export async function checkAgents(
  env: Environment,
  clientMailboxes: readonly MailboxLocation[],
): Promise<Diagnostic[]> {
  try {
    const { agents } = readAgentsConfig(getDefinitionsPath(requireStateDirectory(env)));
    const agentFailures = await Promise.all(
      agents.map((agent) => checkAgent(agent, agents, requireHomeDirectory(env))),
    );
    const problems = [
      ...agentFailures.flat(),
      ...listUnreachableAgentWarnings(agents, clientMailboxes).map(createWarningDiagnostic),
    ];
    if (problems.length > 0 || agents.length === 0) return problems;
    return [
      createOkDiagnostic(`${agents.map(({ name }) => name).join(", ")}: ready to start. Logins were not checked.`),
    ];
  } catch (error) {
    return [createFailureDiagnostic(toAppError(error).message)];
  }
}

async function checkAgent(
  agent: AgentDefinition,
  agents: readonly AgentDefinition[],
  home: string,
): Promise<Diagnostic[]> {
  const { name, directory, env, everywhere } = agent;
  const { program } = getAgentClient(agent);
  if (listProgramPaths(program, env).length === 0) {
    const remediation = `Run "mcpmessage agent renew ${name}" where it works, or remove it.`;
    return [
      createFailureDiagnostic(
        `${name} cannot start: "${program}" is not on the PATH that it was added with. ${remediation}`,
      ),
    ];
  }
  const problem = await findClientProblem(agent, { home });
  if (problem) return [createFailureDiagnostic(`${name} cannot run. ${problem}`)];
  const mergeProblem = await findMergeProblem(agent, agents, home);
  if (mergeProblem) return [createFailureDiagnostic(`Every change of ${name} will wait for you. ${mergeProblem}`)];
  const remediation = 'Add it again with "mcpmessage agent add", or remove it.';
  return everywhere || existsSync(directory)
    ? []
    : [createFailureDiagnostic(`${name} was added in ${directory}, which is gone. ${remediation}`)];
}

/**
 * Returns a warning for agents that none of `clientMailboxes` has. `agent serve` registers all agents with a non-file
 * mailbox.
 */
export function listUnreachableAgentWarnings(
  agents: readonly AgentDefinition[],
  clientMailboxes: readonly MailboxLocation[],
): string[] {
  const isReachable = ({ mailbox }: AgentDefinition): boolean =>
    clientMailboxes.length === 0 ||
    clientMailboxes.some((location) => !("db" in location && isFileLocation(location.db)) || location.db === mailbox);
  const names = [...new Set(agents.filter((agent) => !isReachable(agent)).map(({ name }) => name))].join(", ");
  return names
    ? [`Your chats cannot reach ${names}, added for another mailbox. "mcpmessage agent renew" moves them.`]
    : [];
}
