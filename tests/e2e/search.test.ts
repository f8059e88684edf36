import assert from "node:assert/strict";
import { connectStdioChat } from "../support/chat.ts";
import { createRange, getMessageIds, sendMessages, testEachTransport } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

testEachTransport(
  "search finds words of any script regardless of case and accents, and marks nothing read",
  async (mail) => {
    const [ana, bob] = await mail.chats("ana", "bob");
    const bodies = [
      "The Café is open",
      "ПРИВЕТ, мир",
      "東京のサーバーを再起動",
      "cafe\u0301 closed, port 8443",
      "ΟΔΌΣ a.c (x+",
    ];
    for (const text of bodies) await ana.send({ to: "bob", text });
    await ana.send({ to: "human", text: "a private cafe" });

    const found = async (search) => getMessageIds(await bob.inbox({ search }));
    assert.deepEqual(await found("CAFE"), [6, 4, 1]);
    assert.deepEqual(await found("8443 café"), [4]);
    assert.deepEqual(await found("привет"), [2]);
    assert.deepEqual(await found("サーバー"), [3]);
    assert.deepEqual(await found("οδος"), [5]);
    assert.deepEqual(await found("(x+"), [5]);
    assert.deepEqual(await found("open 8443"), []);
    assert.deepEqual(getMessageIds(await bob.inbox()), createRange(5));
  },
);

Deno.test("a truncated search result reports the truncation and continues with after", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all([
    connectStdioChat(sandbox, { name: "ana" }),
    connectStdioChat(sandbox, { name: "bob", output: "text" }),
  ]);
  const padding = "lorem ipsum ".repeat(20);
  const results = await sendMessages(
    ana,
    1_500,
    (n) => ({ to: "bob", text: `${padding}${n % 10 ? "hay" : "needle"}` }),
  );
  const long = await ana.send({ to: "bob", text: `${padding.repeat(900)} needle` });
  const needles = [...results.filter((_, index) => index % 10 === 9), long].map(({ id }) => id).sort((a, b) => b - a);

  const found = [];
  for (let more = true; more;) {
    const page = await ana.inbox({ search: "needle", after: found.at(-1), limit: 40 });
    found.push(...getMessageIds(page));
    more = page.more;
  }
  assert.deepEqual(found, needles);
  assert.match(await bob.inbox({ search: "hay", limit: 3 }), /after/);
});
