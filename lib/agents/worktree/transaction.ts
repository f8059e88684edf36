/**
 * Writes a set of edits to a checkout, all or none. Each edit has a slot in a staging directory. A rename moves the new
 * version from the slot into the checkout and the old version into the slot, so the slots show what to roll back.
 */
import { Buffer } from "node:buffer";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { AppError, toAppError } from "../../util/app_error.ts";
import { splitIntoChunks } from "../../util/arrays.ts";
import { delay } from "../../util/async.ts";
import type { Environment } from "../../util/environment.ts";
import { completeExchange, exchangeFiles, moveExclusively } from "./atomic_rename.ts";
import { type FileEdit, type FileVersion, isSameVersion, LINK_MODE, toBuffer } from "./change.ts";
import { type ApplyReceipt, loadReceipt, readRecord, saveReceipt, writeRecord } from "./change_store.ts";
import {
  findLinkInfo,
  findNonDirectoryParent,
  flushToDisk,
  getParentPath,
  listParentPaths,
  readVersion,
  readVersionUnder,
  removeEmptyDirectory,
  writeVersion,
} from "./file_system.ts";
import { mergeVersions } from "./merge.ts";

/** Starts the name of a staging directory, which is in the checkout because a rename cannot cross file systems. */
export const STAGING_PREFIX = ".mcpmessage-merge-";
/** Exists in the staging directory from when all slots are written until the cleanup starts. */
const READY_FILE = "ready";
/** The time for a program that opened a file before its replacement to write to it, which aborts the transaction. */
const OPEN_WRITER_GRACE_MS = 20;
const MAX_CONCURRENT_FLUSHES = 32;

/** A transaction failed and could not be rolled back, so the checkout may have some of its edits. */
export class RollbackError extends AppError {}

export interface TransactionContext {
  readonly stateDirectory: string;
  readonly checkoutRoot: string;
  readonly journalPath: string;
  readonly env: Environment;
}

interface Journal {
  readonly changeId: string;
  readonly receipt: ApplyReceipt;
  /** Deletions come first, so that a file can replace a directory and the reverse. */
  readonly edits: readonly FileEdit[];
  /** The parents of added files that did not exist, outermost first. */
  readonly newDirectories: readonly string[];
}

/**
 * Returns undefined on success. Returns the path of a file that no longer has its `before` version, after a rollback.
 * The caller holds the checkout's exclusive lock.
 */
export async function runTransaction(
  context: TransactionContext,
  changeId: string,
  state: ApplyReceipt["state"],
  edits: readonly FileEdit[],
): Promise<string | undefined> {
  const { checkoutRoot, stateDirectory, journalPath } = context;
  const journal: Journal = {
    changeId,
    receipt: { state, transactionId: crypto.randomUUID() },
    edits: edits.toSorted((left, right) => Number(Boolean(left.after)) - Number(Boolean(right.after))),
    newDirectories: [...new Set(edits.flatMap(({ path, before }) => before ? [] : listParentPaths(path)))]
      .filter((path) => !findLinkInfo(join(checkoutRoot, path))?.isDirectory),
  };
  writeRecord(journalPath, journal);
  try {
    await stageEdits(checkoutRoot, journal);
    const stalePath = await swapFiles(checkoutRoot, journal);
    if (stalePath === undefined) saveReceipt(stateDirectory, changeId, journal.receipt);
    await finishTransaction(context, journal);
    return stalePath;
  } catch (cause) {
    // The next holder of the lock repeats a cleanup that failed.
    if (isCommitted(stateDirectory, journal)) return undefined;
    const { message } = toAppError(cause);
    await finishTransaction(context, journal).catch(() => {
      const text = `The merge into ${checkoutRoot} failed, and so did its rollback, which the next merge repeats`;
      throw new RollbackError("outcome_unknown", `${text}: ${message}`, { cause });
    });
    throw new AppError("write_failed", `Nothing was changed in ${checkoutRoot}: ${message}`, { cause });
  }
}

