/** Stores projects and resolves a caller's project. A project has a name and optional repository fingerprints. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import { AppError } from "../../util/app_error.ts";
import {
  findDiskFingerprint,
  getFingerprintKind,
  listCloneFingerprints,
  type Repository,
} from "../../util/git_repository.ts";
import type { CallWorkspace } from "../model/call_context.ts";
import type { Project } from "../model/chat.ts";
import { deriveProjectName, isSameName, parseProject } from "../model/names.ts";
import { keys } from "./keys.ts";
import { createRecordCodec, type RecordCodec } from "./record_codec.ts";

export const projectCodec: RecordCodec<Project> = createRecordCodec<Project>({ fingerprints: "marks" });

/** The maximum number of fingerprints for a project's first repository, and separately for its latest clones. */
const MAX_FINGERPRINTS = 8;

export function getProject(reader: StoreReader, name: string): Promise<Project | undefined> {
  return projectCodec.get(reader, keys.project(name));
}

/** Returns the stored spelling of `project` if it is set, otherwise the project name for `repository`. */
export async function getCallerProject(
  reader: StoreReader,
  { project, repository }: CallWorkspace,
): Promise<string | undefined> {
  if (project !== undefined) return await getStoredProjectName(reader, parseProject(project));
  return repository && (await resolveRepositoryProject(reader, repository)).name;
}

/**
 * Returns the stored name of `project`. Throws if `project` is unknown, so that a typo is distinguishable from an empty
 * project.
 */
export async function requireNamedProject(
  reader: StoreReader,
  { project }: CallWorkspace,
): Promise<string | undefined> {
  if (project === undefined) return undefined;
  const stored = await getProject(reader, parseProject(project));
  if (stored) return stored.name;
  throw new AppError(
    "unknown_project",
    `There is no project "${project}". "mcpmessage chats --all" shows each chat's.`,
  );
}

/** Stores the project `name` if it is new, and returns the name in its stored spelling. */
export async function ensureProject(
  tx: Transaction,
  name: string,
  repository: Repository | undefined,
): Promise<string> {
  const resolved = repository && await resolveRepositoryProject(tx, repository);
  if (resolved && isSameName(resolved.name, name)) {
    await updateFingerprints(tx, await adoptClones(tx, resolved, repository), repository);
  }
  const stored = await getProject(tx, name);
  if (!stored) saveProject(tx, { name, fingerprints: [] });
  return stored?.name ?? name;
}

/**
 * If `repository` now resolves to `successor`, the project of another clone, moves the other clones of its previous
 * project to `successor`, and releases the previous project's path and origin fingerprints. Returns the updated
 * `successor`.
 */
async function adoptClones(tx: Transaction, successor: Project, repository: Repository): Promise<Project> {
  const previous = await findProjectByFingerprints(tx, [findDiskFingerprint(repository) ?? []].flat());
  if (!previous || isSameName(previous.name, successor.name)) return successor;
  const clones = previous.fingerprints.filter((fingerprint) =>
    getFingerprintKind(fingerprint) === "clone" && !isFounderClone(successor, fingerprint)
  );
  // Retain the disk fingerprint, so that no other repository can acquire the previous project's name and mail.
  const retained = previous.fingerprints.filter((other) => getFingerprintKind(other) && !clones.includes(other));
  if (retained.length === previous.fingerprints.length) return successor;
  const updated = { name: successor.name, fingerprints: [...successor.fingerprints, ...clones] };
  removeProject(tx, previous);
  saveProject(tx, { name: previous.name, fingerprints: retained });
  saveProject(tx, updated);
  return updated;
}

/** Whether `fingerprint` is a clone fingerprint of the first repository of `project`. */
function isFounderClone(project: Project, fingerprint: string): boolean {
  return getFingerprintKind(fingerprint) === "clone" &&
    project.fingerprints.some((disk) => getFingerprintKind(disk) === "disk" && `${fingerprint} `.includes(` ${disk} `));
}

/**
 * For the first repository of `project`, replaces the stored path and origin, which frees the old ones.
 * Any other clone is recorded together with its current origin, so it leaves `project` when that origin changes.
 */
async function updateFingerprints(tx: Transaction, project: Project, repository: Repository): Promise<void> {
  const [disk, clonePairs] = [findDiskFingerprint(repository), listCloneFingerprints(repository)];
  const isFirst = disk !== undefined && project.fingerprints.includes(disk);
  const owners = await Promise.all(repository.fingerprints.map((fingerprint) => tx.get(keys.fingerprint(fingerprint))));
  const isClone = !isFirst && (owners[0] || clonePairs.some((pair) => project.fingerprints.includes(pair)));
  const added = isClone ? clonePairs.slice(0, 1) : repository.fingerprints.filter((_, i) => !owners[i]);
  const isOutdated = (fingerprint: string): boolean =>
    isFirst && !getFingerprintKind(fingerprint) && !repository.fingerprints.includes(fingerprint);
  const { own = [], clones = [] } = Object.groupBy(
    new Set([...project.fingerprints.filter((fingerprint) => !isOutdated(fingerprint)), ...added]),
    (fingerprint) => getFingerprintKind(fingerprint) === "clone" ? "clones" : "own",
  );
  const fingerprints = [...own.slice(0, MAX_FINGERPRINTS), ...clones.slice(-MAX_FINGERPRINTS)];
  if (String(fingerprints) === String(project.fingerprints)) return;
  removeProject(tx, project);
  saveProject(tx, { name: project.name, fingerprints });
}

export function saveProject(tx: Transaction, project: Project): void {
  projectCodec.set(tx, keys.project(project.name), project);
  for (const fingerprint of project.fingerprints) tx.set(keys.fingerprint(fingerprint), project.name);
}

export function removeProject(tx: Transaction, { name, fingerprints }: Project): void {
  for (const key of [keys.project(name), ...fingerprints.map(keys.fingerprint)]) tx.delete(key);
}

/** Returns the project that owns the first indexed entry of `fingerprints`. */
async function findProjectByFingerprints(
  reader: StoreReader,
  fingerprints: readonly string[],
): Promise<Project | undefined> {
  const names = await Promise.all(fingerprints.map((fingerprint) => reader.get<string>(keys.fingerprint(fingerprint))));
  const name = names.find(Boolean);
  return name === undefined ? undefined : await getProject(reader, name);
}

/**
 * Returns the stored project of `repository`, or the project that it would create. Clones of one project that change
 * to the same origin share one project: that of the clone that reported the new origin first.
 */
export async function resolveRepositoryProject(reader: StoreReader, repository: Repository): Promise<Project> {
  const [stored, originProject] = await Promise.all([
    findProjectByFingerprints(
      reader,
      [findDiskFingerprint(repository) ?? [], listCloneFingerprints(repository), repository.fingerprints].flat(),
    ),
    findProjectByFingerprints(reader, repository.fingerprints.slice(0, 1)),
  ]);
  if (originProject && stored?.fingerprints.some((fingerprint) => isFounderClone(originProject, fingerprint))) {
    return originProject;
  }
  if (stored) return stored;
  const baseName = deriveProjectName(repository.name);
  for (let number = 1;; number++) {
    const name = number === 1 ? baseName : `${baseName}-${number}`;
    const existing = await getProject(reader, name);
    // A project without fingerprints was created by name only, so it is assigned to the repository with that name.
    if (!existing?.fingerprints.length) return existing ?? { name, fingerprints: [] };
  }
}

async function getStoredProjectName(reader: StoreReader, name: string): Promise<string> {
  return (await getProject(reader, name))?.name ?? name;
}
