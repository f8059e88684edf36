import assert from "node:assert/strict";
import { classifyApiError } from "../../../lib/clients/hooks/common_protocol.ts";
import { INACTIVITY_TIMEOUT_MS } from "../../../lib/limits.ts";
import { listChats } from "../../../lib/mail/commands/chats/list_chats.ts";
import { registerChat } from "../../../lib/mail/commands/chats/register_chat.ts";
import { handleHook } from "../../../lib/mail/commands/hooks/handle_hook.ts";
import { watchSession } from "../../../lib/mail/commands/wake/watch_session.ts";
import { withClient } from "../../../lib/mail/model/call_context.ts";
import { superviseRequests } from "../../../lib/mail/services/requests/supervision.ts";
import { formatChatLine } from "../../../lib/tools/text/chats.ts";
import { listMessageLabels } from "../../../lib/tools/text/messages.ts";
import { formatSendResult } from "../../../lib/tools/text/send_result.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

/** Registers `lead`, and `worker` during the first turn of a client that has hooks and can be woken. */
async function createChats({ mailbox, chat }) {
  const lead = await chat("lead");
  const report = { conversation: "one", clientProcess: "pid" };
  const runHook = (event, fields) => handleHook(mailbox, lead.context, { ...report, event, ...fields });
  await runHook("prompt");
  const worker = await chat("worker", { processId: "pid", canWake: true, wakeBudget: 10 });
  const getView = async (name = "worker") =>
    (await listChats(mailbox, lead.context)).chats.find((chat) => chat.name === name);
  return { lead, worker, runHook, getView };
}

Deno.test("a chat's activity and branch follow its hooks", async () => {
  await using mail = await openLocalMailbox();
  const { runHook, getView } = await createChats(mail);
  assert.deepEqual([(await getView()).activity, (await getView("lead")).activity], ["busy", undefined]);
  for (
    const [event, fields, expectedActivity, expectedBranch] of [
      ["stop", { branch: "main" }, "idle", "main"],
      ["prompt", { branch: "fix" }, "busy", "fix"],
      ["start", { continues: true }, "busy", "fix"],
      ["idle", {}, "idle", "fix"],
      ["tool", {}, "busy", "fix"],
      ["failure", { error: "billing", branch: null }, "blocked", undefined],
      ["idle", {}, "blocked", undefined],
      ["prompt", {}, "busy", undefined],
      ["stop", { omitsTurnStart: true }, "busy", undefined],
    ]
  ) {
    await runHook(event, fields);
    const { activity, branch } = await getView();
    assert.deepEqual([activity, branch], [expectedActivity, expectedBranch], event);
  }
});

Deno.test("a chat stays busy when its stop hook continues the turn", async () => {
  await using mail = await openLocalMailbox();
  const { lead, runHook, getView } = await createChats(mail);
  await lead.send({ to: ["worker"] });
  assert.equal((await runHook("stop", { wakeBudget: 10 })).unread, 1);
  assert.equal((await getView()).activity, "busy");
});

Deno.test("the busy state expires when no hook or call renews it", async () => {
  await using mail = await openLocalMailbox();
  const { worker, getView } = await createChats(mail);
  for (const expectedActivity of ["busy", undefined]) {
    mail.clock.ms += INACTIVITY_TIMEOUT_MS / 2;
    await watchSession(mail.mailbox, { context: worker.context }, undefined, 0);
    assert.equal((await getView()).activity, expectedActivity);
  }
});

Deno.test("a blocked chat is reported as blocked instead of woken, until its next turn", async () => {
  await using mail = await openLocalMailbox();
  const { lead, runHook, getView } = await createChats(mail);
  await runHook("failure", { error: "usage_limit" });
  const sent = await lead.send({ to: ["worker"] });
  assert.deepEqual([sent.woken, sent.blocked], [[], ["worker"]]);
  assert.match(formatSendResult(sent), /^Sent #1 to worker \(blocked by an API error[^)]*\)\.$/);
  assert.equal((await getView()).wakes, false);
  assert.match(formatChatLine(await getView()), /^worker: blocked by a usage limit for /);
  await runHook("prompt");
  assert.deepEqual((await lead.send({ to: ["worker"] })).woken, ["worker"]);
});

Deno.test("the requester is notified of the started and the unstarted requests of a blocked chat", async () => {
  await using mail = await openLocalMailbox();
  const { lead, worker, runHook } = await createChats(mail);
  const { id } = await lead.send({ to: ["worker"], request: true });
  await lead.send({ to: ["worker"], request: true });
  await worker.send({ replyTo: id, status: "working" });
  await runHook("failure", { error: "usage_limit" });
  await superviseRequests(mail.mailbox, "lead", 0);
  const [stalled, unattended] = (await lead.inbox()).messages.filter(({ notice }) => notice);
  assert.deepEqual([stalled.status, unattended.status], ["stalled", "unattended"]);
  assert.match(stalled.text, /worker on #1 is blocked by a usage limit/);
  assert.match(unattended.text, /could start on #2 is blocked by an API error/);
  const [request] = (await lead.inbox({ view: "sent" })).messages;
  assert.match(listMessageLabels(request).join(), /worker \(blocked by an API error\)/);
});

Deno.test("a sub-agent is blocked and unblocked together with its parent", async () => {
  await using mail = await openLocalMailbox();
  const { worker, runHook, getView } = await createChats(mail);
  await registerChat(mail.mailbox, withClient(worker.context, { subagentId: "a1" }), { name: "child" });
  await runHook("failure", { error: "usage_limit" });
  assert.equal((await getView("child")).api_error, "usage_limit");
  await runHook("prompt");
  assert.equal((await getView("child")).activity, undefined);
});

Deno.test("a session that takes over a blocked chat's name is not blocked", async () => {
  await using mail = await openLocalMailbox();
  const { runHook, getView } = await createChats(mail);
  await runHook("failure", { error: "usage_limit" });
  await registerChat(mail.mailbox, mail.connection().context, { name: "worker", takeover: true });
  assert.equal((await getView()).activity, undefined);
});

Deno.test("an API error is classified by its status or its keywords", () => {
  const descriptions = [
    "rate_limit",
    '{"code":429}',
    "billing_error",
    "authentication_failed",
    "server_error",
    "14290",
  ];
  const expectedClasses = ["usage_limit", "usage_limit", "billing", "authentication", "other", "other"];
  assert.deepEqual(descriptions.map(classifyApiError), expectedClasses);
});

Deno.test("a queued job does not wake a blocked member", async () => {
  await using mail = await openLocalMailbox();
  const { lead, worker, runHook } = await createChats(mail);
  await registerChat(mail.mailbox, worker.context, { name: "worker", groups: ["builders"] });
  await lead.send({ to: ["#builders"], request: true });
  const getWakeDelay = async () => (await watchSession(mail.mailbox, { context: worker.context }, undefined, 0)).wakeIn;
  assert.notEqual(await getWakeDelay(), undefined);
  await runHook("failure", { error: "usage_limit" });
  assert.equal(await getWakeDelay(), undefined);
});
