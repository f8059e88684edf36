/** Copies a checkout's files into a worktree byte for byte, and keeps their content as the base of later changes. */
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { dirname, isAbsolute, join, resolve, sep } from "node:path";
import { AppError } from "../../util/app_error.ts";
import type { Environment } from "../../util/environment.ts";
import { hashSha256 } from "../../util/hash.ts";
import { encodeUtf8 } from "../../util/utf8.ts";
import { checkOutBlobs, MAX_BULK_FILES, MAX_BULK_PROCESSES, MIN_BULK_FILES } from "./bulk_checkout.ts";
import { type FileMode, type FileVersion, LINK_MODE, toBuffer } from "./change.ts";
import { type CheckoutListing, type ListedFile, openRepository, type RepositoryLocation } from "./checkout_listing.ts";
import {
  findFileMode,
  findLinkInfo,
  forEachConcurrently,
  forEachFile,
  getParentPath,
  getSignature,
  ignoreUnreadable,
  readVersion,
  skipUnreadable,
} from "./file_system.ts";
import { relocateLinkTarget } from "./ignored_files.ts";
import { MAX_TIMESTAMP_RESOLUTION_MS, type WorktreeFiles } from "./worktree_files.ts";

/** A larger file is copied by the system, copy-on-write where possible, and hashed as a stream. */
const MAX_BUFFERED_BYTES = 1024 * 1024;
/** The content that one git process returns, apart from a single larger file. */
const MAX_BATCH_BYTES = 64 * 2 ** 20;

export interface BaseFile {
  readonly mode: FileMode;
  /** The git blob id of the working tree bytes. */
  readonly objectId: string;
  readonly size: number;
  /** The prefix of the repository whose HEAD holds the blob. Undefined if the object directory holds it. */
  readonly repositoryPrefix?: string;
  readonly isTracked: boolean;
  /** The signature in the checkout. Undefined if the file was too recent for a later write to change it. */
  readonly sourceSignature?: string;
}

export type BaseFiles = ReadonlyMap<string, BaseFile>;

export interface SnapshotContext {
  readonly checkoutRoot: string;
  /** A private directory for the content that no commit holds. Nothing is written to the user's repository. */
  readonly objectDirectory: string;
  readonly files: WorktreeFiles;
  readonly env: Environment;
  readonly signal?: AbortSignal;
}

/** A listed file that exists in the checkout. */
interface SourceFile {
  readonly path: string;
  readonly listed: ListedFile;
  readonly mode: FileMode;
  readonly size: number;
  readonly signature?: string;
}

/** Makes the cleaned worktree hold the listed files. Writes only what differs from `previous`. */
export async function takeSnapshot(
  context: SnapshotContext,
  listing: CheckoutListing,
  previous: BaseFiles,
): Promise<BaseFiles> {
  const { files, signal } = context;
  const base = new Map<string, BaseFile>();
  const findSource = createSourceFinder(context.checkoutRoot, listing.startedAt);
  const pendingCopies: SourceFile[] = [];
  const removeObsoleteFiles = (isCurrent: (path: string) => boolean) => {
    for (const [path, { origin }] of files.written) if (origin !== "ignored" && !isCurrent(path)) files.remove(path);
  };

  /** Takes over the unchanged files, and yields the clean ones in batches while git writes the earlier batches. */
  function* listBatches(): Generator<SourceFile[]> {
    let batch: SourceFile[] = [];
    for (const [path, listed] of listing.files) {
      const [source, old] = [findSource(path, listed), previous.get(path)];
      if (!source) continue;
      if (old && isUnchanged(source, old) && files.holds(path, "base", getContentId(old))) {
        base.set(path, createBaseFile(source, old.objectId, old.size));
      } else if (old || !listed.isClean || source.mode === LINK_MODE || source.size > MAX_BUFFERED_BYTES) {
        pendingCopies.push(source);
      } else {
        if (batch.length === MAX_BULK_FILES || batch[0]?.listed.repository !== listed.repository) {
          yield batch;
          batch = [];
        }
        batch.push(source);
      }
    }
    yield batch;
  }

  removeObsoleteFiles((path) => listing.files.has(path));
  await forEachConcurrently(listBatches(), MAX_BULK_PROCESSES, async (batch) => {
    pendingCopies.push(...batch.length < MIN_BULK_FILES ? batch : await checkOutBatch(context, batch, base));
  }, signal);
  await forEachFile(pendingCopies, async (source) => {
    const file = source.size > MAX_BUFFERED_BYTES ? await copyLargeFile(context, source) : copyFile(context, source);
    if (file) base.set(source.path, file);
  }, signal);
  removeObsoleteFiles((path) => base.has(path));
  return base;
}

