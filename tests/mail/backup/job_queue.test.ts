import assert from "node:assert/strict";
import { exportMailbox } from "../../../lib/mail/backup/export.ts";
import { importMailbox } from "../../../lib/mail/backup/import.ts";
import { pruneMailbox } from "../../../lib/mail/backup/prune.ts";
import { awaitRequests } from "../../../lib/mail/commands/inbox/await_requests.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { drainInbox, getMessageIds } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

const JOB = { to: ["#workers"], request: true };
const MEMBER = { groups: ["workers"] };

const exportLines = ({ mailbox }) => Array.fromAsync(exportMailbox(mailbox));
const formatJsonLines = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join("");
const importLines = ({ mailbox }, lines) => importMailbox(mailbox, new Blob([formatJsonLines(lines)]).stream());
const readRequestStates = ({ mailbox }, { context }) => awaitRequests(mailbox, { context, id: "1" }, { for: "all" });

Deno.test("queued, held, claimed and stalled requests survive export and import", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  const [lead, gone] = [await local.chat("lead"), await local.chat("gone", MEMBER), await local.chat("other", MEMBER)];
  await Promise.all([lead.send(JOB), lead.send(JOB)]);
  await lead.send({ ...JOB, needs: [1] });
  await lead.send({ to: ["other"], needs: [1] });
  await gone.claim();
  await gone.send({ replyTo: 2, status: "rejected" });
  await lead.inbox();
  await closeSession(local.mailbox, gone.context.session.id);
  assert.equal((await readRequestStates(local, lead)).messages.at(-1).status, "stalled");
  const lines = await exportLines(local);
  await importLines(copy, lines);
  assert.equal(formatJsonLines(await exportLines(copy)), formatJsonLines(lines));

  const [again, other] = [await copy.chat("gone"), await copy.chat("other")];
  const { requests } = await readRequestStates(copy, await copy.chat("lead"));
  assert.deepEqual(requests.map(({ state, held_by }) => held_by ?? state), ["working", "open", [1], [1]]);
  assert.deepEqual([
    getMessageIds(await again.claim()),
    getMessageIds(await other.claim()),
    getMessageIds(await other.inbox()),
  ], [[], [2], []]);
  await again.send({ replyTo: 1, status: "done" });
  assert.deepEqual([getMessageIds(await other.inbox()), getMessageIds(await again.claim())], [[4], [3]]);
});

Deno.test("dependency resolution interrupted by an export or a kill is completed by the next claim", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  const [lead] = [await local.chat("lead"), await local.chat("w", MEMBER)];
  await lead.send({ to: ["w"], request: true });
  await lead.send({ ...JOB, needs: [1] });
  await importLines(
    copy,
    (await exportLines(local)).map((line) => line.id === 1 ? { ...line, request: { states: ["done"] } } : line),
  );
  assert.deepEqual(getMessageIds(await (await copy.chat("w")).claim()), [2]);
});

Deno.test("a format 1 job stays with its original recipients", async () => {
  await using local = await openLocalMailbox();
  await using copy = await openLocalMailbox();
  const [lead] = await Promise.all(["lead", "a", "b"].map((name) => local.chat(name, MEMBER)));
  await lead.send({ to: ["a", "b"], request: true });
  const request = { states: ["open", "open"], pool: ["a", "b"] };
  await importLines(copy, (await exportLines(local)).map((line) => line.id === 1 ? { ...line, request } : line));

  const [a, b, late] = await Promise.all(["a", "b", "late"].map((name) => copy.chat(name, MEMBER)));
  assert.deepEqual([a.registered.owed, b.registered.owed, getMessageIds(await late.claim())], [1, 1, []]);
  await a.send({ replyTo: 1, status: "working" });
  await assert.rejects(b.send({ replyTo: 1, status: "working" }), { code: "claimed" });
  await closeSession(copy.mailbox, a.context.session.id);
  const sender = await copy.chat("lead");
  assert.equal((await readRequestStates(copy, sender)).requests[0].stalled, true);
  await sender.send({ replyTo: 1, status: "open" });
  assert.equal((await b.send({ replyTo: 1, status: "done" })).answers.state, "done");
});

Deno.test("prune keeps a queued job and its dependencies, and leaves none of their keys once they are closed", async () => {
  await using local = await openLocalMailbox();
  const [lead, worker] = [await local.chat("lead"), await local.chat("w", MEMBER)];
  const pruneAll = () => pruneMailbox(local.mailbox, { before: local.clock.ms + 1, confirmed: true });
  await lead.send(JOB);
  await lead.send({ ...JOB, needs: [1] });
  await worker.send({ replyTo: 1, status: "done", text: "the schema is in" });
  await drainInbox(lead);
  assert.equal((await pruneAll()).messages, 0);
  assert.equal((await worker.claim()).messages[0].needs[0].reply.text, "the schema is in");

  await worker.send({ replyTo: 2, status: "done" });
  await drainInbox(lead);
  assert.equal((await pruneAll()).messages, 4);
  const left = [
    keys.awaited("lead"),
    keys.inProgress("lead"),
    keys.queue({ name: "workers" }),
    keys.dependents(1),
    keys.read("w"),
  ];
  for (const index of left) assert.deepEqual(await local.mailbox.store.read((reader) => reader.list(index)), []);
});
