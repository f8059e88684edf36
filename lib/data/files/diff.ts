// Creates a patch of a worktree's changes without writing to the repository.
import { Buffer } from "node:buffer";
import { join } from "node:path";
import type { Environment } from "../../util/environment.ts";
import { MAX_DATA_BYTES } from "../../limits.ts";
import { appendErrorHint, AppError } from "../../util/app_error.ts";
import { pathExists } from "../../util/files.ts";
import { formatTruncatedList, quoteExcerpt } from "../format.ts";
import { resolveDiffBase } from "./diff_base.ts";
import { addUntrackedFiles, excludeChanges, type OmittedPaths } from "./diff_files.ts";
import { selectFilePatches } from "./diff_patch.ts";
import { createGitRunner, type GitRunner } from "./git.ts";
import { createScratchIndex, type ScratchIndex } from "./scratch_index.ts";

export interface DiffResult {
  readonly bytes: Uint8Array;
  /** Names the base and the omitted changes. */
  readonly note?: string;
}

/** The part of the size limit that is reserved for the note. */
const MAX_NOTE_BYTES = 16 * 1024;

const OMISSION_LABELS: Readonly<Record<keyof OmittedPaths, string>> = {
  oversized: "files over the size limit",
  binary: "binary files",
  filtered: "files that git stores through a filter, such as git-crypt or LFS",
  noLongerTracked: "files that git no longer tracks",
  repositories: "nested repositories",
  undecodable: "new files whose names are not UTF-8",
  sensitive: "untracked files that may hold credentials",
};

/** Overrides each setting that changes the patch format. `--ignore-submodules=dirty` starts no git in a submodule. */
const DIFF_COMMAND = [
  ...[
    "core.quotePath=false",
    "core.bigFileThreshold=512m",
    "diff.suppressBlankEmpty=false",
    "diff.autoRefreshIndex=true",
  ]
    .flatMap((setting) => ["-c", setting]),
  ...["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "-O/dev/null"],
  ...["--src-prefix=a/", "--dst-prefix=b/", "--submodule=short", "--ignore-submodules=dirty"],
];
const PATCH_OPTIONS = ["--unified=3", "--inter-hunk-context=0", "--find-renames"];

/**
 * Returns the uncommitted changes under `directory`, new files included, in at most `maxBytes`. With `revision`, it
 * also holds the commits since the merge base.
 */
export async function createDiff(
  directory: string,
  revision: string | undefined,
  env: Environment,
  maxBytes: number = MAX_DATA_BYTES,
): Promise<DiffResult> {
  const git = await createGitRunner(directory, env);
  if (!git) {
    throw new AppError("git_failed", "A diff needs a git repository, and this directory is in none. Attach files.");
  }
  await using index = await createScratchIndex(git);
  const [base, prefix = "", gitDirectory = ""] = await Promise.all([
    resolveDiffBase(git, index, revision),
    git.findOutput(["rev-parse", "--show-prefix"]),
    git.findOutput(["rev-parse", "--absolute-git-dir"]),
  ]);
  const { patches, omissions } = await createPatches(git, index, base.treeish, prefix, maxBytes - MAX_NOTE_BYTES)
    .catch(async (error) => Promise.reject(await addPartialCloneHint(git, base.treeish, error)));
  const note = [base.description, ...omissions, ...describeScope(git, gitDirectory, prefix)].filter(Boolean).join(" ");

  if (patches.length === 0) {
    const changes = revision === undefined ? "uncommitted changes" : `changes since ${quoteExcerpt(revision, 100)}`;
    const hint = revision === undefined ? 'For committed ones, give diff a revision such as "main". ' : "";
    const cause = omissions.length > 0 ? `The diff would hold no ${changes}.` : `There are no ${changes}.`;
    throw new AppError("no_changes", `${cause} ${hint}${note}`.trim());
  }
  // The recipient needs the note too. `git apply` and `patch` skip text before the first header.
  return { bytes: Buffer.concat([Buffer.from(note && `${note}\n\n`), ...patches]), note: note || undefined };
}

/** Returns the patch of each file, and a sentence for each kind of omitted file. */
async function createPatches(
  git: GitRunner,
  index: ScratchIndex,
  base: string,
  prefix: string,
  maxBytes: number,
): Promise<{ patches: Uint8Array[]; omissions: string[] }> {
  const runDiff = (options: readonly string[]) => index.run([...DIFF_COMMAND, ...options, base, "--", "."]);
  const untracked = await addUntrackedFiles(git, index, prefix);
  const excluded = await excludeChanges(git, index, await runDiff(["--raw", "-z", "--no-abbrev", "--no-renames"]));
  const { patches, binary, oversized } = selectFilePatches(await runDiff(PATCH_OPTIONS), maxBytes);
  const omissions = formatOmissions({
    ...untracked,
    ...excluded,
    binary,
    filtered: [...untracked.filtered, ...excluded.filtered],
    oversized: [...excluded.oversized, ...oversized],
  });
  return { patches, omissions };
}

async function addPartialCloneHint(git: GitRunner, base: string, error: unknown): Promise<unknown> {
  if (!await git.findOutput(["config", "--get-regexp", "^remote\\..*\\.promisor$"])) return error;
  const hint =
    `This is a partial clone, and a diff downloads nothing. Run "git diff --stat ${base}" to fetch the base.`;
  return appendErrorHint(error, { git_failed: hint });
}

function formatOmissions(omissions: OmittedPaths): string[] {
  return Object.entries(OMISSION_LABELS).flatMap(([reason, label]) => {
    const paths = omissions[reason as keyof OmittedPaths].map((path) => quoteExcerpt(path, 200));
    return paths.length > 0 ? [`The diff leaves out ${label}: ${formatTruncatedList(paths, 500)}.`] : [];
  });
}

/** Returns a sentence for each repository state that limits or extends what the diff covers. */
function describeScope(git: GitRunner, gitDirectory: string, prefix: string): string[] {
  const hasEntry = (name: string) => pathExists(join(gitDirectory, name));
  return [
    prefix && `The diff covers only ${quoteExcerpt(prefix.slice(0, -1), 100)}.`,
    hasEntry("MERGE_HEAD") && "A merge is in progress: the diff may hold merged changes and conflict markers.",
    ["rebase-merge", "rebase-apply"].some(hasEntry) &&
    "A rebase is in progress: the diff lacks the commits that are not yet applied, and may hold conflict markers.",
    pathExists(join(git.root, ".gitmodules")) && "The diff leaves out any change inside a submodule.",
  ].filter((sentence): sentence is string => Boolean(sentence));
}
