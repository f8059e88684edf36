import type { AgentDefinition } from "../definitions.ts";
import { resolveReviewer } from "../reviewers.ts";

/** Returns sentences that say why the reviewer or the check of `author` cannot run, and how to fix that. */
export async function findMergeProblem(
  author: AgentDefinition,
  agents: readonly AgentDefinition[],
  home: string,
): Promise<string | undefined> {
  const problem = resolveReviewer(agents, author, home)?.problem;
  if (problem || author.check === undefined) return problem;
  return await (await import("../sandbox/run_check.ts")).findSandboxProblem(author.env);
}
