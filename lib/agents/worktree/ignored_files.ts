/** Copies ignored files, such as installed dependencies, so that none of them leads back to the checkout's code. */
import { Buffer } from "node:buffer";
import { basename, dirname, join, relative, resolve } from "node:path";
import { findRealPath } from "../../util/git_repository.ts";
import { isPathWithin } from "../../util/paths.ts";
import { encodeUtf8 } from "../../util/utf8.ts";
import { type FileVersion, LINK_MODE, toBuffer } from "./change.ts";
import type { CheckoutListing } from "./checkout_listing.ts";
import {
  forEachConcurrently,
  forEachFile,
  getSignature,
  ignoreUnreadable,
  listParentPaths,
  readVersion,
  skipUnreadable,
} from "./file_system.ts";
import type { WorktreeFiles } from "./worktree_files.ts";

/** The files in which an installer records absolute paths: editable installs, scripts and command shims. */
const PATH_RECORDING_FILE =
  /(\.pth|\.egg-link|\/(__editable__[^/]*|_[^/]*_editable[^/]*)\.py|\/direct_url\.json|\/pyvenv\.cfg|\/(\.?bin|Scripts)\/[^/]+)$/;
const MAX_RELOCATED_BYTES = 1024 * 1024;
const MAX_CONCURRENT_COPIES = 16;

/** Makes the cleaned worktree hold the checkout's current version of each included file. */
export async function copyIgnoredFiles(
  checkoutRoot: string,
  listing: CheckoutListing,
  files: WorktreeFiles,
  signal?: AbortSignal,
): Promise<void> {
  const currentPaths = new Set<string>();
  const copies: { path: string; contentId: string; destination: string }[] = [];
  await forEachFile(listIncludedFiles(checkoutRoot, listing), ([path, info]) => {
    currentPaths.add(path);
    const contentId = getSignature(info);
    if (files.holds(path, "ignored", contentId)) return;
    const relocated = relocateFile(checkoutRoot, files.root, path, info);
    if (relocated) files.write(path, relocated, "ignored", contentId);
    else if (info.isFile) copies.push({ path, contentId, destination: files.prepare(path) });
  }, signal);

  // `Deno.copyFile` clones on APFS, btrfs and XFS.
  await forEachConcurrently(copies, MAX_CONCURRENT_COPIES, async ({ path, contentId, destination }) => {
    await Deno.copyFile(join(checkoutRoot, path), destination)
      .then(() => files.record(path, "ignored", contentId), ignoreUnreadable);
  }, signal);
  for (const [path, { origin }] of files.written) {
    if (origin === "ignored" && !currentPaths.has(path)) files.remove(path);
  }
}

/** Returns the included paths that are not inside another one. */
export function listIncludedRoots(includedPaths: readonly string[]): string[] {
  const paths = new Set(includedPaths);
  return [...paths].filter((path) => !listParentPaths(path).some((parent) => paths.has(parent)));
}

function* listIncludedFiles(root: string, listing: CheckoutListing): Generator<[string, Deno.FileInfo]> {
  const queue = listIncludedRoots(listing.includedPaths);
  const rootCount = queue.length;
  for (const [index, path] of queue.entries()) {
    if (listing.files.has(path) || listing.hiddenPaths.has(path)) continue;
    const info = skipUnreadable(() => Deno.lstatSync(`${root}/${path}`));
    // The workspace links in a `node_modules` that is shared with another checkout would lead to that checkout.
    const isSharedDirectory = index < rootCount && info?.isSymlink && basename(path) === "node_modules" &&
      findRealPath(`${root}/${path}/.`);
    if (info?.isDirectory || isSharedDirectory) {
      const entries = skipUnreadable(() => Array.from(Deno.readDirSync(`${root}/${path}`))) ?? [];
      for (const { name } of entries) if (name !== ".git") queue.push(`${path}/${name}`);
    } else if (info) yield [path, info];
  }
}

/** Returns the worktree's version of a link or of a file that names the checkout. Otherwise returns undefined. */
function relocateFile(checkoutRoot: string, root: string, path: string, info: Deno.FileInfo): FileVersion | undefined {
  const isCandidate = info.isSymlink || (info.size <= MAX_RELOCATED_BYTES && PATH_RECORDING_FILE.test(path));
  const version = isCandidate ? skipUnreadable(() => readVersion(join(checkoutRoot, path), info)) : undefined;
  if (!version || version.content.includes(0)) return undefined;
  if (version.mode === LINK_MODE) {
    const target = relocateLinkTarget(checkoutRoot, path, toBuffer(version.content).toString());
    return { ...version, content: encodeUtf8(target) };
  }
  // Latin-1 maps each byte to one character, so the other bytes stay unchanged.
  const [text, from, to] = [toBuffer(version.content), Buffer.from(checkoutRoot), Buffer.from(root)]
    .map((bytes) => bytes.toString("latin1"));
  const occurrence = new RegExp(`(?<![\\w.-])${RegExp.escape(from)}(?![\\w.-])`, "g");
  return { ...version, content: Buffer.from(text.replace(occurrence, () => to), "latin1") };
}

/** Returns a relative target for the link at `path` if it leads into the checkout, and otherwise an absolute one. */
export function relocateLinkTarget(checkoutRoot: string, path: string, target: string): string {
  const directory = dirname(join(checkoutRoot, path));
  const absoluteTarget = resolve(directory, target);
  // A target can reach the checkout through another link, such as /tmp on macOS or a global `npm link`.
  const inside = isPathWithin(absoluteTarget, checkoutRoot) ? absoluteTarget : findRealPath(absoluteTarget);
  return inside && isPathWithin(inside, checkoutRoot) ? relative(directory, inside) || "." : absoluteTarget;
}
