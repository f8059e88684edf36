// Usage: fill_chats.ts FILE CHATS. Fills a new mailbox with chats that have ended, half of them in the project shop.
import { registerChat } from "../../lib/mail/commands/chats/register_chat.ts";
import { createCallContext, OWNER } from "../../lib/mail/model/call_context.ts";
import { openMailbox } from "../../lib/mail/open_mailbox.ts";
import { closeSession } from "../../lib/mail/services/identity/sessions.ts";

const AT_ONCE = 100;

const chats = Number(Deno.args[1]);
const mailbox = await openMailbox(Deno.args[0]);
let made = 0;
await Promise.all(Array.from({ length: AT_ONCE }, async () => {
  while (made < chats) {
    const [index, context] = [made++, createCallContext(OWNER)];
    const project = index % 2 ? "shop" : `project-${index % 100}`;
    await registerChat(mailbox, context, { name: `worker-${index}`, project, groups: [`team-${index % 999}`] });
    await closeSession(mailbox, context.session.id);
  }
}));
mailbox.store.close();
Deno.exit(0);
