// Usage: fill.ts FILE MESSAGES CHATS. Fills a new mailbox through the product's own send.
import { registerChat } from "../../lib/mail/commands/chats/register_chat.ts";
import { sendMessage } from "../../lib/mail/commands/send/send_message.ts";
import { createCallContext, OWNER } from "../../lib/mail/model/call_context.ts";
import { openMailbox } from "../../lib/mail/open_mailbox.ts";
import { INDEX_EVERY, indexUpTo } from "../../lib/mail/storage/bulk_indexes.ts";
import { generateBody, RARE_WORD } from "../bodies.ts";

/** The number of concurrent sends, which the store groups into large commits. */
const AT_ONCE = 400;
/** Messages in a row between the same two chats. */
const BURST = 10;

const [messages, chats] = Deno.args.slice(1).map(Number);
const mailbox = await openMailbox(Deno.args[0]);
const formatChatName = (index) => `chat-${index % chats}`;
const contexts = Array.from({ length: chats }, () => createCallContext(OWNER, { hasProcessLock: true }));
await Promise.all(contexts.map((context, index) => registerChat(mailbox, context, { name: formatChatName(index) })));
await sendMessage(mailbox, contexts[0], { to: [formatChatName(1)], text: `${generateBody(180)} ${RARE_WORD}` });

let sent = 1;
await Promise.all(Array.from({ length: AT_ONCE }, async () => {
  while (sent < messages) {
    const from = Math.floor(sent / BURST) % chats;
    await sendMessage(mailbox, contexts[from], { to: [formatChatName(from + 1)], text: generateBody(200, sent++) });
  }
}));

// Sends index in the background. Chats would live long enough to finish that.
await mailbox.indexing;
await indexUpTo(mailbox, messages - messages % INDEX_EVERY);
mailbox.store.close();
Deno.exit(0);
