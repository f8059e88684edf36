import { Hono } from "hono";
import { streamChangeEvents } from "../../lib/dashboard/events.ts";
import { STALL_GRACE_MS } from "../../lib/limits.ts";
import { findLatestUrgentMessage } from "../../lib/mail/commands/history/browse_messages.ts";
import { closeSession } from "../../lib/mail/services/identity/sessions.ts";
import { openLocalMailbox } from "../mail/local_mailbox.ts";
import { waitUntil } from "../support/timeouts.ts";

Deno.test("a stall of the user's own request emits an event while a page is open", async () => {
  await using local = await openLocalMailbox();
  const { mailbox, human, clock } = local;
  const [ana, bob] = [await local.chat("ana"), await local.chat("bob")];
  await human.send({ to: ["ana"], request: true });
  await ana.send({ replyTo: 1, status: "working" });
  await closeSession(mailbox, ana.context.session.id);
  const { body } = await new Hono().get("/", (c) => streamChangeEvents(c, mailbox, () => Promise.resolve(true)))
    .request("/");
  const ended = body.pipeTo(new WritableStream());
  await waitUntil(async () => {
    clock.ms += STALL_GRACE_MS.wakes;
    await bob.send({ to: ["bob"] });
    return (await findLatestUrgentMessage(mailbox))?.status === "stalled";
  }, "the stall to be reported");
  mailbox.closing.abort();
  await ended;
});
