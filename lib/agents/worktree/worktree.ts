/** A private copy of a checkout in which one run edits. */
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { createGitRunner, type GitRunner } from "../../data/files/git.ts";
import { AppError, logInternalError } from "../../util/app_error.ts";
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { createPrivateDirectory } from "../../util/files.ts";
import { findRepository } from "../../util/git_repository.ts";
import { arePathsNested, getRelativeSegments } from "../../util/paths.ts";
import { captureChange, describeEdits, type Snapshot } from "./capture.ts";
import { type Change, CONFLICT_SUFFIX, FILE_MODE, type FileEdit } from "./change.ts";
import { type CheckoutListing, listCheckout, openRepository } from "./checkout_listing.ts";
import { lockCheckout } from "./checkout_lock.ts";
import { acquireLock, tryAcquireLock } from "./file_lock.ts";
import { listParentPaths, removeTree } from "./file_system.ts";
import { getGitDirectory, writeGitDirectory, writeGitPointer } from "./git_directory.ts";
import { copyIgnoredFiles, listIncludedRoots } from "./ignored_files.ts";
import { type MergeConflict, mergeEdits } from "./merge.ts";
import { matchesBaseFile, readBaseVersions, restoreSnapshot, type SnapshotContext, takeSnapshot } from "./snapshot.ts";
import { WorktreeFiles } from "./worktree_files.ts";
import { WorktreeRecord } from "./worktree_record.ts";

export interface WorktreeOptions {
  readonly senderDirectory: string;
  /** Where to create the worktree, outside the checkout. `${path}.git` becomes its git directory. */
  readonly path: string;
  readonly env: Environment;
  readonly stateDirectory: string;
  /** Identifies the run to `removeAbandonedWorktrees`. */
  readonly label?: string;
  /** Cancels the creation, and any later rebase. */
  readonly signal?: AbortSignal;
}

export interface RebaseResult {
  /** From the new base to the merged result, conflict markers and conflict files included. */
  readonly change: Change;
  readonly conflicts: string[];
  /** Whether any file of the new base differs from the base of the given change. */
  readonly isBaseChanged: boolean;
}

/** Call one method at a time, while no run or check is writing to the worktree. */
export interface Worktree extends AsyncDisposable {
  readonly checkoutRoot: string;
  readonly root: string;
  /** The sender's directory within `root`. */
  readonly directory: string;
  captureChange(): Promise<Change>;
  /** Takes a new snapshot of the checkout and merges `change` onto it. Discards all other edits. */
  rebase(change: Change): Promise<RebaseResult>;
  /** Resets the worktree to its base, plus `change` if given. `change` must have that base. */
  restore(change?: Change): Promise<void>;
}

