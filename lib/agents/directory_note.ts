import type { ReadyRun } from "../mail/commands/agents/await_supervisor_work.ts";
import { quoteString } from "../util/format.ts";
import { findRealPath } from "../util/git_repository.ts";

/** Returns the note for a reply if the run's `directory` is not known to be the sender's. A chat token gets no path. */
export function formatDirectoryNote(
  directory: string,
  { workspace: { cwd }, origin }: Pick<ReadyRun, "workspace" | "origin">,
): string | undefined {
  // A token's `cwd` is not resolved or compared, because the result would confirm a guessed path.
  if (origin.token !== undefined) {
    return cwd ? "[This agent worked in a directory on its owner's machine, which may not be yours.]" : undefined;
  }
  if (cwd && findRealPath(cwd) === directory) return undefined;
  return `[This agent worked in ${quoteString(directory)}${cwd ? ", not in your directory" : ""}.]`;
}
