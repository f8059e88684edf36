/** Translates a sandbox policy into the arguments of bubblewrap, on Linux. */
import { statSync } from "node:fs";
import { getPathAccess, type PathRule } from "../../clients/sandbox_policy.ts";
import { findRealPath } from "../../util/git_repository.ts";

/**
 * New namespaces give the command its own loopback interface, and end all of its processes when bubblewrap or its
 * parent exits. Without `--cap-drop`, a command that root starts could unmount the rules.
 */
const ISOLATION_FLAGS = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];
const PRIVATE_MOUNTS = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"];

/** Returns the arguments that precede the command. `rules` must deny "/". */
export function buildBubblewrapArguments(rules: readonly PathRule[], workingDirectory: string): string[] {
  const socketRules = listHostSocketPaths().filter((path) => getPathAccess(rules, path) !== "none")
    .map((path): PathRule => ({ path, access: "none" }));
  const mounts: string[] = [];
  const emptyDirectories = ["/"];
  for (const { path, access } of [...rules, ...socketRules]) {
    if (access !== "none") {
      mounts.push(access === "write" ? "--bind" : "--ro-bind", path, path);
    } else if (path !== "/" && findRealPath(path)) {
      const isDirectory = statSync(path).isDirectory();
      mounts.push(...isDirectory ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path]);
      if (isDirectory) emptyDirectories.push(path);
    }
  }
  return [
    ...ISOLATION_FLAGS,
    ...PRIVATE_MOUNTS,
    ...mounts,
    // An empty directory stays writable until the mount points below it have been created.
    ...emptyDirectories.flatMap((path) => ["--remount-ro", path]),
    ...["--chdir", workingDirectory, "--"],
  ];
}

/** Neither a read-only mount nor a network namespace prevents a connection to a socket file. */
function listHostSocketPaths(): string[] {
  const paths = Deno.readTextFileSync("/proc/net/unix").match(/(?<=\d )\/.*$/gm);
  return [...new Set(paths)].flatMap((path) => findRealPath(path) ?? []).filter((path) => statSync(path).isSocket());
}
