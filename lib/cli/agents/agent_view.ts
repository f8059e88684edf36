/** Shows an agent's definition as a line of text and as JSON. */
import { type AgentDefinition, getAgentClient } from "../../agents/definitions.ts";
import { type AgentPause, buildPauseView, formatPause, formatPauseRemedy } from "../../mail/model/agent_pause.ts";
import { formatCount, quoteString } from "../../util/format.ts";

export function formatAgentLine(agent: AgentDefinition): string {
  const { name, edits, everywhere, project, repository, directory, model, effort, groups, tokens } = agent;
  const { check, reviewer, maxRounds, applies, maxParallel, timeoutSeconds } = agent;
  return `${name}: ` + [
    getAgentClient(agent).title,
    model,
    effort && `effort ${effort}`,
    edits ? "may edit" : "read-only",
    check && `check ${quoteString(check)}`,
    reviewer && `reviewer ${reviewer}`,
    (check || reviewer) && formatCount(maxRounds, "round"),
    !applies && "changes wait for you",
    everywhere ? "every project" : `${project ?? repository?.name ?? "no project"} (${directory})`,
    groups.map((group) => `#${group}`).join(" "),
    tokens.length > 0 && `tokens ${tokens.join(" ")}`,
    `${maxParallel} at once`,
    `deadline ${timeoutSeconds % 60 === 0 ? `${timeoutSeconds / 60}m` : `${timeoutSeconds}s`}`,
  ].filter(Boolean).join(", ");
}

export function formatPauseLine(pause: AgentPause): string {
  return `  It is ${formatPause(pause, Date.now())}. ${formatPauseRemedy(pause.cause)}`;
}

/** Lists only the names of the agent's variables, because their values can be secrets. */
export function buildAgentView(agent: AgentDefinition, pause: AgentPause | undefined): object {
  const { name, client, directory, maxParallel, maxRounds, timeoutSeconds, repository, ...fields } = agent;
  const { env, explicitVariables = [], ...rest } = fields;
  return {
    name,
    client,
    folder: directory,
    ...rest,
    repository: repository?.name,
    max_parallel: maxParallel,
    max_rounds: maxRounds,
    timeout_seconds: timeoutSeconds,
    env: Object.keys(env),
    explicit_env: explicitVariables,
    paused: pause && buildPauseView(pause),
  };
}
