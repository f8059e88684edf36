import assert from "node:assert/strict";
import { commitBlob, discardBlob, listUnreferencedBlobs, readBlob, releaseBlob, writeBlob } from "../../lib/kv/blob.ts";
import { MAX_VALUE_BYTES } from "../../lib/kv/limits.ts";
import { MAX_DATA_BYTES } from "../../lib/limits.ts";
import { testEachDatabase, testHostedDatabase } from "./stores.ts";

const listBlobParts = (store, { id }) => store.listBytes(["blob", id], {});

testEachDatabase("a blob reads back exactly, regardless of its part boundaries", async (open) => {
  const store = await open();
  const texts = [
    "\ufeffstarts with a byte order mark",
    ...[-3, -2, -1, 0, 1].map((offset) => `${"x".repeat(MAX_VALUE_BYTES + offset)}😀`),
    "x".repeat(MAX_VALUE_BYTES),
    "語".repeat(Math.floor(MAX_DATA_BYTES / 3)),
  ];
  for (const text of texts) {
    assert.ok(await readBlob(store, await writeBlob(store, text, 0)) === text, `${text.length}`);
  }
});

testEachDatabase("a committed blob survives a discard until it is released", async (open) => {
  const store = await open();
  const blob = await writeBlob(store, "x".repeat(100_000), 10);
  assert.deepEqual([(await listUnreferencedBlobs(store, 10)).length, (await listUnreferencedBlobs(store, 11)).length], [
    0,
    1,
  ]);
  await store.transact((tx) => commitBlob(tx, blob));
  assert.deepEqual(await listUnreferencedBlobs(store, Infinity), []);
  await discardBlob(store, blob);
  assert.equal((await readBlob(store, blob)).length, 100_000);

  await store.transact((tx) => releaseBlob(tx, blob, 20));
  await discardBlob(store, blob);
  assert.deepEqual([await listBlobParts(store, blob), await listUnreferencedBlobs(store, Infinity)], [[], []]);
  await assert.rejects(readBlob(store, blob), { code: "pruned" });
});

testEachDatabase("a discarded blob cannot be committed", async (open) => {
  const store = await open();
  const blob = await writeBlob(store, "text", 0);
  await discardBlob(store, blob);
  await assert.rejects(store.transact((tx) => commitBlob(tx, blob)), { code: "pruned" });
});

testHostedDatabase("a blob that is discarded while it is being written leaves no part", async (open) => {
  const pruner = await open();
  let blob;
  const store = await open({
    async commit(submit) {
      const result = await submit();
      blob ??= (await listUnreferencedBlobs(pruner, Infinity))[0];
      await discardBlob(pruner, blob);
      return result;
    },
  });
  await assert.rejects(writeBlob(store, "x".repeat(2_000_000), 0), { code: "pruned" });
  assert.deepEqual(await listBlobParts(pruner, blob), []);
});
