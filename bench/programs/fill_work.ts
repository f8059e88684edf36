// Usage: fill_work.ts FILE OPEN CHATS. Adds requests among the chats that fill.ts has made, and ends those.
import pLimit from "p-limit";
import { registerChat } from "../../lib/mail/commands/chats/register_chat.ts";
import { sendMessage } from "../../lib/mail/commands/send/send_message.ts";
import { createCallContext, OWNER } from "../../lib/mail/model/call_context.ts";
import { openMailbox } from "../../lib/mail/open_mailbox.ts";
import { closeSession } from "../../lib/mail/services/identity/sessions.ts";
import { generateBody } from "../bodies.ts";

const CLOSED = 1_000;
const AT_ONCE = 50;

const [open, chats] = Deno.args.slice(1).map(Number);
const mailbox = await openMailbox(Deno.args[0]);
const contexts = Array.from({ length: chats }, () => createCallContext(OWNER, { hasProcessLock: true }));
await pLimit(AT_ONCE).map(
  contexts,
  (context, i) => registerChat(mailbox, context, { name: `chat-${i}`, takeover: true }),
);

await pLimit(AT_ONCE).map(Array(open + CLOSED).keys(), async (n) => {
  const [sender, worker] = [n % chats, (n + 1) % chats];
  const asksPerson = n < open && n % 100 === 0;
  const request = { to: [asksPerson ? "human" : `chat-${worker}`], text: generateBody(200, n), request: true };
  const { id } = await sendMessage(mailbox, contexts[sender], request);
  const status = n >= open ? n % 4 === 0 ? "failed" : "done" : n % 3 === 0 && !asksPerson && "working";
  if (status) await sendMessage(mailbox, contexts[worker], { replyTo: id, status, text: generateBody(200, n) });
});
await pLimit(AT_ONCE).map(contexts, ({ session }) => closeSession(mailbox, session.id));
await mailbox.indexing;
mailbox.store.close();
Deno.exit(0);
