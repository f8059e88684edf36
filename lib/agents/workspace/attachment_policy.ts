/**
 * Restricts a run's attachments beyond the confinement of every chat, because its MCP server runs outside the sandbox.
 */
import { basename, dirname } from "node:path";
import type { AttachmentContext } from "../../data/files/attach.ts";
import { resolveConfinedPath, wrapFileErrors } from "../../data/files/file.ts";
import { createGitRunner } from "../../data/files/git.ts";
import { isPathWithin } from "../../util/paths.ts";
import { AppError } from "../../util/app_error.ts";
import { isCredentialFileName } from "../../data/files/credential_files.ts";

/** The `git ls-files -t` prefix of an untracked file. */
const UNTRACKED_TAG = "? ";

/** Throws if the file that `path` resolves to is ignored by git, is git's own, or is an untracked credential file. */
export function assertRunMayAttach(path: string, workspace: AttachmentContext): Promise<void> {
  return wrapFileErrors(path, async () => {
    const realPath = await resolveConfinedPath(
      workspace.directory,
      path,
      "the project directory",
      () => Promise.resolve(true),
    );
    const status = await getGitStatus(realPath, workspace);
    if (status === "ignored" || (status === "untracked" && isCredentialFileName(basename(realPath)))) {
      throw new AppError(
        "forbidden_path",
        "An agent attaches no file that git ignores, and no untracked credential file.",
      );
    }
  });
}

/**
 * Returns the status of `path` in its nearest repository, or `ignored` if an outer repository in the workspace ignores
 * that repository.
 */
async function getGitStatus(path: string, workspace: AttachmentContext): Promise<"tracked" | "untracked" | "ignored"> {
  const git = await createGitRunner(dirname(path), workspace.env);
  if (!git) return "untracked";
  const entry = await git.readText(["ls-files", "-t", "--cached", "--others", "--exclude-standard", "--", path]);
  const isNested = !isPathWithin(workspace.directory, git.root);
  if (entry === "" || (isNested && await getGitStatus(git.root, workspace) === "ignored")) return "ignored";
  return entry.startsWith(UNTRACKED_TAG) ? "untracked" : "tracked";
}
