import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { findRepository } from "../../lib/util/git_repository.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";

Deno.test("subdirectories, worktrees and clones resolve to their repository, and one of the same name does not", async () => {
  await using sandbox = createSandbox();
  const { init, createDirectory, worktree, clone } = createRepositoryFactory(sandbox);
  const find = (path) => findRepository(path, sandbox.home);
  const shop = init("work/shop");
  const [tree, copy] = [worktree(shop, "trees/fix"), clone(shop, "copy")];
  const bare = clone(shop, "shop.git", "--bare");
  const { fingerprints: [mark] } = find(shop);
  for (
    const path of [
      createDirectory("work/shop/src/api"),
      tree,
      copy,
      clone(pathToFileURL(copy).href, "far"),
      clone(bare, "b"),
    ]
  ) {
    assert.equal(find(path).fingerprints[0], mark, path);
  }
  assert.deepEqual([find(createDirectory("trees/fix/src")).root, find(tree).name], [tree, "shop"]);
  assert.equal(find(worktree(bare, "trees/bare")).name, "shop");
  assert.deepEqual(
    find(init("other/shop")).fingerprints.filter((other) => find(shop).fingerprints.includes(other)),
    [],
  );
});

Deno.test("every spelling of an origin gives one fingerprint, without credentials", async () => {
  await using sandbox = createSandbox();
  const { init, git } = createRepositoryFactory(sandbox);
  const shop = init("shop", "x");
  for (
    const origin of [
      "https://example.com/acme/shop",
      "https://ana:secret@example.com/Acme/shop.git/",
      "https://ana:se/c@r#e;t@example.com:8443/acme/shop.git",
      "https://example.com/acme/shop.git?token=secret",
      "git@example.com:acme/shop.git",
      "example.com:/acme/shop",
      "ssh://git@example.com:2222/acme/shop.git",
    ]
  ) {
    git(shop, "remote", "set-url", "origin", origin);
    const found = findRepository(shop, sandbox.home);
    assert.equal(found.fingerprints[0], "origin example.com/acme/shop", origin);
    assert.doesNotMatch(JSON.stringify(found), /ana:|secret/);
  }
});

Deno.test("a repository at the home directory, a stray .git and a missing directory resolve to no repository", async () => {
  await using sandbox = createSandbox();
  const { init, createDirectory } = createRepositoryFactory(sandbox);
  init(".");
  createDirectory("notes/.git");
  for (const path of [sandbox.home, sandbox.project, createDirectory("notes"), `${sandbox.home}/missing`]) {
    assert.equal(findRepository(path, sandbox.home), undefined, path);
  }
  assert.equal(findRepository(init("shop"), sandbox.home).name, "shop");
});
