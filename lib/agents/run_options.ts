/** Prepares the directories, the variables and the workspace scan that a run adapter needs. */
import { toCheckoutPath } from "../clients/adapters/common/checkout_paths.ts";
import type { RunOptions } from "../clients/run_adapter.ts";
import { createPrivateDirectory } from "../util/files.ts";
import { findRealPath } from "../util/git_repository.ts";
import type { ClientRunContext } from "./client_run.ts";
import type { AgentDefinition } from "./definitions.ts";
import { getInstalledClient, type ProgramContext, requireClientCommand } from "./installed_client.ts";
import { readInstructionFile } from "./workspace/instruction_file.ts";
import { resolveBillingAccount } from "./paying_account.ts";
import { prepareShellPolicy } from "./sandbox/shell_policy.ts";
import { listSecretNames } from "./secrets.ts";
import { createTemporaryDirectory } from "./temporary_directory.ts";
import { scanWorkspace } from "./workspace/scan.ts";

export type RunTask = Pick<
  RunOptions,
  | "prompt"
  | "home"
  | "workingDirectory"
  | "checkoutRoot"
  | "isOwnerRun"
  | "resume"
  | "server"
  | "waitSeconds"
  | "scratchDirectory"
  | "conversationDirectory"
  | "hiddenPaths"
>;

export async function createRunOptions(
  definition: AgentDefinition,
  task: RunTask,
  { signal, cleanup }: Pick<ClientRunContext, "signal" | "cleanup">,
): Promise<RunOptions> {
  const { home, workingDirectory, hiddenPaths } = task;
  requireClientCommand(definition);
  const [env, workspace] = await Promise.all([
    getRunEnvironment(definition, { home, signal }),
    scanWorkspace(workingDirectory, definition.env, signal, task.checkoutRoot),
  ]);
  createPrivateDirectory(task.conversationDirectory);
  const projectRoot = workspace.repositoryRoot ?? workingDirectory;
  const run: RunOptions = {
    ...task,
    ...getInstalledClient({ ...definition, env }, { home, cwd: workingDirectory, signal }),
    edits: definition.edits,
    model: definition.model,
    effort: definition.effort,
    workspace,
    temporaryDirectory: createTemporaryDirectory(cleanup),
    readInstructionFile: (path) =>
      findRealPath(path)
        ? readInstructionFile(path, projectRoot, hiddenPaths)
        : readInstructionFile(toCheckoutPath(run, path), task.checkoutRoot ?? projectRoot, hiddenPaths),
    prepareShellPolicy: () => prepareShellPolicy(run, signal),
  };
  return run;
}

/** A stored key can predate the user's login, so the account is resolved again if there is one without `--env`. */
async function getRunEnvironment(
  definition: AgentDefinition,
  context: ProgramContext,
): Promise<AgentDefinition["env"]> {
  const hasImplicitKey = listSecretNames(definition).some((name) => !definition.explicitVariables?.includes(name));
  return hasImplicitKey ? (await resolveBillingAccount(definition, context)).env : definition.env;
}
