/** Writes the files of a worktree, and finds out by their metadata which ones another program has changed since. */
import { delay } from "../../util/async.ts";
import type { FileVersion } from "./change.ts";
import {
  findLinkInfo,
  forEachFile,
  getParentPath,
  getSignature,
  listParentPaths,
  removeEmptyDirectory,
  removeTree,
  writeVersion,
} from "./file_system.ts";

/** FAT's timestamp resolution, the coarsest in use. */
export const MAX_TIMESTAMP_RESOLUTION_MS = 2_000;

export interface WrittenFile {
  /** What the file was written from: the base, a change, or an ignored file of the checkout. */
  readonly origin: "base" | "change" | "ignored";
  /** Identifies the content within its origin. */
  readonly contentId: string;
  readonly signature: string;
}

export interface WorktreeScan {
  /** Written files that are unchanged. */
  readonly intactPaths: Set<string>;
  /** All other entries except directories. */
  readonly dirtyFiles: Map<string, Deno.FileInfo>;
  /** Directories that another program created. They are not entered. */
  readonly newDirectories: string[];
  /** Entries whose names are not UTF-8, which Deno cannot open. */
  readonly undecodablePaths: string[];
  /** The other directories. */
  readonly knownDirectories: Set<string>;
}

export class WorktreeFiles {
  readonly root: string;
  readonly written = new Map<string, WrittenFile>();
  #directories = new Set([""]);

  constructor(root: string) {
    this.root = root;
  }

  /** Takes over the files that another process wrote. Their signatures are unknown, so all count as changed. */
  adopt(basePaths: readonly string[], changePaths: readonly string[], ignoredPaths: readonly string[]): void {
    for (const path of ignoredPaths) this.written.set(path, { origin: "ignored", contentId: "", signature: "" });
    for (const path of changePaths) this.written.set(path, { origin: "change", contentId: "", signature: "" });
    this.#directories = new Set(["", ...[...basePaths, ...changePaths].flatMap(listParentPaths)]);
  }

  /** Whether `path` was last written from this origin and content. */
  holds(path: string, origin: WrittenFile["origin"], contentId: string): boolean {
    const file = this.written.get(path);
    return file?.origin === origin && file.contentId === contentId;
  }

  write(path: string, version: FileVersion, origin: WrittenFile["origin"], contentId: string): void {
    writeVersion(this.prepare(path), version);
    this.record(path, origin, contentId);
  }

  /** Makes `path` available for a new file, and returns its absolute form. Requires a preceding `clean`. */
  prepare(path: string): string {
    const absolutePath = `${this.root}/${path}`;
    if (this.written.delete(path)) Deno.removeSync(absolutePath);
    if (this.#directories.has(path)) {
      Deno.removeSync(absolutePath, { recursive: true });
      for (const entries of [this.#directories, this.written]) {
        for (const entry of entries.keys()) if (`${entry}/`.startsWith(`${path}/`)) entries.delete(entry);
      }
    }
    this.createDirectory(getParentPath(path));
    return absolutePath;
  }

  record(path: string, origin: WrittenFile["origin"], contentId: string, info?: Deno.FileInfo): void {
    const signature = getSignature(info ?? Deno.lstatSync(`${this.root}/${path}`));
    this.written.set(path, { origin, contentId, signature });
  }

  /** Replaces a file or a symbolic link at `path` or at a parent. */
  createDirectory(path: string): void {
    if (this.#directories.has(path)) return;
    const absolutePath = this.prepare(path);
    try {
      Deno.mkdirSync(absolutePath);
    } catch (error) {
      // A case-insensitive file system may hold the directory under another spelling.
      if (!findLinkInfo(absolutePath)?.isDirectory) throw error;
    }
    this.#directories.add(path);
  }

  /** Removes a written file, and each parent that becomes empty. */
  remove(path: string): void {
    if (!this.written.delete(path)) return;
    Deno.removeSync(`${this.root}/${path}`);
    let parent = getParentPath(path);
    for (; parent && removeEmptyDirectory(`${this.root}/${parent}`); parent = getParentPath(parent)) {
      this.#directories.delete(parent);
    }
  }

  /** Lists the root except its `.git`, or all that is below the new directories `starts`. Follows no symbolic link. */
  async scan(starts?: readonly string[]): Promise<WorktreeScan> {
    const scan: WorktreeScan = {
      intactPaths: new Set(),
      dirtyFiles: new Map(),
      newDirectories: [],
      undecodablePaths: [],
      knownDirectories: new Set(starts ?? [""]),
    };
    // Iteration also visits the directories that the loop adds.
    await forEachFile(this.#listEntries(scan.knownDirectories), ({ path, isDirectory }) => {
      if (path.includes("\ufffd") && !findLinkInfo(`${this.root}/${path}`)) {
        return void scan.undecodablePaths.push(path);
      }
      if (isDirectory) {
        if (starts || this.#directories.has(path)) scan.knownDirectories.add(path);
        else scan.newDirectories.push(path);
        return;
      }
      const info = findLinkInfo(`${this.root}/${path}`);
      if (info && this.written.get(path)?.signature === getSignature(info)) scan.intactPaths.add(path);
      else if (info) scan.dirtyFiles.set(path, info);
    });
    return scan;
  }

  *#listEntries(directories: Iterable<string>): Generator<{ path: string; isDirectory: boolean }> {
    for (const directory of directories) {
      const absolutePath = `${this.root}/${directory}`;
      const mode = Deno.lstatSync(absolutePath).mode ?? 0o700;
      if ((mode & 0o700) !== 0o700 && Deno.build.os !== "windows") Deno.chmodSync(absolutePath, mode | 0o700);
      for (const { name, isDirectory } of Deno.readDirSync(absolutePath)) {
        if (directory || name !== ".git") yield { path: directory ? `${directory}/${name}` : name, isDirectory };
      }
    }
  }

  /** Removes every entry that another program has created or changed. */
  async clean(): Promise<void> {
    const { intactPaths, dirtyFiles, newDirectories, knownDirectories } = await this.scan();
    for (const path of [...dirtyFiles.keys(), ...newDirectories]) await removeTree(`${this.root}/${path}`);
    for (const path of this.written.keys()) if (!intactPaths.has(path)) this.written.delete(path);
    this.#directories = knownDirectories;
  }

  /** Waits until the file system's clock has advanced, so that any later write changes a file's signature. */
  async waitForClockTick(probePath: string): Promise<void> {
    const touchProbe = () => {
      Deno.writeTextFileSync(probePath, "\n");
      return Deno.statSync(probePath).mtime?.getTime();
    };
    const [start, deadline] = [touchProbe(), performance.now() + MAX_TIMESTAMP_RESOLUTION_MS];
    do await delay(2); while (touchProbe() === start && performance.now() < deadline);
  }
}
