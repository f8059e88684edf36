import assert from "node:assert/strict";
import * as fc from "fast-check";
import { connectStdioChat } from "../support/chat.ts";
import { getMessageIds, getMessageTexts, readInboxHistory } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

const RUNS = { seed: Number(Deno.env.get("SEED") ?? 2027), numRuns: 400, endOnFailure: true };

const PIECES = [
  ...["bob", "BOB", "Zoë", "zoe\u0308", "team", "human", "ana", "東京", "__proto__", "constructor", "null"],
  ...["@", "#", "*", ",", " ", "\n", "\t", "[", "]", '"', "\\", ".", "-", "/", "\0", "\u200b", "\u202e", "\ud800", "İ"],
];
const address = fc.oneof(
  fc.array(fc.constantFrom(...PIECES), { maxLength: 4 }).map((pieces) => pieces.join("")),
  fc.string({ unit: "binary" }),
  fc.string({ minLength: 60, maxLength: 3_000 }),
);
const list = fc.array(address, { maxLength: 3 });

async function captureOutcome(call) {
  try {
    return await call;
  } catch (error) {
    assert.ok(error.refused && error.code !== "internal" && error.code !== "store_failed", error.message);
    assert.ok(error.message.length < 2_000, "a refusal does not repeat all of a long input");
  }
}

Deno.test("any address is delivered to the chats that the result names, or is rejected and stores nothing", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "ana" });
  const expected = { ana: [], bob: [], "zoë": [], "東京": [], human: [] };
  for (const name of ["bob", "zoë", "東京"]) await chat.register({ name, groups: ["team"] });
  let last = 0;

  const to = fc.oneof(address, list, list.map((names) => JSON.stringify(names)), fc.jsonValue({ maxDepth: 2 }));
  await fc.assert(
    fc.asyncProperty(to, async (to) => {
      const sent = await captureOutcome(chat.send({ to, text: "fuzz", chat: "ana" }));
      if (!sent) return;
      assert.equal(sent.id, ++last);
      assert.ok(sent.to.length > 0);
      for (const name of sent.to) expected[name].push(sent.id);
    }),
    { ...RUNS, numRuns: 1_500 },
  );

  assert.ok(last >= 5, `only ${last} addresses were valid`);
  for (const name of ["ana", "bob", "zoë", "東京"]) {
    assert.deepEqual(
      getMessageIds(await readInboxHistory({ inbox: (args) => chat.inbox({ ...args, chat: name }) })),
      expected[name],
    );
  }
});

Deno.test("any name that register accepts is plain text, and resolves to its chat in any spelling", async () => {
  await using sandbox = createSandbox();
  const chat = await connectStdioChat(sandbox, { name: "sender" });
  const word = fc.stringMatching(/^[a-zA-Z0-9éÉñÑжЖσΣςßẞıİǅ日本कि_. -]{1,12}$/);
  let accepted = 0;

  await fc.assert(
    fc.asyncProperty(fc.oneof(address, word), async (input) => {
      const registered = await captureOutcome(chat.register({ name: input }));
      if (!registered) return;
      accepted++;
      const { name, project } = registered;
      const full = project ? `${project}/${name}` : name;
      for (const part of full.split("/")) assert.match(part, /^[\p{L}\p{M}\p{N}_.-]{1,64}$/u);
      const spellings = [
        input,
        full,
        `@${full}`,
        full.normalize("NFD"),
        full.replace(/[a-zж]/g, (c) => c.toUpperCase()),
      ];
      assert.deepEqual((await chat.send({ to: spellings, text: input.toWellFormed(), chat: "sender" })).to, [full]);
      assert.deepEqual(getMessageTexts(await chat.inbox({ chat: full })), [input.toWellFormed()]);
      await chat.register({ name: full, leave: true });
    }),
    RUNS,
  );
  assert.ok(accepted > 100, `only ${accepted} names were valid`);
});
