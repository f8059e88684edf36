// Finds the tree that a diff compares the worktree with.
import { AppError } from "../../util/app_error.ts";
import { quoteExcerpt } from "../format.ts";
import type { GitRunner } from "./git.ts";
import type { ScratchIndex } from "./scratch_index.ts";

export interface DiffBase {
  readonly treeish: string;
  /** A sentence that names the base. Absent for a diff of the uncommitted changes. */
  readonly description?: string;
}

/** A revision whose commits are not changes of the current branch. */
interface TargetRevision {
  readonly name: string;
  readonly commit: string;
}

interface Ref extends TargetRevision {
  readonly refName: string;
  readonly upstreamRefName: string;
}

/** Preferred, because another remote, such as a deployment target, may have this branch's commits under that name. */
const PRIMARY_REMOTE_REF = /^refs\/remotes\/(origin|upstream)\//;

/** Without `revision` the base is HEAD. With it, the base is the newest merge base with any ref that it stands for. */
export async function resolveDiffBase(
  git: GitRunner,
  index: ScratchIndex,
  revision: string | undefined,
): Promise<DiffBase> {
  const head = await findCommit(git, "HEAD");
  if (revision === undefined) {
    return { treeish: head ?? (await git.readText(["hash-object", "-t", "tree", "--stdin"])).trim() };
  }
  const label = quoteExcerpt(revision, 100);
  if (!head) {
    throw new AppError("not_found", `This branch has no commit yet, so it has no base on ${label}. Use diff: true.`);
  }
  const targets = await resolveTargets(git, revision);
  const isShallow = await git.findOutput(["rev-parse", "--is-shallow-repository"]) === "true";
  // During a merge, the worktree already holds the changes of MERGE_HEAD.
  const heads = [head, await findCommit(git, "MERGE_HEAD") ?? []].flat();
  if (isShallow) heads.push(...await listGraftedParents(git, heads, targets));
  const bases = await listMergeBases(git, heads, targets);

  if (isShallow && (bases.length === 0 || await mayHideMergeBase(git, heads, targets, bases))) {
    throw new AppError(
      "not_found",
      `This clone is shallow, and lacks the history that shows where this branch left ${label}. ` +
        'Run "git fetch --unshallow", or give diff the commit that this branch started from.',
    );
  }
  // A commit can have no merge base, such as the one in which a stash stores untracked and ignored files.
  if (bases.length === 0) {
    throw new AppError("not_found", `${label} shares no history with this branch. Give diff another revision.`);
  }
  const names = bases.map(({ commit, name }) => `${commit.slice(0, 12)} (merge base with ${quoteExcerpt(name, 100)})`)
    .join(" and ");
  if (bases.length === 1) return { treeish: bases[0].commit, description: `The base is ${names}.` };

  const commits = bases.map(({ commit }) => commit);
  const ancestor = bases.length === 2 && await git.findOutput(["merge-base", ...commits]);
  const treeish = ancestor && await index.mergeCommits(ancestor, commits);
  if (treeish) return { treeish, description: `The base is the merge of ${names}.` };
  throw new AppError(
    "not_found",
    `This branch has no single base on ${label}: ${names} do not merge trivially. Give diff one of these commits.`,
  );
}

