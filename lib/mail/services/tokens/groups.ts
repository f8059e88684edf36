/** Restricts the groups that a token's chats may join, because a member receives the group's mail and jobs. */
import type { StoreReader } from "../../../kv/types.ts";
import { DEFAULT_PAGE_SIZE, MAX_RECIPIENTS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import { isInNamespace } from "../../model/access.ts";
import type { TokenPrincipal } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { Group } from "../../model/groups.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import { isSameName } from "../../model/names.ts";
import { listAllMembers } from "../../storage/groups.ts";
import { keys } from "../../storage/keys.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import { requireToken } from "../../storage/tokens.ts";

/** Throws unless each of `groups` already includes `chat`, was granted to the token, or has only the token's chats. */
export async function requireGroupAccess(
  reader: StoreReader,
  principal: TokenPrincipal,
  chat: Chat,
  groups: readonly string[],
): Promise<void> {
  const allowed = [...chat.groups, ...(await requireToken(reader, principal)).groups ?? []];
  for (const group of groups.filter((group) => !allowed.some((allowedGroup) => isSameName(allowedGroup, group)))) {
    if (await isTokenOwnedGroup(reader, principal, { project: chat.project, name: group })) continue;
    throw new AppError(
      "forbidden",
      `Not registered: this token may not join #${group}. Leave it out, or ask the server's owner for ` +
        `"token set ${principal.name} --groups ${group}".`,
    );
  }
}

/**
 * Whether only the token's chats use `group`. Also checks the same name outside a project, because a bare name can
 * resolve to either group and one could intercept the other's mail. An empty group fails if other senders' jobs are
 * queued in it.
 */
async function isTokenOwnedGroup(reader: StoreReader, principal: TokenPrincipal, group: Group): Promise<boolean> {
  const belongsToToken = (chat: ChatId): boolean => isInNamespace(getChatName(chat), principal.name);
  const ranges = group.project ? [group.project, undefined].map((project) => keys.membersRange(project)) : [{}];
  const lists = ranges.map((range) =>
    reader.list<ChatId>(keys.members(group.name), { ...range, limit: MAX_RECIPIENTS })
  );
  const members = (await Promise.all(lists)).flat();
  if (members.length >= MAX_RECIPIENTS || !members.every(({ value }) => belongsToToken(value))) return false;
  if ((await listAllMembers(reader, group, 1)).length > 0) return true;
  const jobs = await getMessages(reader, await listIds(reader, keys.queue(group), { limit: DEFAULT_PAGE_SIZE }));
  return jobs.every(({ from }) => belongsToToken(from));
}
