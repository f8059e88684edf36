/** Checks, without a model request, whether an installed client can run as an agent. */
import { toAppError } from "../util/app_error.ts";
import { type AgentClient, getAgentClient } from "./definitions.ts";
import { type ClientDefinition, getInstalledClient, type ProgramContext } from "./installed_client.ts";

/** Returns the cause and the remedy if the client does not start, has an unsupported version or cannot run here. */
export async function findClientProblem(
  definition: ClientDefinition,
  context: ProgramContext,
): Promise<string | undefined> {
  try {
    return await findVersionProblem(definition, context) ??
      await getAgentClient(definition).runAdapter.findRunProblem?.(getInstalledClient(definition, context));
  } catch (error) {
    return toAppError(error).message;
  }
}

/** Runs the client with `--version`. Throws if that fails. */
export async function findVersionProblem(
  definition: ClientDefinition,
  context: ProgramContext,
): Promise<string | undefined> {
  const client = getAgentClient(definition);
  if (!client.runAdapter.versions) return undefined;
  return formatVersionProblem(client, await getInstalledClient(definition, context).runProgram(["--version"]));
}

/** Returns undefined if `versionOutput` has a supported version, or none. */
export function formatVersionProblem(
  { title, runAdapter: { versions } }: AgentClient,
  versionOutput: string,
): string | undefined {
  const version = /\d+\.\d+\.\d+/.exec(versionOutput)?.[0];
  // Development builds report 0.0.0.
  if (!versions || !version || version === "0.0.0") return undefined;
  const { minimum, unsupportedMajor = Infinity, upgradeCommand } = versions;
  if (version.localeCompare(minimum, "en", { numeric: true }) < 0) {
    return `${title} ${version} is too old: an agent needs ${minimum} or later. Run "${upgradeCommand}".`;
  }
  if (parseInt(version) < unsupportedMajor) return undefined;
  return `${title} ${version} is not supported: an agent needs a version from ${minimum} and below ` +
    `${unsupportedMajor}. Upgrade mcpmessage, or install such a version.`;
}
