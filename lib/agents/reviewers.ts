/** Resolves the agent that an editing agent names with `--reviewer`. */
import { isSameName } from "../mail/model/names.ts";
import { type AgentDefinition, coversAgentScope, findAgentClient, getAgentClient } from "./definitions.ts";

export type ReviewerResolution =
  | { readonly reviewer: AgentDefinition; readonly problem?: undefined }
  | { readonly reviewer?: undefined; readonly problem: string };

/**
 * Returns the definition of `author.reviewer`, or sentences that say why it cannot review and what to run. An agent of
 * the author's project takes precedence over one for every project. Returns undefined if `author` has no reviewer.
 */
export function resolveReviewer(
  agents: readonly AgentDefinition[],
  author: AgentDefinition,
  home?: string,
): ReviewerResolution | undefined {
  const { reviewer: name } = author;
  if (name === undefined) return undefined;
  if (isSameName(name, author.name)) {
    return { problem: `${name} cannot review its own changes. Name another, read-only agent.` };
  }
  const sameNameAgents = agents.filter((agent) => isSameName(agent.name, name));
  const reviewer = sameNameAgents.find((agent) => !author.everywhere && coversAgentScope(agent, author, home)) ??
    sameNameAgents.find(({ everywhere }) => everywhere);
  if (!reviewer) {
    const scopeText = author.everywhere ? "every project" : "that project";
    return { problem: `No agent "${name}" is defined for ${scopeText}. Add it with "${formatAddCommand(author)}".` };
  }
  if (reviewer.edits) {
    return {
      problem: `The reviewer ${name} may edit. Name a read-only agent, or add one with "mcpmessage agent add".`,
    };
  }
  const { title, runAdapter } = getAgentClient(reviewer);
  if (author.tokens.length > 0 && runAdapter.readsAnywhere) {
    return {
      problem:
        `The reviewer ${name} uses ${title}, which can read beyond its directory, so no chat token may start it.`,
    };
  }
  return { reviewer };
}

function formatAddCommand({ reviewer, everywhere, project }: AgentDefinition): string {
  const clientOption = findAgentClient(reviewer!) ? "" : " --client CLIENT";
  const scopeOption = everywhere ? " --everywhere" : project === undefined ? "" : ` --project ${project}`;
  return `mcpmessage agent add ${reviewer}${clientOption}${scopeOption}`;
}
