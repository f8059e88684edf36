import assert from "node:assert/strict";
import { testWithEachGit } from "../../support/git_versions.ts";

async function assertDiff(repository, revision, expectedPaths, expectedCommit, expectedName) {
  const { paths, note, patch } = await repository.getDiff(revision);
  assert.deepEqual(paths, expectedPaths);
  const expectedNote = `The base is ${expectedCommit.slice(0, 12)} (merge base with "${expectedName}").`;
  assert.ok(note.startsWith(expectedNote) && patch.startsWith(expectedNote), note);
  return note;
}

/** A clone on the branch `feature`, which starts at a commit that origin's main has and the local main lacks. */
function createFeatureClone(origin) {
  const clone = origin.clone("clone");
  const base = origin.commitFile("colleague");
  clone.git("fetch");
  clone.git("switch", "--no-track", "-c", "feature", "origin/main");
  clone.commitFile("feature");
  return { clone, base };
}

testWithEachGit("the base is on origin's branch when the local one is behind or absent", async (origin) => {
  const { clone, base } = createFeatureClone(origin);
  origin.commitFile("later");
  clone.git("fetch");
  await assertDiff(clone, "main", ["feature"], base, "origin/main");
  clone.git("branch", "-D", "main");
  await assertDiff(clone, "main", ["feature"], base, "origin/main");
  clone.git("remote", "rename", "origin", "company");
  await assertDiff(clone, "main", ["feature"], base, "company/main");
});

testWithEachGit("a detached HEAD and a linked worktree have the branch's base", async (origin) => {
  const { clone, base } = createFeatureClone(origin);
  clone.git("switch", "--detach");
  await assertDiff(clone, "main", ["feature"], base, "origin/main");
  clone.git("worktree", "add", "../linked", "feature");
  await assertDiff(clone.open("../linked"), "main", ["feature"], base, "origin/main");
});

testWithEachGit("in a fork the base is on upstream, and never on a deployment remote", async (upstream) => {
  const clone = upstream.clone("fork").clone("clone");
  const base = upstream.commitFile("colleague");
  clone.git("remote", "add", "-f", "upstream", upstream.directory);
  clone.git("switch", "-c", "feature", "upstream/main");
  clone.git("update-ref", "refs/remotes/deploy/main", clone.commitFile("feature"));
  await assertDiff(clone, "main", ["feature"], base, "upstream/main");
});

testWithEachGit("the base is on a differently named upstream of the local branch", async (origin) => {
  const { clone, base } = createFeatureClone(origin);
  clone.git("branch", "-m", "main", "trunk");
  await assertDiff(clone, "trunk", ["feature"], base, "origin/main");
});

testWithEachGit("commits of a local main that is ahead or diverged are not the branch's changes", async (origin) => {
  const clone = origin.clone("clone");
  const base = clone.commitFile("unpushed");
  clone.git("switch", "-c", "feature");
  clone.commitFile("feature");
  await assertDiff(clone, "main", ["feature"], base, "main");
  origin.commitFile("colleague");
  clone.git("fetch");
  await assertDiff(clone, "main", ["feature"], base, "main");
  clone.git("merge", "origin/main");
  const { paths, note } = await clone.getDiff("main");
  assert.deepEqual(paths, ["feature"]);
  assert.match(note, /^The base is the merge of .*"main".* and .*"origin\/main"/);
});

testWithEachGit("two merge bases that change one file are rejected with both commits", async (origin) => {
  const clone = origin.clone("clone");
  const bases = [clone.commitFile("initial", "local\n"), origin.commitFile("initial", "remote\n")];
  clone.git("switch", "-c", "feature");
  clone.git("fetch");
  clone.git("merge", "-X", "ours", "origin/main");
  const message = new RegExp(`no single base.*${bases.map((commit) => commit.slice(0, 12)).join(".*")}`);
  await assert.rejects(clone.getDiff("main"), { code: "not_found", message });
});

testWithEachGit("on main itself the diff holds the unpushed commits", async (origin) => {
  const clone = origin.clone("clone");
  const base = clone.git("rev-parse", "HEAD");
  await assert.rejects(clone.getDiff("main"), { code: "no_changes", message: /The base is/ });
  clone.commitFile("unpushed");
  for (const repository of [clone, origin]) repository.writeFile("uncommitted");
  await assertDiff(clone, "main", ["uncommitted", "unpushed"], base, "origin/main");
  await assertDiff(origin, "main", ["uncommitted"], base, "main");
});

testWithEachGit("main's changes stay out during and after its merge into the branch", async (origin) => {
  const { clone } = createFeatureClone(origin);
  origin.commitFile("later");
  const base = origin.commitFile("feature", "conflict\n");
  clone.git("fetch");
  assert.equal(clone.tryGit("merge", "origin/main").success, false);
  assert.match(await assertDiff(clone, "main", ["feature"], base, "origin/main"), /merge is in progress/);
  clone.commitFile("feature", "resolved\n");
  assert.doesNotMatch(await assertDiff(clone, "main", ["feature"], base, "origin/main"), /in progress/);
});

testWithEachGit("during a rebase the note says that commits are missing", async (origin) => {
  const { clone } = createFeatureClone(origin);
  clone.commitFile("pending");
  const base = origin.commitFile("feature", "conflict\n");
  clone.git("fetch");
  assert.equal(clone.tryGit("rebase", "origin/main").success, false);
  assert.match(await assertDiff(clone, "main", ["feature"], base, "origin/main"), /rebase is in progress.*lacks/);
});

