/** Resolves addresses to recipients. The number of reads per address is independent of the number of chats. */
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_RECIPIENTS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import type { AddressResolver } from "../../model/address_resolver.ts";
import {
  type Address,
  createRecipientLimitError,
  EVERY_PROJECT,
  type NamedAddress,
  stringifyAddress,
} from "../../model/addresses.ts";
import type { Chat } from "../../model/chat.ts";
import type { Group } from "../../model/groups.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import type { Envelope } from "../../model/message.ts";
import { foldName, type FullName, isSameName, isSameProject } from "../../model/names.ts";
import { getCurrentRecipients } from "../../model/request_state.ts";
import { isUserId } from "../../model/users.ts";
import { findChat, listProjectsWithChat } from "../../storage/chat_names.ts";
import { getRecipient } from "../../storage/chats.ts";
import { listAllMembers, listProjectsWithGroup } from "../../storage/groups.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listActiveMembers, sortByLastSeen } from "../identity/groups.ts";
import { findUserId } from "../identity/users.ts";
import { listOnDemandAgents } from "../liveness/agent_liveness.ts";
import { isSessionAlive } from "../liveness/session_liveness.ts";
import { formatAddAgentHint, UnknownAddressError } from "./unknown_address.ts";

export interface Recipient {
  readonly id: ChatId;
  /** Absent if the recipient is a user. */
  readonly chat?: Chat;
  /** The most specific address kind that matched the recipient, or `queue` for an update on a job that it can claim. */
  readonly by: Address["kind"] | "queue";
}

export interface Sender {
  readonly id: ChatId;
  readonly formatter: AddressResolver;
  /** Whether a name without a project may resolve to another project's chat, provided that the name is unique. */
  readonly reachesAnywhere: boolean;
  /** The candidates for `*`. Listing them is linear in the number of sessions, so it precedes the transaction. */
  readonly running: readonly Chat[];
}

const ADDRESS_SPECIFICITY = { queue: 0, group: 0, all: 1, chat: 2 } as const;

/** Returns the distinct recipients of `addresses`. Throws if an address has no recipient. */
export async function resolveRecipients(
  reader: StoreReader,
  mailbox: Mailbox,
  sender: Sender,
  addresses: readonly Address[],
): Promise<Recipient[]> {
  const resolved = await Promise.all(addresses.map((address) => resolveAddress(reader, mailbox, sender, address)));
  const recipients = new Map<ChatId, Recipient>();
  for (const recipient of resolved.flat()) {
    const existing = recipients.get(recipient.id);
    if (!existing || ADDRESS_SPECIFICITY[recipient.by] > ADDRESS_SPECIFICITY[existing.by]) {
      recipients.set(recipient.id, recipient);
    }
  }
  const excess = recipients.size - MAX_RECIPIENTS;
  if (excess > 0) {
    const members = [...recipients.values()].flatMap(({ by, chat }) => by === "group" && chat ? [chat] : []);
    for (const { id } of sortByLastSeen(mailbox, members).slice(0, excess)) recipients.delete(id);
  }
  if (recipients.size > MAX_RECIPIENTS) throw createRecipientLimitError();
  return [...recipients.values()];
}

/** Returns the sender of `parent`, or its recipients if the replier sent `parent`. Skips forgotten chats. */
export async function resolveReplyRecipients(
  reader: StoreReader,
  { id, formatter }: Sender,
  parent: Envelope | undefined,
): Promise<Recipient[]> {
  if (!parent) throw new AppError("bad_arguments", 'Nothing was sent: give "to", or "reply_to" for an answer.');
  const ids = parent.from === id ? getCurrentRecipients(parent) : [parent.from];
  const chats = await Promise.all(ids.map((name) => isUserId(name) ? undefined : getRecipient(reader, name)));
  const recipients = ids.map((name, i) => ({ id: chats[i]?.id ?? name, chat: chats[i], by: "chat" as const }))
    .filter(({ id, chat }) => chat || isUserId(id));
  if (recipients.length > 0) return recipients;
  throw new AppError(
    "unknown_chat",
    `Nothing was sent: "${await formatter.formatAddress(ids[0])}" has been forgotten. Give "to".`,
  );
}

