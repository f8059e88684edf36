/** The error for an unknown address, and typo suggestions for it. */
import type { StoreReader } from "../../../kv/types.ts";
import { AppError } from "../../../util/app_error.ts";
import { type NamedAddress, stringifyAddress } from "../../model/addresses.ts";
import { hasOwnName } from "../../model/chat.ts";
import { createChatId, getChatName } from "../../model/ids.ts";
import { isSameName, isSameProject } from "../../model/names.ts";
import { findClosestName } from "../../model/typos.ts";
import { HUMAN } from "../../model/users.ts";
import { chatCodec } from "../../storage/chats.ts";
import { encodeChatKey } from "../../storage/key_encoding.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";

/**
 * Number of chats on each side of a misspelled name, in key order, that are compared with it. Bounds the search cost.
 */
const MAX_CANDIDATES = 500;
/** The lower limit for a job's group name, because that typo check runs inside the transaction. */
const MAX_CANDIDATES_FOR_JOB = 50;
/** The agent names for which `mcpmessage agent add` needs no `--client`. */
export const AGENT_CLIENT_ALIASES: readonly string[] = ["claude", "claude-code", "codex", "gemini", "opencode"];

/** Thrown inside a transaction without a suggestion. The search is slow, so `withSuggestion` runs it afterwards. */
export class UnknownAddressError extends AppError {
  readonly address: NamedAddress;
  /** The sender's project. */
  readonly project: string | undefined;

  constructor(address: NamedAddress, project: string | undefined) {
    super(`unknown_${address.kind}`, `No ${address.kind} named "${stringifyAddress(address)}", so nothing was sent.`);
    this.address = address;
    this.project = project;
  }

  async withSuggestion({ store }: Mailbox): Promise<AppError> {
    const suggestion = await store.read((reader) => suggestAddress(reader, this.address, this.project));
    const hint = suggestion === undefined ? "List the chats to see the valid names." : `Did you mean "${suggestion}"?`;
    return new AppError(this.code, `${this.message}${formatAddAgentHint(this.address)} ${hint}`);
  }
}

/** Returns the sentence with the command that adds an agent, or "" unless `name` is in `AGENT_CLIENT_ALIASES`. */
export function formatAddAgentHint({ kind, name }: NamedAddress): string {
  const agentName = AGENT_CLIENT_ALIASES.find((alias) => kind === "chat" && isSameName(alias, name));
  return agentName ? ` To add it as an agent, ask the user to run "mcpmessage agent add ${agentName}".` : "";
}

/**
 * Returns the most similar address in the specified project or, without one, in `senderProject` or outside any project.
 */
export async function suggestAddress(
  reader: StoreReader,
  { kind, name, project }: NamedAddress,
  senderProject: string | undefined,
  { groupsOnly = false } = {},
): Promise<string | undefined> {
  const projects = project === undefined ? [senderProject, undefined] : [project || undefined];
  const lists = await Promise.all([...new Set([...projects, undefined])].flatMap((candidateProject) => {
    const key = encodeChatKey(createChatId(name, candidateProject));
    return [{ after: key }, { before: key, reverse: true }].map((range) =>
      chatCodec.list(reader, keys.chats, { ...range, limit: groupsOnly ? MAX_CANDIDATES_FOR_JOB : MAX_CANDIDATES })
    );
  }));
  // For a sender without a project, chats of every project are candidates.
  const candidates = lists.flat().map(({ value }) => value).filter(hasOwnName)
    .filter((chat) =>
      !(project ?? senderProject) || projects.some((candidateProject) => isSameProject(candidateProject, chat.project))
    );
  const projectsByName = new Map<string, string | undefined>([[HUMAN, undefined]]);
  for (const chat of candidates) {
    for (const bareName of [getChatName(chat.id), ...chat.groups.map((group) => `#${group}`)]) {
      projectsByName.set(bareName, chat.project);
    }
  }
  const suggestion = await findClosestName(
    stringifyAddress({ kind, name }),
    [...projectsByName.keys()].filter((bareName) => !groupsOnly || bareName.startsWith("#")),
  );
  const suggestionProject = suggestion && projectsByName.get(suggestion);
  return suggestionProject && !isSameProject(suggestionProject, senderProject)
    ? `${suggestionProject}/${suggestion}`
    : suggestion;
}