testWithEachGit("a tag, a commit or a qualified branch resolves only to itself", async (origin) => {
  const initial = origin.git("rev-parse", "HEAD");
  const { clone, base } = createFeatureClone(origin);
  clone.git("tag", "-a", "-m", "Release", "v1", initial);
  for (const revision of ["v1", initial, "heads/main", "HEAD~2"]) {
    await assertDiff(clone, revision, ["colleague", "feature"], initial, revision);
  }
  await assertDiff(clone, "origin/main", ["feature"], base, "origin/main");
  for (const revision of ["ma*", "*", "main..feature"]) {
    await assert.rejects(clone.getDiff(revision), { code: "not_found" });
  }
});

testWithEachGit("a name of both a tag and a branch is rejected with both qualified names", async (origin) => {
  const { clone } = createFeatureClone(origin);
  clone.git("tag", "main");
  const message = /"refs\/heads\/main" or "refs\/tags\/main"/;
  await assert.rejects(clone.getDiff("main"), { code: "bad_arguments", message });
});

testWithEachGit("a branch with no commit or no shared history is rejected with that cause", async (repository) => {
  repository.git("switch", "--orphan", "orphan");
  await assert.rejects(repository.getDiff("main"), { code: "not_found", message: /no commit yet/ });
  repository.commitFile("unrelated");
  await assert.rejects(repository.getDiff("main"), { code: "not_found", message: /shares no history/ });
});

testWithEachGit("a single-branch clone is rejected with the fetch command that helps", async (origin) => {
  const base = origin.git("rev-parse", "HEAD");
  origin.git("switch", "-c", "feature");
  origin.commitFile("feature");
  const clone = origin.clone("clone", "--single-branch");
  const message = /single-branch.*git fetch origin BRANCH:refs\/remotes\/origin\/BRANCH/;
  await assert.rejects(clone.getDiff("main"), { code: "not_found", message });
  clone.git("fetch", "origin", "main:refs/remotes/origin/main");
  await assertDiff(clone, "main", ["feature"], base, "origin/main");
});

testWithEachGit("a shallow clone without the merge base is rejected until it is deepened", async (origin) => {
  const base = origin.git("rev-parse", "HEAD");
  origin.git("branch", "feature");
  origin.commitFile("colleague");
  origin.git("switch", "feature");
  origin.commitFile("feature");
  const clone = origin.clone("clone", "--depth=1", "--no-single-branch");
  await assert.rejects(clone.getDiff("main"), { code: "not_found", message: /shallow.*--unshallow/ });
  clone.git("fetch", "--unshallow");
  await assertDiff(clone, "main", ["feature"], base, "origin/main");
});

testWithEachGit("a shallow clone is rejected if its boundary may hide a newer merge base", async (origin) => {
  const clone = origin.clone("clone", "--depth=1");
  origin.commitFile("colleague");
  origin.git("branch", "feature");
  for (const name of ["later", "latest"]) origin.commitFile(name);
  clone.git("fetch", "origin", "feature:feature");
  clone.git("fetch", "--depth=1");
  clone.git("switch", "feature");
  clone.commitFile("feature");
  await assert.rejects(clone.getDiff("main"), { code: "not_found", message: /shallow/ });
});

testWithEachGit("a shallow clone gives a diff if the base is present or is the boundary's parent", async (origin) => {
  const base = origin.commitFile("colleague");
  const clone = origin.clone("clone", "--depth=1");
  for (const repository of [clone, origin]) {
    repository.git("switch", "-c", "feature");
    repository.commitFile("feature");
  }
  await assertDiff(clone, "main", ["feature"], base, "main");
  await assertDiff(origin.clone("ci", "--depth=1", "--no-single-branch"), "main", ["feature"], base, "origin/main");
});

testWithEachGit("a subdirectory limits the diff, and a sparse checkout does not", async (origin) => {
  origin.commitFile("other/unchanged");
  const { clone, base } = createFeatureClone(origin);
  for (const name of ["api/committed", "web/committed"]) clone.commitFile(name);
  clone.git("sparse-checkout", "set", "--cone", "--sparse-index", "api");
  clone.writeFile("api/new");
  const apiPaths = ["api/committed", "api/new"];
  assert.match(await assertDiff(clone.open("api"), "main", apiPaths, base, "origin/main"), /covers only "api"/);
  await assertDiff(clone, "main", [...apiPaths, "feature", "web/committed"], base, "origin/main");
});

testWithEachGit("a submodule is one commit id in its parent's diff, and has a diff of its own", async (parent) => {
  const library = parent.clone("library");
  const base = parent.git("rev-parse", "HEAD");
  parent.git("submodule", "add", library.directory, "library");
  parent.git("commit", "-m", "Add the submodule");
  const submodule = parent.open("library");
  const commit = submodule.commitFile("inner");
  parent.git("config", "diff.submodule", "diff");
  parent.git("config", "submodule.library.ignore", "all");
  const { paths, patch } = await parent.getDiff();
  assert.deepEqual(paths, ["library"]);
  assert.ok(patch.includes(`+Subproject commit ${commit}\n`));
  await assertDiff(submodule, "main", ["inner"], base, "origin/main");
});
