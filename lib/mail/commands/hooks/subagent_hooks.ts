/** Releases the names of a Claude Code sub-agent when it stops, and reacquires them when it is resumed. */
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_HELD_NAMES } from "../../../limits.ts";
import { type CallContext, withClient } from "../../model/call_context.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import type { Session } from "../../model/session.ts";
import { acquireName, getValidSession, releaseName, updateSession } from "../../services/identity/sessions.ts";
import { isSessionAlive } from "../../services/liveness/session_liveness.ts";
import { canRegisterName } from "../../services/tokens/authentication.ts";
import { getChats } from "../../storage/chats.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listSessionChats } from "../../storage/sessions.ts";

const MAX_STOPPED_SUBAGENT_NAMES = 200;

type SubagentNames = NonNullable<Session["subAgents"]>;

/** Releases the names that `subagentId` registered in the caller's session, so that its requests count as stalled. */
export function releaseSubagentNames(mailbox: Mailbox, context: CallContext, subagentId: string): Promise<void> {
  return mailbox.store.transact(async (tx) => {
    const chatIds = listSubagentChatIds((await getValidSession(tx, context))?.subAgents, subagentId);
    if (chatIds.length === 0) return;
    const chats = (await listSessionChats(tx, context.session.id)).filter(({ id }) => chatIds.includes(id));
    for (const chat of chats) await releaseName(tx, chat);
    await updateSession(tx, mailbox, context, (session) => {
      // A name that was taken over is still in `names`, and without its `subAgents` entry would become the parent's.
      session.names = session.names.filter((id) => !chatIds.includes(id));
      session.subAgents = omitSubagent(session.subAgents, subagentId);
      const released: SubagentNames = chats.map(({ id }) => [id, subagentId]);
      session.stoppedSubagents = [...session.stoppedSubagents ?? [], ...released].slice(-MAX_STOPPED_SUBAGENT_NAMES);
    });
  });
}

/** Reacquires the names that were released when `subagentId` stopped, except those that a live session now holds. */
export async function reacquireSubagentNames(
  mailbox: Mailbox,
  context: CallContext,
  subagentId: string,
): Promise<void> {
  async function listReleasedChatIds(reader: StoreReader): Promise<ChatId[]> {
    const session = await getValidSession(reader, context);
    return listSubagentChatIds(session?.stoppedSubagents, subagentId);
  }

  // This function runs before every mail call of a sub-agent, so the common case takes no write lock.
  if ((await mailbox.store.read(listReleasedChatIds)).length === 0) return;
  await mailbox.store.transact(async (tx) => {
    for (const chat of await getChats(tx, await listReleasedChatIds(tx))) {
      const isAvailable = !isSessionAlive(mailbox, chat.session) &&
        await canRegisterName(tx, context, getChatName(chat.id));
      if (isAvailable && (await listSessionChats(tx, context.session.id)).length < MAX_HELD_NAMES) {
        await acquireName(tx, mailbox, withClient(context, { subagentId }), chat);
      }
    }
    await updateSession(tx, mailbox, context, (session) => {
      session.stoppedSubagents = omitSubagent(session.stoppedSubagents, subagentId);
    });
  });
}

function listSubagentChatIds(entries: SubagentNames | undefined, subagentId: string): ChatId[] {
  return (entries ?? []).filter(([, ownerId]) => ownerId === subagentId).map(([chatId]) => chatId);
}

function omitSubagent(entries: SubagentNames | undefined, subagentId: string): SubagentNames {
  return (entries ?? []).filter(([, ownerId]) => ownerId !== subagentId);
}
