/** Chooses a name for a caller. The name has never had mail, and shadows no other chat or agent. */
import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { AppError } from "../../../util/app_error.ts";
import { listCandidateNames } from "../../model/automatic_names.ts";
import { type CallContext, findToken } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { FullName } from "../../model/names.ts";
import { findChat, resolveChatId } from "../../storage/chat_names.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listChatMessageIds } from "../../storage/message_ids.ts";
import { canRegisterName } from "../tokens/authentication.ts";
import { canActAsChat } from "../tokens/sessions.ts";
import { createChat } from "./create_chat.ts";

/** Returns a chat with an automatic name that is derived from `stem`. The caller must save the chat. */
export async function loadAutomaticChat(
  tx: Transaction,
  mailbox: Mailbox,
  context: CallContext,
  stem: FullName,
  retryId: string | undefined,
): Promise<Chat> {
  const fullName = await chooseFreeName(tx, mailbox, context, stem, retryId);
  return await findChat(tx, fullName) ??
    { ...await createChat(tx, context.workspace, fullName), automatic: { retryId } };
}

/** Returns the name that an earlier call with `retryId` received, or else the first free name derived from `stem`. */
async function chooseFreeName(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  { name: stem, project }: FullName,
  retryId: string | undefined,
  seed: string | undefined = retryId,
): Promise<FullName> {
  const candidates = listCandidateNames(stem, seed, findToken(context)?.name)
    .map((name) => ({ name, project }));
  const chats = await Promise.all(candidates.map((candidate) => findChat(reader, candidate)));
  const retriedIndex = chats.findIndex((chat) =>
    retryId !== undefined && chat?.automatic?.retryId === retryId && canActAsChat(mailbox, context, chat)
  );
  if (retriedIndex >= 0) return candidates[retriedIndex];
  for (const candidate of candidates.filter((_, index) => !chats[index])) {
    if (await isUnusedName(reader, context, candidate)) return candidate;
  }
  // Hashed suffixes come last, because the first hash of a process loads `node:crypto`.
  if (!seed) {
    return await chooseFreeName(reader, mailbox, context, { name: stem, project }, retryId, crypto.randomUUID());
  }
  throw new AppError("not_registered", `No name that starts with "${stem}" is free. Register a name for this chat.`);
}

async function isUnusedName(reader: StoreReader, context: CallContext, fullName: FullName): Promise<boolean> {
  const [isAllowed, shadowedChat, id] = await Promise.all([
    canRegisterName(reader, context, fullName.name),
    findChat(reader, { name: fullName.name }),
    resolveChatId(reader, fullName),
  ]);
  if (!isAllowed || shadowedChat) return false;
  // A forgotten chat has no record, but its messages would be in the history of the name's next holder.
  return (await listChatMessageIds(reader, id, ["unread", "read", "sent"], { limit: 1 })).length === 0;
}