/** The returned function gives undefined for a path that is no file, or that leads through a symbolic link. */
function createSourceFinder(
  root: string,
  listedAt: number,
): (path: string, listed: ListedFile) => SourceFile | undefined {
  const findInfo = (path: string): Deno.FileInfo | undefined =>
    isRealDirectory(getParentPath(path)) ? skipUnreadable(() => Deno.lstatSync(`${root}/${path}`)) : undefined;
  const realDirectories = new Map([["", true]]);
  const isRealDirectory = (path: string): boolean =>
    realDirectories.getOrInsertComputed(path, () => findInfo(path)?.isDirectory === true);
  return (path, listed) => {
    const info = findInfo(path);
    const mode = findFileMode(info);
    if (!info || !mode) return undefined;
    const isRecent = (info.ctime?.getTime() ?? Infinity) >= listedAt - MAX_TIMESTAMP_RESOLUTION_MS;
    return { path, listed, mode, size: info.size, signature: isRecent ? undefined : getSignature(info) };
  };
}

/** Whether `source` has the content of `old`, and that content is still stored. */
function isUnchanged({ listed, signature }: SourceFile, old: BaseFile): boolean {
  if (old.repositoryPrefix !== undefined && old.objectId !== listed.committedId) return false;
  return signature !== undefined && signature === old.sourceSignature;
}

function createBaseFile({ listed, mode, signature }: SourceFile, objectId: string, size: number): BaseFile {
  const repositoryPrefix = objectId === listed.committedId ? listed.repository.prefix : undefined;
  return { mode, objectId, size, repositoryPrefix, isTracked: listed.isTracked, sourceSignature: signature };
}

/** Adds clean files of one repository to `base`. Returns those whose blob is not their content, as with CRLF. */
async function checkOutBatch(
  { files, env }: SnapshotContext,
  batch: readonly SourceFile[],
  base: Map<string, BaseFile>,
): Promise<SourceFile[]> {
  const entries = batch.map(({ path, mode, listed }) => ({ path, mode, objectId: listed.committedId! }));
  for (const { path } of entries) files.prepare(path);
  await checkOutBlobs(files.root, batch[0].listed.repository, entries, env);
  const mismatches: SourceFile[] = [];
  for (const [index, source] of batch.entries()) {
    const info = findLinkInfo(`${files.root}/${source.path}`);
    const isExact = info?.size === source.size;
    if (info) files.record(source.path, "base", isExact ? getContentId(entries[index]) : "", info);
    if (isExact) base.set(source.path, createBaseFile(source, entries[index].objectId, source.size));
    else mismatches.push(source);
  }
  return mismatches;
}

function copyFile(context: SnapshotContext, source: SourceFile): BaseFile | undefined {
  const { path, listed } = source;
  const version = skipUnreadable(() => readVersion(`${context.checkoutRoot}/${path}`));
  if (!version) return undefined;
  const objectId = hashBlob(version.content, listed.repository.hashAlgorithm);
  const objectPath = objectId !== listed.committedId && join(context.objectDirectory, objectId);
  if (objectPath && !existsSync(objectPath)) Deno.writeFileSync(objectPath, version.content);
  writeBaseFile(context, path, version, objectId);
  return createBaseFile({ ...source, mode: version.mode }, objectId, version.content.length);
}

async function copyLargeFile(context: SnapshotContext, source: SourceFile): Promise<BaseFile | undefined> {
  const { path, listed, mode } = source;
  const destination = context.files.prepare(path);
  if (!await Deno.copyFile(join(context.checkoutRoot, path), destination).then(() => true, ignoreUnreadable)) return;
  const { size } = Deno.statSync(destination);
  const hash = createBlobHash(size, listed.repository.hashAlgorithm);
  for await (const chunk of createReadStream(destination, { highWaterMark: MAX_BUFFERED_BYTES })) hash.update(chunk);
  const objectId = hash.digest("hex");
  const objectPath = join(context.objectDirectory, objectId);
  if (objectId !== listed.committedId && !existsSync(objectPath)) await Deno.copyFile(destination, objectPath);
  context.files.record(path, "base", getContentId({ mode, objectId }));
  return createBaseFile(source, objectId, size);
}

