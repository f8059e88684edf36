// Real git repositories in a sandbox.
import assert from "node:assert/strict";
import { join } from "node:path";

/** Paths are relative to the sandbox's home. Each function returns the directory that it created. */
export function createRepositoryFactory(sandbox) {
  const resolveHomePath = (path) => join(sandbox.home, path);

  function git(directory, ...args) {
    const { success, stderr } = new Deno.Command("git", {
      args: ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args],
      cwd: directory,
      env: { HOME: sandbox.home, GIT_CONFIG_NOSYSTEM: "1" },
    }).outputSync();
    assert.ok(success, new TextDecoder().decode(stderr));
  }

  function createDirectory(path) {
    Deno.mkdirSync(resolveHomePath(path), { recursive: true });
    return resolveHomePath(path);
  }

  return {
    git,
    createDirectory,
    init(path, origin) {
      git(createDirectory(path), "init");
      git(resolveHomePath(path), "commit", "--allow-empty", "-m", "Start");
      if (origin) git(resolveHomePath(path), "remote", "add", "origin", origin);
      return resolveHomePath(path);
    },
    clone(source, path, ...options) {
      git(sandbox.home, "clone", ...options, source, resolveHomePath(path));
      return resolveHomePath(path);
    },
    worktree(source, path) {
      git(source, "worktree", "add", "--detach", resolveHomePath(path));
      return resolveHomePath(path);
    },
  };
}
