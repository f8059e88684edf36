/** The confinement of commands that run an agent's code, independent of the sandbox that enforces it. */
import { isPathWithin } from "../util/paths.ts";

export type PathAccess = "read" | "write" | "none";

export interface PathRule {
  /** An absolute path. The rule also covers the paths below it. */
  readonly path: string;
  readonly access: PathAccess;
}

export interface SandboxPolicy {
  /** Ordered by path length, starting with "/". The last rule that covers a path applies. */
  readonly rules: readonly PathRule[];
  /** The complete environment of a command. */
  readonly env: Readonly<Record<string, string>>;
}

export function getPathAccess(rules: readonly PathRule[], path: string): PathAccess {
  return rules.findLast((rule) => isPathWithin(path, rule.path))?.access ?? "none";
}

export function listRulePaths(rules: readonly PathRule[], access: PathAccess): string[] {
  return rules.filter((rule) => rule.access === access).map(({ path }) => path);
}
