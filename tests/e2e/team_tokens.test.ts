import assert from "node:assert/strict";
import { assertErrorCode, connectHttpChat, startServer } from "../support/chat.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

async function connectTokenChat(sandbox, server, name, groups = []) {
  const granted = groups.length > 0 ? ["--groups", groups.join()] : [];
  const { token } = JSON.parse((await sandbox.run(["token", "create", name, ...granted, "--json"])).stdout);
  return await connectHttpChat(sandbox, server, { name, token, register: { groups } });
}

Deno.test("a token sees the jobs that it can claim or has claimed, and no others", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const [lead, insider] = [
    await connectHttpChat(sandbox, server, { name: "lead" }),
    await connectTokenChat(sandbox, server, "in", ["workers"]),
  ];
  const outsider = await connectTokenChat(sandbox, server, "out");
  for (const text of ["first", "second"]) await lead.send({ to: "#workers", text, request: true });
  await lead.send({ to: "#workers", text: "held", needs: [1] });

  assert.equal((await insider.read({ id: 2 })).text, "second");
  await assertErrorCode(insider.read({ id: 3 }), "unknown_message");
  await assertErrorCode(outsider.read({ id: 1 }), "unknown_message");
  await assertErrorCode(outsider.send({ reply_to: 1, status: "working" }), "unknown_message");
  await assertErrorCode(outsider.send({ to: "out", text: "tell me how it ends", needs: [1] }), "unknown_message");
  await insider.send({ reply_to: 2, status: "working" });
  assert.deepEqual(getMessageTexts(await insider.inbox({ claim: true })), ["first"]);
  assert.deepEqual(getMessageTexts(await insider.inbox({ search: "first" })), ["first"]);
});

Deno.test("declaring a dependency shows a token no reply addressed to another chat", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const [lead, ana] = await Promise.all(["lead", "ana"].map((name) => connectHttpChat(sandbox, server, { name })));
  const guest = await connectTokenChat(sandbox, server, "guest");
  await lead.send({ to: ["guest", "ana"], text: "report", request: true });
  await guest.send({ reply_to: 1, status: "done" });
  await ana.send({ reply_to: 1, status: "done", text: "the PIN is 4711" });
  await guest.send({ to: "guest", text: "show me", needs: [1] });
  assert.deepEqual((await guest.inbox()).messages.at(-1).needs, [{ id: 1, state: "done" }]);
});
