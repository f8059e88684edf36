/** The part of `setup` that adds a read-only agent for each client. */
import { existsSync } from "node:fs";
import { AGENT_CLIENTS, readAgentsConfig, upsertAgentDefinition } from "../../agents/definitions.ts";
import type { ClientAdapter } from "../../clients/client_adapter.ts";
import { listProgramPaths } from "../../clients/program_paths.ts";
import { isSameName } from "../../mail/model/names.ts";
import { configureVariables, formatAgentNotes } from "../agents/accounts.ts";
import { resolveAgentsLocation } from "../agents/connection.ts";
import { createDefaultAgent, updateAndRegisterAgents } from "../agents/definitions.ts";
import { CHAT_TOKEN_NOTE, hasChatToken } from "../agents/token_check.ts";
import { type CommandInvocation, rejectOptions } from "../command.ts";
import { requireHomeDirectory } from "../mailbox_location.ts";
import { listUnreachableAgentWarnings } from "../doctor/agents_check.ts";

export const AGENTS_OPTIONS = { agents: { type: "boolean" } } as const;
export const AGENTS_HELP =
  "  --agents           Add a read-only agent for each client, which mail starts on demand (default: ask once)";

/** Validates the options, and returns a function that applies them and reports through `printMessage`. */
export function planAgentSetup(
  invocation: CommandInvocation,
  clients: readonly ClientAdapter[],
  printMessage: (line: string) => void,
): () => Promise<void> {
  const { switches, env } = invocation;
  if (switches.has("remove")) rejectOptions(invocation, ["agents"], "with --remove");
  return () => switches.has("remove") ? printKeptAgentsNote() : addAgents();

  async function printKeptAgentsNote(): Promise<void> {
    const { definitionsFile } = await resolveAgentsLocation(invocation);
    if (!existsSync(definitionsFile) || readAgentsConfig(definitionsFile).agents.length === 0) return;
    printMessage(
      '\nYour agents are kept. "mcpmessage agent list" shows them, and "mcpmessage agent remove" removes one.',
    );
  }

  async function addAgents(): Promise<void> {
    const [isRequested, dryRun] = [switches.has("agents"), switches.has("dry-run")];
    const mayAdd = isRequested || (!dryRun && Deno.stdin.isTerminal());
    if (!mayAdd && invocation.values.db === undefined) return;
    const agentsLocation = await resolveAgentsLocation(invocation);
    const { agents, asked } = readAgentsConfig(agentsLocation.definitionsFile);
    for (const warning of listUnreachableAgentWarnings(agents, [agentsLocation.location])) printMessage(`\n${warning}`);
    if (!mayAdd) return;
    const isDefined = (name: string): boolean =>
      agents.some((agent) => isSameName(agent.name, name) && !agent.repository && !agent.project);
    const installedClients = AGENT_CLIENTS.filter((client) =>
      clients.some(({ id }) => id === client.id) && listProgramPaths(client.program, env).length > 0
    );
    const missing = installedClients.filter(({ program }) => !isDefined(program));
    if (missing.length === 0 && isRequested) {
      printMessage(
        `\nNo agent was added: ${
          installedClients.length > 0 ? "each client has one" : "no client that can be one is on the PATH"
        }.`,
      );
    }
    if (missing.length === 0 || (asked && !isRequested)) return;
    if (await hasChatToken(agentsLocation, env)) {
      return isRequested ? printMessage(`\nNo agent was added. ${CHAT_TOKEN_NOTE}`) : undefined;
    }

    const names = missing.map(({ program }) => program).join(", ");
    printMessage(
      `\nAn agent is a client that a chat can start in the background, to ask it for a review. It is read-only.`,
    );
    printMessage(`Each run spends your quota and sends code to that client's vendor.`);
    const isConfirmed = isRequested ||
      /^y(es)?$/i.test(prompt(`Add the agents ${names} for every project? [y/N]`)?.trim() ?? "");
    if (dryRun) return printMessage(`Would add the agents ${names}: ${agentsLocation.definitionsFile}`);
    const added = isConfirmed
      ? await Promise.all(missing.map((client) => configureVariables(createDefaultAgent(client, agentsLocation), env)))
      : [];
    await updateAndRegisterAgents(agentsLocation, env, (definitions) => {
      definitions.asked = true;
      for (const { definition } of added) upsertAgentDefinition(definitions, definition);
    });
    if (!isConfirmed) return printMessage('None was added. "mcpmessage setup --agents" adds them later.');
    for (
      const line of [
        `Added the agents ${names}.`,
        ...await formatAgentNotes(added, agentsLocation.definitionsFile, requireHomeDirectory(env)),
      ]
    ) {
      printMessage(line);
    }
    if (!agentsLocation.mailboxFile) printMessage('They answer while "mcpmessage agent serve" runs.');
  }
}