function writeBaseFile(context: SnapshotContext, path: string, version: FileVersion, objectId: string): void {
  const contentId = getContentId({ mode: version.mode, objectId });
  if (context.files.holds(path, "base", contentId)) return;
  context.files.write(path, relocateVersion(context, path, version), "base", contentId);
}

/** Returns the worktree's form of a base file, which differs for a link that is absolute or leaves the checkout. */
export function relocateVersion({ checkoutRoot }: SnapshotContext, path: string, version: FileVersion): FileVersion {
  if (version.mode !== LINK_MODE) return version;
  const target = toBuffer(version.content).toString();
  if (!isAbsolute(target) && join(dirname(path), target).split(sep)[0] !== "..") return version;
  return { ...version, content: encodeUtf8(relocateLinkTarget(checkoutRoot, path, target)) };
}

/** Makes the cleaned worktree hold exactly the files of `base`, apart from ignored files. */
export async function restoreSnapshot(context: SnapshotContext, base: BaseFiles): Promise<void> {
  const { files } = context;
  for (const [path, { origin }] of files.written) if (origin === "change") files.remove(path);
  const paths = base.keys().filter((path) => !files.written.has(path)).toArray();
  for await (const [path, version] of readBaseVersions(context, base, paths)) {
    writeBaseFile(context, path, version, base.get(path)!.objectId);
  }
}

/** Yields the version of each of `paths` that is in `base`. */
export async function* readBaseVersions(
  { checkoutRoot, objectDirectory, env }: SnapshotContext,
  base: BaseFiles,
  paths: readonly string[],
): AsyncGenerator<[string, FileVersion]> {
  const entries = paths.flatMap((path) => base.has(path) ? [{ path, ...base.get(path)! }] : []);
  for (const [prefix, group] of Map.groupBy(entries, ({ repositoryPrefix }) => repositoryPrefix)) {
    if (prefix === undefined) {
      for (const { path, mode, objectId } of group) {
        yield [path, { mode, content: await Deno.readFile(join(objectDirectory, objectId)) }];
      }
      continue;
    }
    const git = await openRepository(resolve(checkoutRoot, prefix), env);
    let totalBytes = 0;
    for (const batch of Map.groupBy(group, ({ size }) => Math.floor((totalBytes += size) / MAX_BATCH_BYTES)).values()) {
      const input = batch.map(({ objectId }) => `${objectId}\n`).join("");
      const output = await git.readBytes(["--no-replace-objects", "cat-file", "--batch"], { input });
      let offset = 0;
      for (const { path, mode, objectId, size } of batch) {
        const header = `${objectId} blob ${size}\n`;
        if (toBuffer(output).toString("latin1", offset, offset += header.length) !== header) {
          throw new AppError("git_failed", `The repository no longer holds ${objectId}, the base of ${path}.`);
        }
        yield [path, { mode, content: new Uint8Array(output.subarray(offset, offset + size)) }];
        offset += size + 1;
      }
    }
  }
}

/** Whether `version` is the content of `file`. */
export function matchesBaseFile(version: FileVersion | undefined, file: BaseFile | undefined): boolean {
  if (!version || !file) return !version && !file;
  return version.mode === file.mode && version.content.length === file.size &&
    hashBlob(version.content, file.objectId.length === 40 ? "sha1" : "sha256") === file.objectId;
}

export function computeBaseId(base: BaseFiles): string {
  return hashSha256(Array.from(base, ([path, { mode, objectId }]) => `${path}\0${mode}${objectId}`).sort().join("\0"));
}

function getContentId({ mode, objectId }: Pick<BaseFile, "mode" | "objectId">): string {
  return mode + objectId;
}

function createBlobHash(size: number, algorithm: RepositoryLocation["hashAlgorithm"]): ReturnType<typeof createHash> {
  return createHash(algorithm).update(`blob ${size}\0`);
}

function hashBlob(content: Uint8Array, algorithm: RepositoryLocation["hashAlgorithm"]): string {
  return createBlobHash(content.length, algorithm).update(content).digest("hex");
}
