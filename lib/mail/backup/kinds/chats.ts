import * as z from "zod";
import * as field from "../fields.ts";
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_DESCRIPTION_CHARS, MAX_GROUPS, MAX_NOTE_CHARS } from "../../../limits.ts";
import { sweepAgents } from "../../commands/agents/await_supervisor_work.ts";
import { forgetInactiveChats, removeChat } from "../../commands/chats/forget_chat.ts";
import type { Chat } from "../../model/chat.ts";
import { isMembershipExpired } from "../../model/groups.ts";
import { type ChatId, createChatId, getChatName } from "../../model/ids.ts";
import { isSameName } from "../../model/names.ts";
import { HUMAN } from "../../model/users.ts";
import { sweepEdits } from "../../services/edits/running_edits.ts";
import { addConversation } from "../../services/identity/conversations.ts";
import { getPendingHandover } from "../../services/identity/handover.ts";
import { sweepAbandonedSessions } from "../../services/identity/sessions.ts";
import { findChat, indexChatName } from "../../storage/chat_names.ts";
import { chatCodec, getChat, saveChat } from "../../storage/chats.ts";
import { indexMemberships } from "../../storage/groups.ts";
import { keys } from "../../storage/keys.ts";
import { assignProvisionalProject } from "../../storage/legacy_chats.ts";
import { ensureProject } from "../../storage/projects.ts";
import { deleteEntriesByPrefix, type RecordKind } from "../kind.ts";

const line = z.strictObject({
  type: z.literal("chat"),
  name: field.chatIdSchema,
  project: field.projectSchema.optional(),
  description: z.string().max(MAX_DESCRIPTION_CHARS),
  groups: z.array(field.nameSchema).max(MAX_GROUPS),
  cwd: z.string().optional(),
  last_seen: field.timeSchema,
  conversations: z.array(z.string()),
  ended: z.literal(true).optional(),
  unsettled: z.literal(true).optional(),
  automatic: z.literal(true).optional(),
  renamed_to: field.chatIdSchema.optional(),
  former_name: field.chatIdSchema.optional(),
  moving_mail: z.literal(true).optional(),
  handover: z.strictObject({ note: z.string().max(MAX_NOTE_CHARS).optional() }).optional(),
});

type ChatLine = z.infer<typeof line>;

export interface ChatPruneResult {
  readonly chats: number;
}

export const chatRecordKind: RecordKind<ChatLine, ChatPruneResult> = {
  line,

  async *export({ mailbox: { store } }) {
    for await (const page of chatCodec.iteratePages(store, keys.chats)) {
      yield* await store.read((reader) => Promise.all(page.map(({ value }) => buildChatLine(reader, value))));
    }
  },

  import:
    ({ mailbox, format }) => ({ type: _, name, unsettled, last_seen, conversations, ...fields }) => async (tx) => {
      const { automatic, renamed_to, former_name, moving_mail, ...commonFields } = fields;
      const chat: Chat = {
        ...commonFields,
        automatic: automatic && {},
        renamedTo: renamed_to,
        formerId: former_name,
        isMovingMail: moving_mail,
        id: name,
        hasProvisionalProject: unsettled,
        calledAt: Date.parse(last_seen),
        conversations: [],
      };
      await requireUniqueChat(tx, chat);
      if (format === 1) await assignProvisionalProject(tx, chat);
      else if (chat.project) await ensureProject(tx, chat.project, undefined);
      indexChatName(tx, chat);
      indexMemberships(tx, chat, !isMembershipExpired(chat, mailbox.now()));
      for (const conversation of conversations) addConversation(tx, chat, conversation);
      saveChat(tx, chat);
    },

  async clear(mailbox) {
    await deleteEntriesByPrefix<object>(mailbox, keys.chats, (tx, stored) => removeChat(tx, chatCodec.decode(stored)));
    await deleteEntriesByPrefix(mailbox, keys.allCounters);
    await deleteEntriesByPrefix(mailbox, keys.requesters);
  },

  async prune(mailbox, { before, confirmed }) {
    if (confirmed) await sweepAbandonedSessions(mailbox);
    if (confirmed) await sweepEdits(mailbox);
    if (confirmed) await sweepAgents(mailbox);
    return { chats: await forgetInactiveChats(mailbox, before, confirmed) };
  },
};

async function requireUniqueChat(
  reader: StoreReader,
  { id, project, hasProvisionalProject: unsettled }: Chat,
): Promise<void> {
  const name = getChatName(id);
  if (id !== name && (unsettled || id !== createChatId(name, project ?? ""))) {
    throw field.createBadExportError(`The name "${id}" is inconsistent with the fields "project" and "unsettled".`);
  }
  if (isSameName(name, HUMAN) || await getChat(reader, id) || await findChat(reader, { name, project })) {
    throw field.createBadExportError(`The name "${id}" is there twice.`);
  }
}

async function buildChatLine(reader: StoreReader, chat: Chat): Promise<ChatLine> {
  const { id: name, project, description, groups, cwd, calledAt, ended, hasProvisionalProject: unsettled } = chat;
  const handover = getPendingHandover(chat);
  // Omit a conversation that now resumes a different chat.
  const resumedChatIds = await Promise.all(chat.conversations.map((id) => reader.get<ChatId>(keys.conversation(id))));
  const conversations = chat.conversations.filter((_, i) => resumedChatIds[i] === name);
  const last_seen = field.formatIsoTime(calledAt);
  return {
    type: "chat",
    name,
    project,
    description,
    groups,
    cwd,
    last_seen,
    conversations,
    ended: ended || undefined,
    unsettled: unsettled || undefined,
    automatic: chat.automatic && true,
    renamed_to: chat.renamedTo,
    former_name: chat.formerId,
    moving_mail: chat.isMovingMail || undefined,
    handover: handover && { note: handover.note },
  };
}
