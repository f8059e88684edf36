import { AppError } from "../../../util/app_error.ts";
import type { CallContext } from "../../model/call_context.ts";
import { type Chat, formatFullAddress } from "../../model/chat.ts";
import { parseFullName } from "../../model/names.ts";
import { requireChatByAddress } from "../../services/identity/chat_lookup.ts";
import { followRenames } from "../../services/routing/recipients.ts";
import type { Mailbox } from "../../storage/mailbox.ts";

/** What the mailbox stores about the chat that a handoff takes work from. `cwd` is unverified. */
export interface HandoffSource extends Pick<Chat, "project" | "cwd"> {
  readonly address: string;
}

/** Throws unless the caller is the user and `address` is a chat. */
export async function requireSourceChat({ store }: Mailbox, context: CallContext, address: string): Promise<Chat> {
  if (!context.session.user) {
    throw new AppError("forbidden", "Nothing was sent: only the user hands off a chat's work.");
  }
  return await store.read(async (reader) => {
    const chat = await requireChatByAddress(reader, context, parseFullName(address), "Nothing was sent: ");
    return await followRenames(reader, chat) ?? chat;
  });
}

export async function readHandoffSource(
  mailbox: Mailbox,
  context: CallContext,
  address: string,
): Promise<HandoffSource> {
  const chat = await requireSourceChat(mailbox, context, address);
  return { address: formatFullAddress(chat), project: chat.project, cwd: chat.cwd };
}