function isCommitted(stateDirectory: string, { changeId, receipt }: Journal): boolean {
  return loadReceipt(stateDirectory, changeId)?.transactionId === receipt.transactionId;
}

/** Finishes the transaction of a process that was killed. The caller holds the checkout's exclusive lock. */
export async function recoverTransaction(context: TransactionContext): Promise<void> {
  const journal = readRecord<Journal>(context.journalPath);
  if (journal) await finishTransaction(context, journal);
}

/** Rolls back unless the receipt is stored, then removes the staging directory and the journal. */
async function finishTransaction(context: TransactionContext, journal: Journal): Promise<void> {
  const stagingDirectory = getStagingDirectory(context.checkoutRoot, journal);
  const readyPath = join(stagingDirectory, READY_FILE);
  if (!isCommitted(context.stateDirectory, journal) && findLinkInfo(readyPath)) await rollBack(context, journal);
  rmSync(readyPath, { force: true });
  rmSync(stagingDirectory, { recursive: true, force: true });
  Deno.removeSync(context.journalPath);
}

function getStagingDirectory(root: string, { receipt }: Journal): string {
  return join(root, STAGING_PREFIX + receipt.transactionId);
}

function listSlots(root: string, journal: Journal): (FileEdit & { slotPath: string })[] {
  const stagingDirectory = getStagingDirectory(root, journal);
  return journal.edits.map((edit, index) => ({ ...edit, slotPath: join(stagingDirectory, String(index)) }));
}

async function stageEdits(root: string, journal: Journal): Promise<void> {
  const stagingDirectory = getStagingDirectory(root, journal);
  Deno.mkdirSync(stagingDirectory, { mode: 0o700 });
  Deno.writeTextFileSync(join(stagingDirectory, ".gitignore"), "*\n");
  const slots = listSlots(root, journal);
  for (const { path, before, after, slotPath } of slots) {
    const permissions = before && before.mode !== LINK_MODE ? findLinkInfo(join(root, path))?.mode : undefined;
    if (after) writeVersion(slotPath, after, permissions);
  }
  await flushAll(slots.filter(({ after }) => after && after.mode !== LINK_MODE).map(({ slotPath }) => slotPath));
  Deno.writeTextFileSync(join(stagingDirectory, READY_FILE), "");
  await flushToDisk(stagingDirectory);
}

/** Returns the path of the first file that another program has changed. */
async function swapFiles(root: string, journal: Journal): Promise<string | undefined> {
  const slots = listSlots(root, journal);
  const parents = new Set(slots.flatMap(({ path, after }) => after ? listParentPaths(path) : []));
  const isCurrent = ({ path, before }: FileEdit) => !before || isSameVersion(before, readVersionUnder(root, path));
  const holdsOldVersion = ({ before, slotPath }: typeof slots[number]) =>
    !before || isSameVersion(before, readVersion(slotPath));
  const staleEdit = slots.find((slot) => !isCurrent(slot)) ??
    slots.find((slot) => !(isCurrent(slot) && swapFile(root, slot, slot.slotPath, parents) && holdsOldVersion(slot)));
  if (staleEdit) return staleEdit.path;
  const directories = [...new Set(slots.flatMap(({ path }) => ["", ...listParentPaths(path)]))]
    .map((path) => join(root, path)).filter((path) => findLinkInfo(path)?.isDirectory);
  await Promise.all([flushAll(directories), delay(OPEN_WRITER_GRACE_MS)]);
  return slots.find((slot) => !holdsOldVersion(slot))?.path;
}

/** Returns false if an added file is obstructed. A deletion removes its empty parents, except `requiredDirectories`. */
function swapFile(root: string, edit: FileEdit, slotPath: string, requiredDirectories: ReadonlySet<string>): boolean {
  const { path, before, after } = edit;
  if (!before) return insertFile(root, path, slotPath);
  if (after) {
    exchangeFiles(slotPath, join(root, path));
    return true;
  }
  Deno.renameSync(join(root, path), slotPath);
  let parent = getParentPath(path);
  while (parent && !requiredDirectories.has(parent) && removeEmptyDirectory(join(root, parent))) {
    parent = getParentPath(parent);
  }
  return true;
}

