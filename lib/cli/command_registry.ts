import { getEntryPointUrl } from "../program.ts";
import type { CliCommand } from "./command.ts";
// These imports make `deno install -g` fetch every package, so that none is downloaded at run time. `deno run` skips
// them.
import type {} from "../data/query/process.ts";
import type {} from "./commands/ask.ts";
import type {} from "./commands/serve.ts";
import type {} from "./commands/setup.ts";

export function getCommandEntryPath(name: string): string {
  return `lib/cli/commands/${name}`;
}

export async function loadCommand(name: string): Promise<CliCommand> {
  return (await import(getEntryPointUrl(getCommandEntryPath(name)))).command;
}

/** The summary of each command, by task and module name. Commands load lazily, so that hooks and servers start quickly. */
export const COMMAND_GROUPS: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  "Set up": {
    setup: "Connect your AI clients",
    doctor: "Check the installation",
    agent: "Add, list and stop agents, which mail starts on demand",
  },
  "Hand out work and follow it": {
    send: "Send a message or a request",
    handoff: "Give a stopped chat's conversation, changes and requests to another chat or agent",
    status: "Show what needs you, and how all work stands",
    inbox: "Read your mail",
    ui: "Open the dashboard",
    apply: "Merge an agent's pending or failed changes",
    revert: "Take an agent's applied changes out again",
  },
  "Look up chats and mail": {
    chats: "List the chats",
    thread: "Show a thread",
    read: "Read or query one message's text, data or files",
    search: "Find messages by their words",
    log: "Show all mail, or follow it live",
  },
  "Maintain the mailbox": {
    token: "Create, list and revoke chat tokens",
    forget: "Remove a chat that is not running",
    export: "Write the mailbox as JSON Lines",
    import: "Restore an export into an empty mailbox",
    prune: "Delete old mail",
  },
  "Work with JSON documents": {
    pack: "Write JSON in fewer tokens",
    unpack: "Restore packed JSON",
    ask: "Query a directory of JSON documents through the Claude API. Starts no agent",
  },
  "Run by AI clients and servers": {
    serve: "Serve MCP over stdio or HTTP (the default)",
    hook: "Answer an AI client's hook (setup installs it)",
  },
};

export const COMMAND_SUMMARIES: Readonly<Record<string, string>> = Object.assign({}, ...Object.values(COMMAND_GROUPS));