/** Returns undefined if `senderDirectory` is outside git or ignored. Waits while another run uses `path`. */
export async function createWorktree(options: WorktreeOptions): Promise<Worktree | undefined> {
  const { senderDirectory, path, env, stateDirectory, label, signal } = options;
  const checkoutRoot = findRepository(senderDirectory, getHomeDirectory(env))?.root;
  const git = checkoutRoot && await createGitRunner(checkoutRoot, env);
  if (!git) return undefined;
  const subdirectory = getRelativeSegments(checkoutRoot, Deno.realPathSync(senderDirectory))!.join("/");
  if (subdirectory && await isIgnoredDirectory(git, subdirectory)) return undefined;

  createPrivateDirectory(dirname(path));
  const root = join(Deno.realPathSync(dirname(path)), basename(path));
  if (arePathsNested(root, checkoutRoot)) {
    throw new AppError("git_failed", `The worktree ${root} must be outside the checkout ${checkoutRoot}.`);
  }
  const record = WorktreeRecord.forRoot(stateDirectory, root);
  await using cleanup = new AsyncDisposableStack();
  cleanup.use(await acquireLock(record.lockPath, "exclusive", signal));
  await record.removeWorktree();
  if (existsSync(root) && !existsSync(getGitDirectory(root)) && readdirSync(root).length > 0) {
    throw new AppError("file_exists", `Cannot create a worktree at ${root}: the directory holds other files.`);
  }
  cleanup.defer(() => deleteRecord(record));
  record.saveOwner({ root, checkoutRoot, label });
  await removeTree(root);
  for (const directory of [getGitDirectory(root), root, record.objectDirectory]) createPrivateDirectory(directory);

  const context = { checkoutRoot, objectDirectory: record.objectDirectory, files: new WorktreeFiles(root), env };
  const content = new WorktreeContent(context, record, { stateDirectory, subdirectory, signal });
  await content.initialize(git);
  const resources = cleanup.move();
  return {
    checkoutRoot,
    root,
    directory: join(root, subdirectory),
    captureChange: () => content.captureChange(),
    rebase: (change) => content.rebase(change),
    restore: (change) => content.restore(change),
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}

/** Whether git ignores `path` and tracks nothing in it. */
async function isIgnoredDirectory(git: GitRunner, path: string): Promise<boolean> {
  const options = { env: { GIT_LITERAL_PATHSPECS: "0" }, maxExitCode: 1 };
  return Boolean(await git.readText(["check-ignore", "--no-index", `./${path}`], options)) &&
    !await git.readText(["ls-files", "--", path]);
}

async function deleteRecord(record: WorktreeRecord): Promise<void> {
  await record.removeWorktree();
  Deno.removeSync(record.lockPath);
}

interface ContentOptions extends Pick<WorktreeOptions, "stateDirectory" | "signal"> {
  readonly subdirectory: string;
}

class WorktreeContent {
  readonly #context: SnapshotContext;
  readonly #record: WorktreeRecord;
  readonly #options: ContentOptions;
  /** Undefined while a new snapshot is incomplete. */
  #state: { snapshot: Snapshot; listing: CheckoutListing } | undefined;

  constructor(context: SnapshotContext, record: WorktreeRecord, options: ContentOptions) {
    this.#context = context;
    this.#record = record;
    this.#options = options;
  }

  async initialize(git: GitRunner): Promise<void> {
    {
      using _lock = await lockCheckout({ ...this.#context, ...this.#options }, "shared");
      await this.#refreshSnapshot(git);
    }
    await this.#writeEdits([]);
  }

  async captureChange(): Promise<Change> {
    return await captureChange(this.#context, this.#getState().snapshot);
  }

  async rebase(change: Change): Promise<RebaseResult> {
    const { checkoutRoot, env } = this.#context;
    const git = await openRepository(checkoutRoot, env);
    const { edits, conflicts } = await this.#mergeOntoCheckout(git, change);
    const merged = [
      ...new Map([...edits, ...conflicts.map(createConflictEdit)].map((edit) => [edit.path, edit])).values(),
    ]
      .sort((left, right) => left.path < right.path ? -1 : 1);
    await this.#writeEdits(merged);
    const rebased = await describeEdits(this.#context, this.#getState().snapshot, git, merged, change.omittedPaths);
    return {
      change: rebased,
      conflicts: conflicts.map(({ path }) => path).sort(),
      isBaseChanged: rebased.baseId !== change.baseId,
    };
  }

  async restore(change?: Change): Promise<void> {
    const { checkoutRoot, files } = this.#context;
    const { snapshot: { base }, listing } = this.#getState();
    const staleFile = change?.files.find(({ path, before }) => !matchesBaseFile(before, base.get(path)));
    if (staleFile) throw new AppError("internal", `The change has another base for ${staleFile.path}. Rebase it.`);
    this.#record.deleteSnapshot();
    await files.clean();
    await copyIgnoredFiles(checkoutRoot, listing, files);
    await restoreSnapshot(this.#context, base);
    await this.#writeEdits(change?.files ?? []);
  }

  #getState(): { snapshot: Snapshot; listing: CheckoutListing } {
    if (!this.#state) throw new AppError("internal", "The worktree has no base, because a rebase was interrupted.");
    return this.#state;
  }

  async #mergeOntoCheckout(git: GitRunner, { files }: Change): ReturnType<typeof mergeEdits> {
    const { checkoutRoot, env } = this.#context;
    using _lock = await lockCheckout({ ...this.#context, ...this.#options }, "shared");
    const { base } = await this.#refreshSnapshot(git);
    const current = new Map(
      await Array.fromAsync(readBaseVersions(this.#context, base, files.map(({ path }) => path))),
    );
    return await mergeEdits(files, checkoutRoot, (path) => current.get(path), env);
  }

  async #refreshSnapshot(git: GitRunner): Promise<Snapshot> {
    const { checkoutRoot, files, env } = this.#context;
    const { signal } = this.#options;
    const listing = await listCheckout(git, env);
    const previous = this.#state?.snapshot.base ?? new Map();
    this.#state = undefined;
    this.#record.deleteSnapshot();
    await files.clean();
    // Ignored files come first, so that a build tool does not take a copied output for newer than its source.
    await copyIgnoredFiles(checkoutRoot, listing, files, signal);
    const base = await takeSnapshot({ ...this.#context, signal }, listing, previous);
    await writeGitDirectory(files.root, git, listing.repositories[0], base);
    const snapshot = {
      base,
      repositories: listing.repositories,
      includedRoots: listIncludedRoots(listing.includedPaths).filter((path) => !listing.files.has(path)),
      ignoredPaths: listing.ignoredPaths,
      sparsePaths: [...listing.sparsePaths].filter((path) => !base.has(path)),
    };
    this.#state = { snapshot, listing };
    return snapshot;
  }

  /** Writes `edits` on top of the base, and makes the worktree ready for a run. */
  async #writeEdits(edits: readonly FileEdit[]): Promise<void> {
    const { files } = this.#context;
    const { snapshot, listing } = this.#getState();
    for (const { path, after } of edits) if (!after) files.remove(path);
    for (const { path, after } of edits) if (after) files.write(path, after, "change", "");
    // Git reports a submodule without a directory as deleted.
    for (const path of [...listing.submodules, this.#options.subdirectory]) {
      if (![...listParentPaths(path), path].some((entry) => files.written.has(entry))) files.createDirectory(path);
    }
    await writeGitPointer(files.root);
    this.#record.saveSnapshot({ ...snapshot, changePaths: edits.filter(({ after }) => after).map(({ path }) => path) });
    await files.waitForClockTick(join(getGitDirectory(files.root), "clock"));
  }
}

/** Without markers, the checkout's version stays in place and the incoming one goes to a conflict file. */
function createConflictEdit({ path, before, after, marked, blockingPath = path }: MergeConflict): FileEdit {
  if (marked) return { path, before, after: marked };
  return {
    path: blockingPath + CONFLICT_SUFFIX + path.slice(blockingPath.length),
    after: after ?? { mode: FILE_MODE, content: new Uint8Array() },
  };
}

export interface CleanupOptions {
  readonly stateDirectory: string;
  readonly env: Environment;
  /** Receives each non-empty partial change before its worktree is removed. */
  readonly onChange?: (label: string | undefined, change: Change) => void | Promise<void>;
}

/** Removes the worktrees whose process has exited, and rolls back any merge that it left incomplete. */
export async function removeAbandonedWorktrees(options: CleanupOptions): Promise<void> {
  for (const record of WorktreeRecord.listAll(options.stateDirectory)) {
    using lock = tryAcquireLock(record.lockPath, "exclusive");
    // A worktree that fails stays for the next call, and does not keep the others.
    if (lock) await removeAbandonedWorktree(record, options).catch(logInternalError);
  }
}

async function removeAbandonedWorktree(record: WorktreeRecord, options: CleanupOptions): Promise<void> {
  const { env, onChange } = options;
  const owner = record.loadOwner();
  if (owner) {
    const { root, checkoutRoot, label } = owner;
    (await lockCheckout({ ...options, checkoutRoot }, "shared"))[Symbol.dispose]();
    // The checkout may have been deleted, which must not keep the worktree forever.
    const change = onChange && await captureAbandonedChange(record, root, checkoutRoot, env).catch(logInternalError);
    if (change?.files.length) await onChange?.(label, change);
  }
  await deleteRecord(record);
}

async function captureAbandonedChange(
  record: WorktreeRecord,
  root: string,
  checkoutRoot: string,
  env: Environment,
): Promise<Change | undefined> {
  const snapshot = record.loadSnapshot();
  if (!snapshot) return undefined;
  const files = new WorktreeFiles(root);
  files.adopt([...snapshot.base.keys()], snapshot.changePaths, snapshot.includedRoots);
  const change = await captureChange({ checkoutRoot, objectDirectory: record.objectDirectory, files, env }, snapshot);
  // Without signatures, every copied file looks edited.
  const omittedPaths = change.omittedPaths.filter((path) => !snapshot.includedRoots.includes(path.replace(/\/$/, "")));
  return { ...change, omittedPaths };
}