function findCommit(git: GitRunner, revision: string): Promise<string | undefined> {
  return git.findOutput(["rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`]);
}

/** A branch name stands for the local branch and its remote-tracking branches. Any other revision stands for itself. */
async function resolveTargets(git: GitRunner, revision: string): Promise<TargetRevision[]> {
  const label = quoteExcerpt(revision, 100);
  if (/^[-^]|\0/.test(revision)) {
    throw new AppError("not_found", `There is no revision ${label}. Give diff one branch, tag or commit.`);
  }
  const branches = await listBranches(git, revision);
  if (branches.length > 0) {
    const tagCommit = await findCommit(git, `refs/tags/${revision}`);
    if (!tagCommit || branches.every(({ commit }) => commit === tagCommit)) return branches;
    const choices = [branches[0].refName, `refs/tags/${revision}`].map((name) => quoteExcerpt(name, 120)).join(" or ");
    throw new AppError("bad_arguments", `${label} is both a branch and a tag. Give diff ${choices}.`);
  }
  const commit = await findCommit(git, revision);
  if (commit) return [{ name: revision, commit }];
  const refspecs = await git.listLines(["config", "--get-all", "remote.origin.fetch"]);
  const hint = refspecs.length > 0 && !refspecs.some((refspec) => refspec.includes("*"))
    ? 'This is a single-branch clone: run "git fetch origin BRANCH:refs/remotes/origin/BRANCH" first.'
    : "Give diff one branch, tag or commit.";
  throw new AppError("not_found", `There is no revision ${label}. ${hint}`);
}

async function listBranches(git: GitRunner, branchName: string): Promise<Ref[]> {
  const refs = await listRefs(git, [`refs/heads/${branchName}`, `refs/remotes/*/${branchName}`]);
  const local = refs.find(({ refName }) => refName === `refs/heads/${branchName}`);
  const remotes = refs.filter(({ refName }) => refName.match(/^refs\/remotes\/[^/]+\/(.*)/)?.[1] === branchName);
  const primary = [
    ...local?.upstreamRefName ? await listRefs(git, [local.upstreamRefName]) : [],
    ...remotes.filter(({ refName }) => PRIMARY_REMOTE_REF.test(refName)),
  ];
  const remoteBranches = primary.length > 0 ? primary : remotes;
  if (!local) return remoteBranches;
  // On the named branch itself, its changes are the commits that are not pushed.
  const isCheckedOut = local.refName === await git.findOutput(["symbolic-ref", "--quiet", "HEAD"]);
  return isCheckedOut && remoteBranches.length > 0 ? remoteBranches : [local, ...remoteBranches];
}

async function listRefs(git: GitRunner, patterns: readonly string[]): Promise<Ref[]> {
  const format = "--format=%(refname) %(refname:lstrip=2) %(objectname) %(upstream)";
  return (await git.listLines(["for-each-ref", format, ...patterns])).map((line) => {
    const [refName, name, commit, upstreamRefName] = line.split(" ");
    return { refName, name, commit, upstreamRefName };
  });
}

/** Returns the merge bases that are no ancestor of another one, each with the name of the first target that has it. */
async function listMergeBases(
  git: GitRunner,
  heads: readonly string[],
  targets: readonly TargetRevision[],
): Promise<TargetRevision[]> {
  const names = new Map<string, string>();
  for (const { name, commit } of targets) {
    for (const base of await git.listLines(["merge-base", "--all", commit, ...heads])) {
      names.set(base, names.get(base) ?? name);
    }
  }
  const newest = names.size > 1 ? await git.listLines(["merge-base", "--independent", ...names.keys()]) : undefined;
  return Array.from(names, ([commit, name]) => ({ commit, name })).filter(({ commit }) =>
    newest?.includes(commit) ?? true
  );
}

/** Returns the targets that are parents of a shallow boundary commit, as in a depth-1 checkout of a pull request. */
async function listGraftedParents(
  git: GitRunner,
  heads: readonly string[],
  targets: readonly TargetRevision[],
): Promise<string[]> {
  const input = await git.readText(["rev-list", "--max-parents=0", ...heads, "--"]);
  const objects = await git.readText(["cat-file", "--batch"], { input });
  const parentLines = objects.match(/^\w+ commit \d+\ntree \w+\n(parent \w+\n)+/gm)?.join("") ?? "";
  return targets.map(({ commit }) => commit).filter((commit) => parentLines.includes(`parent ${commit}\n`));
}

/** Whether a newer merge base than `bases` could lie beyond the boundary of a shallow clone. */
async function mayHideMergeBase(
  git: GitRunner,
  heads: readonly string[],
  targets: readonly TargetRevision[],
  bases: readonly TargetRevision[],
): Promise<boolean> {
  async function listCommits(tips: readonly string[]): Promise<{ time: number; isBoundary: boolean }[]> {
    const range = [...tips, ...bases.map(({ commit }) => `^${commit}`)];
    const lines = await git.listLines(["rev-list", "--timestamp", "--parents", ...range, "--"]);
    return lines.map((line) => line.split(" ")).map(([time, , parent]) => ({
      time: Number(time),
      isBoundary: !parent,
    }));
  }
  const branchCommits = await listCommits(heads);
  const targetCommits = await listCommits(targets.map(({ commit }) => commit));
  // The missing ancestors of a boundary commit can include a commit of the other side only if that one is not newer.
  return [[branchCommits, targetCommits], [targetCommits, branchCommits]].some(([side, otherSide]) =>
    side.some((boundary) => boundary.isBoundary && otherSide.some(({ time }) => time <= boundary.time))
  );
}