/** Moves `source` to `path`, and creates its parents. Returns false if a file or a symbolic link is in the way. */
function insertFile(root: string, path: string, source: string): boolean {
  const parent = findNonDirectoryParent(root, path);
  if (parent && findLinkInfo(join(root, parent))) return false;
  Deno.mkdirSync(join(root, getParentPath(path)), { recursive: true });
  removeEmptyTree(join(root, path));
  return moveExclusively(source, join(root, path));
}

function removeEmptyTree(path: string): void {
  if (!findLinkInfo(path)?.isDirectory) return;
  for (const { name } of Array.from(Deno.readDirSync(path))) removeEmptyTree(join(path, name));
  removeEmptyDirectory(path);
}

async function flushAll(paths: readonly string[]): Promise<void> {
  for (const chunk of splitIntoChunks(paths, MAX_CONCURRENT_FLUSHES)) await Promise.all(chunk.map(flushToDisk));
}

/** Can be repeated after an interruption. Keeps what another program wrote during the transaction. */
async function rollBack({ checkoutRoot: root, env }: TransactionContext, journal: Journal): Promise<void> {
  for (const { path, before, after, slotPath } of listSlots(root, journal).reverse()) {
    completeExchange(slotPath);
    const displaced = readVersion(slotPath);
    if (!before) {
      if (!displaced && isSameVersion(after, readVersionUnder(root, path))) Deno.renameSync(join(root, path), slotPath);
    } else if (displaced && !after) {
      if (!insertFile(root, path, slotPath)) keepBackup(root, path, slotPath);
    } else if (displaced && after && !isSameVersion(displaced, after)) {
      await restoreFile(root, path, slotPath, { displaced, written: after }, env);
    }
  }
  for (const path of journal.newDirectories.toReversed()) {
    if (!findNonDirectoryParent(root, path)) removeEmptyDirectory(join(root, path));
  }
}

async function restoreFile(
  root: string,
  path: string,
  slotPath: string,
  { displaced, written }: Record<"displaced" | "written", FileVersion>,
  env: Environment,
): Promise<void> {
  const current = readVersionUnder(root, path);
  if (!current) return keepBackup(root, path, slotPath);
  let sourcePath = slotPath;
  if (!isSameVersion(current, written)) {
    const restored = await subtractEdit(displaced, written, current, env);
    if (!restored) return keepBackup(root, path, slotPath);
    sourcePath = `${slotPath}.${crypto.randomUUID()}`;
    writeVersion(sourcePath, restored, findLinkInfo(slotPath)?.mode);
  }
  exchangeFiles(sourcePath, join(root, path));
  if (!isSameVersion(readVersion(sourcePath), current)) keepBackup(root, path, sourcePath);
  rmSync(slotPath, { force: true });
}

/** Returns `displaced` with the edits from `written` to `current`, or undefined if they conflict. */
async function subtractEdit(
  displaced: FileVersion,
  written: FileVersion,
  current: FileVersion,
  env: Environment,
): Promise<FileVersion | undefined> {
  const { length } = written.content;
  const isAppended = [displaced, written].every(({ mode }) => mode === current.mode && mode !== LINK_MODE) &&
    toBuffer(current.content).subarray(0, length).equals(written.content);
  // A merge would report a conflict if the last line also differs.
  if (isAppended) {
    return { ...displaced, content: Buffer.concat([displaced.content, current.content.subarray(length)]) };
  }
  const { version, isClean } = await mergeVersions(written, current, displaced, env);
  return isClean ? version : undefined;
}

/** Keeps a version that cannot return to `path` as an untracked file next to it. */
function keepBackup(root: string, path: string, source: string): void {
  const backupPath = `${findNonDirectoryParent(root, path) ?? path}.mcpmessage-backup-${
    crypto.randomUUID().slice(0, 8)
  }`;
  Deno.renameSync(source, join(root, backupPath));
}
