/** The private record of a worktree, whose lock shows that its owner is alive. It makes cleanup after a crash possible. */
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { hashSha256 } from "../../util/hash.ts";
import { readJsonFile } from "../state_files.ts";
import type { Snapshot } from "./capture.ts";
import type { FileMode } from "./change.ts";
import { readRecord, writeRecord } from "./change_store.ts";
import { removeTree } from "./file_system.ts";
import { getGitDirectory } from "./git_directory.ts";

const LOCK_EXTENSION = ".lock";

export interface WorktreeOwner {
  readonly root: string;
  readonly checkoutRoot: string;
  readonly label?: string;
}

export interface StoredSnapshot extends Snapshot {
  /** The files that the worktree holds in addition to the base, even if git ignores them. */
  readonly changePaths: readonly string[];
}

/** A tuple is serialized several times faster than an object. */
type StoredFile = [
  path: string,
  mode: FileMode,
  objectId: string,
  size: number,
  isTracked: boolean,
  prefix: string | null,
];

export class WorktreeRecord {
  readonly lockPath: string;
  readonly objectDirectory: string;
  readonly #directory: string;

  private constructor(stateDirectory: string, name: string) {
    this.#directory = join(getRecordsDirectory(stateDirectory), name);
    this.lockPath = this.#directory + LOCK_EXTENSION;
    this.objectDirectory = join(this.#directory, "objects");
  }

  static forRoot(stateDirectory: string, root: string): WorktreeRecord {
    return new WorktreeRecord(stateDirectory, hashSha256(root));
  }

  static listAll(stateDirectory: string): WorktreeRecord[] {
    const directory = getRecordsDirectory(stateDirectory);
    return (existsSync(directory) ? readdirSync(directory) : []).filter((name) => name.endsWith(LOCK_EXTENSION))
      .map((name) => new WorktreeRecord(stateDirectory, name.slice(0, -LOCK_EXTENSION.length)));
  }

  saveOwner(owner: WorktreeOwner): void {
    writeRecord(join(this.#directory, "owner"), owner);
  }

  loadOwner(): WorktreeOwner | undefined {
    return readRecord(join(this.#directory, "owner"));
  }

  saveSnapshot(snapshot: StoredSnapshot): void {
    const path = this.#getSnapshotPath();
    const base = Array.from(
      snapshot.base,
      (
        [path, file],
      ): StoredFile => [path, file.mode, file.objectId, file.size, file.isTracked, file.repositoryPrefix ?? null],
    );
    Deno.writeTextFileSync(`${path}.tmp`, JSON.stringify({ ...snapshot, base }));
    Deno.renameSync(`${path}.tmp`, path);
  }

  /** Returns undefined if the worktree was being written or removed, so that its content is no run's change. */
  loadSnapshot(): StoredSnapshot | undefined {
    const stored = readJsonFile(this.#getSnapshotPath()) as
      | Omit<StoredSnapshot, "base"> & { base: StoredFile[] }
      | undefined;
    const base = stored?.base.map(([path, mode, objectId, size, isTracked, prefix]) =>
      [path, { mode, objectId, size, isTracked, repositoryPrefix: prefix ?? undefined }] as const
    );
    return stored && { ...stored, base: new Map(base) };
  }

  deleteSnapshot(): void {
    rmSync(this.#getSnapshotPath(), { force: true });
  }

  /** Removes the worktree, its git directory and this record, except for the lock file. */
  async removeWorktree(): Promise<void> {
    this.deleteSnapshot();
    const root = this.loadOwner()?.root;
    for (const path of [...root ? [root, getGitDirectory(root)] : [], this.#directory]) await removeTree(path);
  }

  #getSnapshotPath(): string {
    return join(this.#directory, "snapshot.json");
  }
}

function getRecordsDirectory(stateDirectory: string): string {
  return join(stateDirectory, "worktree-records");
}
