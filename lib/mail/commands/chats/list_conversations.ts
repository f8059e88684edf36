import { AppError } from "../../../util/app_error.ts";
import { type CallContext, findRunIdentity, namespaceId } from "../../model/call_context.ts";
import { parseFullName } from "../../model/names.ts";
import { requireChatByAddress } from "../../services/identity/chat_lookup.ts";
import type { Mailbox } from "../../storage/mailbox.ts";

/** Returns the client's conversation ids of the chat at `address`. Only the user may call this. */
export async function listConversations(mailbox: Mailbox, context: CallContext, address: string): Promise<string[]> {
  if (!context.session.user || findRunIdentity(context)) {
    throw new AppError("forbidden", "Only the user may list a chat's conversations.");
  }
  const chat = await mailbox.store.read((reader) => requireChatByAddress(reader, context, parseFullName(address)));
  // Omit the ids that another principal reported, which could name any conversation on the user's machine.
  const prefix = namespaceId(context.principal, "");
  return chat.conversations.filter((id) => id.startsWith(prefix)).map((id) => id.slice(prefix.length));
}
