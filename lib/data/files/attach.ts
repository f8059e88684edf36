// Collects the attachments of a send from the local file system.
import { basename, resolve, sep } from "node:path";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { MAX_DATA_BYTES } from "../../limits.ts";
import { isPathWithin } from "../../util/paths.ts";
import { AppError } from "../../util/app_error.ts";
import { findRealPath, findRepository } from "../../util/git_repository.ts";
import { type Attachment, checkFileCount, checkFileSizes, type EncodedFile, encodeFile } from "../source.ts";
import { createDiff } from "./diff.ts";
import { readFile, resolveConfinedPath, wrapFileErrors } from "./file.ts";
import { createGitRunner } from "./git.ts";

const DIFF_FILE_NAME = "changes.diff";

/** The file system context of a chat or a command. */
export interface AttachmentContext {
  /** The base directory of relative paths. */
  readonly directory: string;
  readonly env: Environment;
  /**
   * If true, only files inside `directory` that are not hidden, or that git tracks, may be attached. Set for models.
   */
  readonly isConfined: boolean;
}

export interface AttachOptions {
  readonly paths: readonly string[];
  /** True for the uncommitted changes, or a base revision for all changes since that revision. */
  readonly diff?: boolean | string;
}

export interface CollectedAttachments {
  readonly files: EncodedFile[];
  /** A note for the sender that names the diff's base and omissions. */
  readonly note?: string;
}

export async function collectAttachments(
  { paths, diff }: AttachOptions,
  context: AttachmentContext,
): Promise<CollectedAttachments> {
  const pathsByResolvedPath = new Map(paths.map((path) => [resolve(context.directory, path), path]));
  checkFileCount(pathsByResolvedPath.size + Number(Boolean(diff)));
  if (context.isConfined) await checkProjectDirectory(context);
  const files: Attachment[] = [];
  const allPaths = [...pathsByResolvedPath.keys(), ...diff ? [DIFF_FILE_NAME] : []];
  for (const [absolutePath, inputPath] of pathsByResolvedPath) {
    const bytes = await wrapFileErrors(
      inputPath,
      async () => readFile(context.isConfined ? await resolveAllowedPath(inputPath, context) : absolutePath),
    );
    files.push({ name: getShortestUniqueName(absolutePath, allPaths), bytes });
    checkFileSizes(files);
  }
  if (!diff) return { files: files.map(encodeFile) };
  const revision = diff === true || diff === "HEAD" ? undefined : diff;
  const remainingBytes = files.reduce((remaining, { bytes }) => remaining - bytes.length, MAX_DATA_BYTES);
  const { bytes, note } = await createDiff(getDiffDirectory(context), revision, context.env, remainingBytes);
  return { files: [{ name: DIFF_FILE_NAME, bytes }, ...files].map(encodeFile), note };
}

/** Resolves `path` inside `directory`. Rejects a hidden file unless git tracks it, because it may contain secrets. */
function resolveAllowedPath(path: string, { directory, env }: AttachmentContext): Promise<string> {
  return resolveConfinedPath(directory, path, "the project directory", async (realPath) => {
    const git = await createGitRunner(directory, env);
    return await git?.findOutput(["ls-files", "--error-unmatch", "--", realPath]) !== undefined;
  });
}

async function checkProjectDirectory({ directory, env }: AttachmentContext): Promise<void> {
  const realPath = await Deno.realPath(directory);
  const home = getHomeDirectory(env);
  if (basename(realPath) === "" || (home && isPathWithin(findRealPath(home) ?? home, realPath))) {
    throw new AppError(
      "forbidden_path",
      "This chat runs in the home directory or above it, from where no file is shared. " +
        "Start it in a project directory, or pass the content as data.",
    );
  }
}

function getDiffDirectory({ directory, env, isConfined }: AttachmentContext): string {
  return isConfined ? directory : findRepository(directory, getHomeDirectory(env))?.root ?? directory;
}

/** Returns the shortest suffix of `path`, in whole segments, that distinguishes it from the other `paths`. */
function getShortestUniqueName(path: string, paths: readonly string[]): string {
  const getSuffix = (fullPath: string, segmentCount: number) => fullPath.split(sep).slice(-segmentCount).join("/");
  let segmentCount = 1;
  while (paths.some((other) => other !== path && getSuffix(other, segmentCount) === getSuffix(path, segmentCount))) {
    segmentCount++;
  }
  return getSuffix(path, segmentCount);
}
