/** Reads and writes files by their path under a root directory, without following symbolic links. */
import { rmdirSync } from "node:fs";
import { chmod, readdir, rm } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { createCancelledError } from "../../util/app_error.ts";
import { encodeUtf8 } from "../../util/utf8.ts";
import { EXECUTABLE_MODE, FILE_MODE, type FileMode, type FileVersion, LINK_MODE, toBuffer } from "./change.ts";

/** Synchronous calls are several times faster, so a loop over files yields to the event loop at this interval. */
const FILES_PER_YIELD = 500;

export async function forEachFile<Item>(
  items: Iterable<Item>,
  visit: (item: Item) => void | Promise<void>,
  signal?: AbortSignal,
): Promise<void> {
  let count = 0;
  for (const item of items) {
    if (++count % FILES_PER_YIELD === 0) await setImmediate();
    if (signal?.aborted) throw createCancelledError();
    const pending = visit(item);
    if (pending) await pending;
  }
}

/** Returns undefined if nothing exists at `path`. */
export function findLinkInfo(path: string): Deno.FileInfo | undefined {
  try {
    return Deno.lstatSync(path);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound || error instanceof Deno.errors.NotADirectory) return undefined;
    throw error;
  }
}

/** Returns undefined if `read` fails because its file has been deleted, or because this account may not read it. */
export function skipUnreadable<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    return ignoreUnreadable(error);
  }
}

/** Rethrows any error other than those that `skipUnreadable` skips. */
export function ignoreUnreadable(error: unknown): undefined {
  const { NotFound, NotADirectory, PermissionDenied } = Deno.errors;
  if (![NotFound, NotADirectory, PermissionDenied].some((type) => error instanceof type)) throw error;
}

/** Runs `visit` on at most `concurrency` items at a time. Rejects only after all running calls have settled. */
export async function forEachConcurrently<Item>(
  items: Iterable<Item>,
  concurrency: number,
  visit: (item: Item) => Promise<void>,
  signal?: AbortSignal,
): Promise<void> {
  const queue = Iterator.from(items);
  const results = await Promise.allSettled(
    Array.from({ length: concurrency }, () => forEachFile(queue, visit, signal)),
  );
  for (const result of results) if (result.status === "rejected") throw result.reason;
}

/** Returns undefined for a directory or a special file. */
export function findFileMode(info: Deno.FileInfo | undefined): FileMode | undefined {
  if (info?.isSymlink) return LINK_MODE;
  if (info?.isFile) return (info.mode ?? 0) & 0o100 ? EXECUTABLE_MODE : FILE_MODE;
}

/** Returns a value that changes whenever the file does. No program can set the ctime. */
export function getSignature({ ino, size, mode, mtime, ctime }: Deno.FileInfo): string {
  return `${ino} ${size} ${mode} ${mtime?.getTime()} ${ctime?.getTime()}`;
}

/** Returns undefined unless `path` is a regular file or a symbolic link. */
export function readVersion(path: string, info = findLinkInfo(path)): FileVersion | undefined {
  const mode = findFileMode(info);
  try {
    return mode &&
      { mode, content: mode === LINK_MODE ? encodeUtf8(Deno.readLinkSync(path)) : Deno.readFileSync(path) };
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

/** Creates `path`, which must not exist. A regular file gets `permissions`, with the execute bits of its mode. */
export function writeVersion(path: string, { mode, content }: FileVersion, permissions?: number | null): void {
  if (mode === LINK_MODE) return Deno.symlinkSync(toBuffer(content).toString(), path, { type: "file" });
  Deno.writeFileSync(path, content, { createNew: true });
  if (Deno.build.os === "windows" || (!permissions && mode === FILE_MODE)) return;
  const bits = (permissions || Deno.statSync(path).mode!) & 0o777;
  const executable = bits & 0o100 ? bits : bits | 0o100 | (bits & 0o044) >> 2;
  Deno.chmodSync(path, mode === EXECUTABLE_MODE ? executable : bits & 0o666);
}

/** Returns "" for a path directly under the root. */
export function getParentPath(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

/** Returns the directories that contain `path`, outermost first: `a/b/c` gives `a` and `a/b`. */
export function listParentPaths(path: string): string[] {
  return Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
}

/** Returns the outermost parent of `path` that is not a real directory: missing, a file or a symbolic link. */
export function findNonDirectoryParent(root: string, path: string): string | undefined {
  return listParentPaths(path).find((parent) => !findLinkInfo(`${root}/${parent}`)?.isDirectory);
}

/** Like `readVersion`, and undefined if `path` leads through a symbolic link. */
export function readVersionUnder(root: string, path: string): FileVersion | undefined {
  return findNonDirectoryParent(root, path) ? undefined : readVersion(`${root}/${path}`);
}

/** Returns the spelling that a case-insensitive file system compares. */
export function foldCase(path: string): string {
  return path.normalize().toUpperCase().toLowerCase();
}

/** `root` contains an entry named `.git`. */
export function isCaseInsensitive(root: string): boolean {
  return findLinkInfo(`${root}/.GIT`)?.ino === findLinkInfo(`${root}/.git`)?.ino;
}

/** Returns false if `path` is not an empty directory. */
export function removeEmptyDirectory(path: string): boolean {
  try {
    rmdirSync(path);
    return true;
  } catch {
    return false;
  }
}

/** Removes `path` recursively, if it exists. Also removes read-only directories, such as Go's module cache. */
export async function removeTree(path: string): Promise<void> {
  if (!findLinkInfo(path)) return;
  await Deno.remove(path, { recursive: true }).catch(async () => {
    await grantAccess(path);
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
  });
}

async function grantAccess(path: string): Promise<void> {
  if (!findLinkInfo(path)?.isDirectory) return;
  await chmod(path, 0o700);
  for (const name of await readdir(path)) await grantAccess(`${path}/${name}`);
}

/** Flushes a file or a directory to disk. Windows can flush neither through a read-only handle. */
export async function flushToDisk(path: string): Promise<void> {
  if (Deno.build.os === "windows") return;
  using file = await Deno.open(path);
  await file.sync();
}

export interface ScratchDirectory extends Disposable {
  readonly path: string;
}

export function createScratchDirectory(): ScratchDirectory {
  const path = Deno.makeTempDirSync({ prefix: "mcpmessage-git-" });
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}
