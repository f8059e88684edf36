import assert from "node:assert/strict";
import { searchMessages } from "../../lib/mail/commands/history/search_messages.ts";
import { parseSearchTerms } from "../../lib/mail/model/search_terms.ts";
import { indexUpTo } from "../../lib/mail/storage/bulk_indexes.ts";
import { keys } from "../../lib/mail/storage/keys.ts";
import { openLocalMailbox } from "./local_mailbox.ts";

Deno.test("quotes in code and inch marks delimit no phrase", () => {
  for (
    const [search, terms] of [
      ['f("x") g("y")', ['f("x")', 'g("y")']],
      ['{"a":"b"} "c d"', ["c d", '{"a":"b"}']],
      ['5" disk "blue whale"', ["blue whale", "5", "disk"]],
    ]
  ) assert.deepEqual(parseSearchTerms(search), terms);
});

Deno.test("a file name is found in an index segment of format 2, which lacks file names", async () => {
  await using local = await openLocalMailbox();
  const ana = await local.chat("ana");
  await ana.send({ to: ["human"], text: "with", files: [{ name: "build.log", bytes: new Uint8Array() }] });
  await ana.send({ to: ["human"], text: "without" });
  await indexUpTo(local.mailbox, 2);
  const segment = new TextEncoder().encode("1\twith\n2\twithout\n");
  await local.mailbox.store.transact((tx) => tx.setBytes([...keys.segments, 2], segment));
  const { messages } = await searchMessages(local.mailbox, ana.context, { search: "build.log" });
  assert.deepEqual(messages.map(({ id }) => id), [1]);
});
