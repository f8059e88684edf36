/** Selects a run's working directory. The sender's directory is used only if the local file system validates it. */
import { isAbsolute, relative, sep } from "node:path";
import { PROTECTED_FILE_NAMES } from "../clients/run_adapter.ts";
import type { DispatchContext } from "../mail/model/agent.ts";
import { isPathWithin } from "../util/paths.ts";
import { findRealPath, findRepository } from "../util/git_repository.ts";
import { type AgentDefinition, hasSameScope, listOwnRepositories } from "./definitions.ts";

/** Returns the sender's directory if it belongs to the agent's project on this machine, otherwise undefined. */
export function findSenderDirectory(
  definition: AgentDefinition,
  { workspace, origin }: DispatchContext,
  home: string,
): string | undefined {
  const directory = workspace.cwd && isAbsolute(workspace.cwd) ? resolveRealDirectory(workspace.cwd) : undefined;
  if (!directory) return undefined;
  const repository = findRepository(directory, home);
  const relativeSegments = relative(repository?.root ?? definition.directory, directory).toLowerCase().split(sep);
  if (PROTECTED_FILE_NAMES.some((name) => relativeSegments.includes(name))) return undefined;
  if (!definition.everywhere) {
    const isInProject = repository
      ? listOwnRepositories(definition, home).some((ownRepository) =>
        hasSameScope({ repository }, { repository: ownRepository })
      )
      : !definition.repository && isPathWithin(directory, definition.directory);
    return isInProject ? directory : undefined;
  }
  // A token could name any of the user's directories. Some clients start their servers in the root directory.
  if (origin.token !== undefined || (isPathWithin(home, directory) && directory !== home)) return undefined;
  return workspace.isLocal || (workspace.fingerprint && repository?.fingerprints.includes(workspace.fingerprint))
    ? directory
    : undefined;
}

/** Returns the reason to deny edits if `directory` contains one of `protectedPaths`, otherwise undefined. */
export function getWriteDenialReason(directory: string, protectedPaths: readonly string[]): string | undefined {
  const containedPath = protectedPaths.map((path) => findRealPath(path) ?? path).find((path) =>
    isPathWithin(path, directory)
  );
  return containedPath && `no agent may edit in ${directory}, because that holds ${containedPath}`;
}

export function resolveRealDirectory(path: string): string | undefined {
  const realPath = findRealPath(path);
  return realPath && Deno.statSync(realPath).isDirectory ? realPath : undefined;
}
