import assert from "node:assert/strict";
import { INDEX_EVERY } from "../../lib/mail/storage/bulk_indexes.ts";
import { connectStdioChat } from "../support/chat.ts";
import { getMessageIds, sendMessages } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";

const BODIES = [
  "It has two\n  words in a row",
  "words, but two of them apart",
  "C’est l’été",
  "c'est l'hiver",
  "部署完成，测试失败",
  'It said {"status":"ok"} 1,000 times',
  "a well‑known “quoted” flag: --force",
  `${"padding ".repeat(200)} words two words`,
];

const FOUND = {
  '"two words"': [8, 1],
  "“two words” row": [1],
  '"two words", row': [1],
  '"two words': [8, 2, 1],
  "two words": [8, 2, 1],
  "l'été": [3],
  "l’hiver": [4],
  "失败，部署": [5],
  "失败、部署": [5],
  '"two words".': [8, 1],
  '("two words")?': [8, 1],
  "测试“部署完成”失败": [5],
  "测试：“完成部署”": [],
  "#7": [7],
  "#7 row": [],
  "#9 words": [],
  "Build.log": [9],
  "row,two": [1],
  '"status":"ok"': [6],
  "1,000": [6],
  "000,1": [],
  'well-known "quoted"': [7],
  "{": [6],
  ",": [6, 5, 2],
};

Deno.test("phrases, any apostrophe and any comma are found, before and after the mail is indexed", async () => {
  await using sandbox = createSandbox();
  let ana = await connectStdioChat(sandbox, { name: "ana" });
  for (const text of BODIES) await ana.send({ to: "human", text });
  Deno.writeTextFileSync(`${sandbox.project}/build.log`, "ok");
  await ana.send({ to: "human", text: "attached", files: ["build.log"] });
  async function assertSearchResults() {
    for (const [search, found] of Object.entries(FOUND)) {
      assert.deepEqual(getMessageIds(await ana.inbox({ search })), found, search);
    }
  }
  await assertSearchResults();
  await sendMessages(ana, INDEX_EVERY, () => ({ to: "human", text: "hay" }));
  // A chat finishes the index before it exits.
  await ana.close();
  ana = await connectStdioChat(sandbox, { name: "ana" });
  await assertSearchResults();
  const { stdout } = await sandbox.run(["search", '"two words"', "--json"]);
  assert.deepEqual(getMessageIds(JSON.parse(stdout)), [8, 1]);
});
