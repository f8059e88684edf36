import { MAX_GROUPS, MEMBERSHIP_TTL_MS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import type { Chat } from "./chat.ts";
import { foldName, type FullName, isSameName, isSameProject, parseName } from "./names.ts";

/** A group belongs to the project of its members. */
export type Group = FullName;

interface GroupAddressed {
  readonly groups?: readonly Group[];
}

export function parseGroups(input: readonly string[]): string[] {
  if (input.length > MAX_GROUPS) {
    throw new AppError(
      "too_large",
      `groups has ${input.length} entries; a chat can be in at most ${MAX_GROUPS} groups. Specify fewer.`,
    );
  }
  return [
    ...new Map(input.map((group) => parseName(group, "group")).map((group) => [foldName(group), group])).values(),
  ];
}

/**
 * Whether a stopped chat has been inactive for `MEMBERSHIP_TTL_MS`, and so receives no group messages. False for
 * agents.
 */
export function isMembershipExpired({ calledAt, agent }: Chat, now: number): boolean {
  return !agent && now - calledAt >= MEMBERSHIP_TTL_MS;
}

export function getChatGroups(chat: Chat | undefined): Group[] {
  return chat?.groups.map((name) => ({ project: chat.project, name })) ?? [];
}

/** Whether `chat` is in one of the groups that `message` is addressed to, or is an agent for one. */
export function isGroupMember(chat: Chat | undefined, message: GroupAddressed): boolean {
  const isOwnGroup = ({ project, name }: Group): boolean =>
    getChatGroups(chat).some((own) => isSameProject(own.project, project) && isSameName(own.name, name));
  return message.groups?.some(isOwnGroup) || isGroupAgent(chat, message);
}

/** Whether the chat is an agent that is defined for one of a message's groups. */
export function isGroupAgent(chat: Chat | undefined, { groups = [] }: GroupAddressed): boolean {
  const agent = chat?.agent;
  return agent !== undefined &&
    groups.some(({ name, project }) =>
      (agent.everywhere || isSameProject(project, chat?.project)) && agent.groups.some((own) => isSameName(own, name))
    );
}