async function resolveAddress(
  reader: StoreReader,
  mailbox: Mailbox,
  sender: Sender,
  address: Address,
): Promise<Recipient[]> {
  if (address.kind === "all") return await resolveBroadcast(sender, address.project);
  if (address.kind === "group") {
    const group = await findGroup(reader, sender, address) ?? await throwUnknownAddress(sender, address);
    const members = (await listActiveMembers(reader, mailbox, group)).filter(({ id }) => id !== sender.id);
    if (members.length > 0) return members.map((chat) => ({ id: chat.id, chat, by: "group" }));
    const groupAddress = await sender.formatter.formatGroupAddress(group);
    throw new AppError(
      "no_recipients",
      (await listAllMembers(reader, group, 2)).every(({ id }) => id === sender.id)
        ? `Nothing was sent: you are the only member of ${groupAddress}.`
        : `Nothing was sent: every other member of ${groupAddress} has departed. Start one, or address one by name.`,
    );
  }
  if (isUserId(foldName(address.name))) {
    const userId = await findUserId(reader, sender.formatter.userId, address.name) ??
      await throwUnknownAddress(sender, address);
    return [{ id: userId, by: "chat" }];
  }
  const chat = await lookUpAddress(sender, address, {
    find: async (fullName) => await followRenames(reader, await findChat(reader, fullName, getRecipient)),
    projects: () => listProjectsWithChat(reader, address.name),
  }) ?? await throwUnknownAddress(sender, address);
  const target = address.project === undefined && await findShadowedAgent(reader, mailbox, chat) || chat;
  return [{ id: target.id, chat: target, by: "chat" }];
}

/** Returns the chat that receives the mail of `first`. A worker's numbered name can itself be replaced, so this follows a chain. */
export async function followRenames(reader: StoreReader, first: Chat | undefined): Promise<Chat | undefined> {
  const visitedIds = new Set<ChatId>();
  let chat = first;
  // An imported file can contain a cycle.
  while (chat?.renamedTo && !chat.agent && !visitedIds.has(chat.id)) {
    visitedIds.add(chat.id);
    chat = await getRecipient(reader, chat.renamedTo);
  }
  return chat;
}

/** Finds a global agent with the same name as `chat`. A project's chat shadows such an agent only while running. */
async function findShadowedAgent(reader: StoreReader, mailbox: Mailbox, chat: Chat): Promise<Chat | undefined> {
  if (!chat.project || chat.agent || isSessionAlive(mailbox, chat.session)) return undefined;
  const agents = await listOnDemandAgents(reader, mailbox);
  return agents.find(({ id, agent }) => agent.everywhere && isSameName(getChatName(id), getChatName(chat.id)));
}

/** Resolves `address` to a group. Returns `undefined` if no project has a group of that name. */
export function findGroup(reader: StoreReader, sender: Sender, address: NamedAddress): Promise<Group | undefined> {
  return lookUpAddress(sender, address, {
    async find(fullName) {
      const [member] = await listAllMembers(reader, fullName, 1);
      return member &&
        { project: member.project, name: member.groups.find((name) => isSameName(name, fullName.name))! };
    },
    projects: () => listProjectsWithGroup(reader, address.name),
  });
}

/**
 * Looks up an address in `index`. A name without a project is searched in the sender's project, then outside any
 * project. Throws if the name exists only in projects that the address does not cover.
 */
async function lookUpAddress<T>(
  { formatter, reachesAnywhere }: Sender,
  { kind, name, project }: NamedAddress,
  index: { find(fullName: FullName): Promise<T | undefined>; projects(): Promise<string[]> },
): Promise<T | undefined> {
  const senderProject = await formatter.getViewerProject();
  for (const candidateProject of project === undefined ? new Set([senderProject, undefined]) : [project || undefined]) {
    const found = await index.find({ project: candidateProject, name });
    if (found) return found;
  }
  const candidates = await index.projects();
  if (candidates.length === 0) return undefined;
  if (project === undefined && candidates.length === 1 && (!senderProject || (reachesAnywhere && kind === "chat"))) {
    return await index.find({ project: candidates[0], name });
  }
  const choices = candidates.map((other) => `"${stringifyAddress({ kind, name, project: other })}"`).join(" or ");
  const searchedProject = project ?? senderProject;
  throw new AppError(
    `unknown_${kind}`,
    `Nothing was sent: there is no ${kind} "${stringifyAddress({ kind, name })}" ${
      searchedProject ? `in project ${searchedProject}` : "outside a project"
    }. To reach another project's, write ${choices}.${formatAddAgentHint({ kind, name })}`,
  );
}

async function throwUnknownAddress({ formatter }: Sender, address: NamedAddress): Promise<never> {
  throw new UnknownAddressError(address, await formatter.getViewerProject());
}

async function resolveBroadcast(
  { id, formatter, running }: Sender,
  requestedProject: string | undefined,
): Promise<Recipient[]> {
  const project = requestedProject ?? await formatter.getViewerProject() ?? (isUserId(id) ? EVERY_PROJECT : undefined);
  const candidates = running.filter(({ id: chatId }) => chatId !== id);
  const matchingChats = candidates.filter((chat) => project === EVERY_PROJECT || isSameProject(chat.project, project));
  if (matchingChats.length > 0) return matchingChats.map((chat) => ({ id: chat.id, chat, by: "all" }));
  throw new AppError(
    "no_recipients",
    candidates.length === 0
      ? "Nothing was sent: no other chat is running. Address one by name instead."
      : `Nothing was sent: no other chat is running ${project ? `in project ${project}` : "outside a project"}. ` +
        'Address one by name, or all projects with "*/*".',
  );
}
