import assert from "node:assert/strict";
import * as fc from "fast-check";
import { CACHE_GENERATION_CHARS, MAX_VALUE_BYTES } from "../../lib/kv/limits.ts";
import { AppError } from "../../lib/util/app_error.ts";
import { createRange } from "../support/mail.ts";
import {
  getValue,
  incrementCounter,
  listEntries,
  testEachDatabase,
  testEachSharedDatabase,
  testHostedDatabase,
  waitForNotification,
} from "./stores.ts";

const sortAscending = (numbers) => numbers.toSorted((a, b) => a - b);

testEachDatabase("concurrent transactions run serially, in order", async (open) => {
  const store = await open();
  const seen = await Promise.all(createRange(1200).map(() => incrementCounter(store)));
  assert.deepEqual(seen, createRange(1200).map((n) => n - 1));
  assert.equal(await getValue(store, ["count"]), 1200);
});

testEachSharedDatabase("three stores lose no update and share one gapless sequence", async (open) => {
  const stores = [await open(), await open(), await open()];
  const taken = await Promise.all(
    createRange(6).map(async (worker) => {
      const ids = [];
      for (const _ of createRange(25)) {
        ids.push(
          await stores[worker % 3].transact(async (tx) => {
            const id = tx.allocateId();
            assert.equal(await tx.get(["count"]) ?? 0, id - 1);
            tx.set(["count"], id);
            return id;
          }),
        );
      }
      return ids;
    }),
  );
  assert.deepEqual(sortAscending(taken.flat()), createRange(150));
  for (const store of stores) assert.equal(await store.getLastId(), 150);
});

testEachSharedDatabase("a warm cache never hides another store's write", async (open) => {
  const [one, other] = [await open(), await open()];
  for (const round of createRange(10)) {
    for (const _ of createRange(3)) await one.transact(async (tx) => tx.set(["mine"], await tx.get(["shared"]) ?? 0));
    await other.transact((tx) => tx.set(["shared"], round));
    const ways = [
      () => getValue(one, ["shared"]),
      () => one.transact((tx) => tx.get(["shared"])),
      () =>
        one.transact(async (tx) => {
          if (await tx.get(["shared"]) !== round) throw new AppError("stale", "A refusal from an old value.");
          return round;
        }),
    ];
    assert.equal(await ways[round % 3](), round);
  }
});

testEachDatabase("a failed transaction leaves no write and no id, and the rest of its batch commits", async (open) => {
  const store = await open();
  const outcomes = await Promise.allSettled(
    createRange(9).map((n) =>
      store.transact((tx) => {
        tx.set(["item", n], tx.allocateId());
        if (n % 3 !== 2) return;
        tx.delete(["item", n - 1]);
        throw new AppError("no", "It changed its mind.");
      })
    ),
  );
  assert.deepEqual(outcomes.flatMap(({ reason }, i) => reason ? [[i + 1, reason.code]] : []), [
    [2, "no"],
    [5, "no"],
    [8, "no"],
  ]);
  const stored = [1, 3, 4, 6, 7, 9].map((id, i) => ({ id, value: i + 1 }));
  assert.deepEqual(await listEntries(store, ["item"]), stored);
  assert.equal(await store.getLastId(), 6);
});

const PAST_ONE_COMMIT = {
  mutations: { writes: 300, key: (n) => n, value: 0 },
  bytes: { writes: 4, key: (n) => n, value: "x".repeat(60_000) },
  "bytes of keys": { writes: 50, key: (n) => `${n}${"語".repeat(200)}`, value: 0 },
};

for (const [limit, { writes, key, value }] of Object.entries(PAST_ONE_COMMIT)) {
  const write = (tx, group, count) => createRange(count).forEach((n) => tx.set(["item", group, key(n)], value));

  testEachDatabase(`a batch is split at the limit on ${limit}`, async (open) => {
    const store = await open();
    const ids = await Promise.all(
      createRange(10).map((group) =>
        store.transact((tx) => {
          write(tx, group, writes);
          return tx.allocateId();
        })
      ),
    );
    assert.deepEqual(ids, createRange(10));
    for (const group of createRange(10)) assert.equal((await listEntries(store, ["item", group])).length, writes);
  });

  testEachDatabase(`a transaction over the limit on ${limit} is rejected without affecting its batch`, async (open) => {
    const store = await open();
    const [before, large, after] = await Promise.allSettled([
      incrementCounter(store),
      store.transact((tx) => write(tx, 1, writes * 4)),
      incrementCounter(store),
    ]);
    assert.deepEqual([before.value, large.reason?.code, after.value], [0, "too_large", 1]);
    assert.deepEqual(await listEntries(store, ["item", 1]), []);
  });
}

testEachDatabase("the largest commit leaves space for the largest head record", async (open) => {
  const store = await open();
  await Promise.all(
    createRange(400).map((n) =>
      store.transact((tx) => {
        tx.setBytes(["item", n], new Uint8Array(3_875));
        tx.publishTopic(`${n}${"𠀀".repeat(12)}`);
      })
    ),
  );
  assert.equal((await store.listBytes(["item"], {})).length, 400);
});

testEachDatabase("a value of 64 KiB is stored, and one byte more is rejected", async (open) => {
  const store = await open();
  await store.transact((tx) => tx.set(["fits"], "x".repeat(MAX_VALUE_BYTES - 2)));
  assert.equal((await getValue(store, ["fits"])).length, MAX_VALUE_BYTES - 2);
  await assert.rejects(store.transact((tx) => tx.set(["over"], "x".repeat(MAX_VALUE_BYTES - 1))), {
    code: "value_too_large",
  });
});

testEachDatabase("an oversized key fails only its own call", async (open) => {
  const store = await open();
  const key = ["conversation", "x".repeat(3_000)];
  for (const call of [() => store.transact((tx) => tx.get(key)), () => store.transact((tx) => tx.set(key, 1))]) {
    const outcomes = await Promise.allSettled([incrementCounter(store), call(), incrementCounter(store)]);
    assert.deepEqual(outcomes.map(({ reason }) => reason?.code), [undefined, "too_large", undefined]);
  }
  const reads = await Promise.allSettled([getValue(store, key), getValue(store, ["count"])]);
  assert.deepEqual([reads[0].reason?.code, reads[1].value], ["too_large", 4]);
  assert.equal(await incrementCounter(store), 4);
});

testEachDatabase("the sequence can be advanced without another write, and never decreases", async (open) => {
  const store = await open();
  await store.transact((tx) => tx.advanceSequence(40));
  await store.transact((tx) => tx.advanceSequence(7));
  assert.equal(await store.transact((tx) => tx.allocateId()), 41);
  assert.equal(await store.getLastId(), 41);
});

testEachDatabase("a topic can be published without a write", async (open) => {
  const store = await open();
  await incrementCounter(store);
  const stop = store.listen("warm-up", () => {});
  await incrementCounter(store);
  await Promise.all([
    waitForNotification(store, "topic", ["count"], 5_000),
    store.transact((tx) => tx.publishTopic("topic")),
  ]);
  stop();
});

testEachDatabase("a list merges what is stored with the writes of its batch and its own", async (open) => {
  const store = await open();
  const generateOptional = (value) => fc.option(value, { nil: undefined, freq: 2 });
  for (const [prefix, id] of [["numbers", fc.nat(24)], ["words", fc.nat(24).map((n) => `w${n}`)]]) {
    const model = new Map();
    const step = fc.record({
      changes: fc.array(fc.tuple(id, generateOptional(fc.integer({ min: 1 }))), { maxLength: 6 }),
      range: fc.record({
        after: generateOptional(id),
        before: generateOptional(id),
        limit: generateOptional(fc.integer({ min: 1, max: 6 })),
        reverse: fc.boolean(),
      }),
    });
    // Neighbours whose keys start like those of the list.
    await store.transact((tx) => [[prefix], [`${prefix}2`, 1]].forEach((key) => tx.set(key, "other")));
    for (const batch of await fc.sample(fc.array(step, { minLength: 8, maxLength: 8 }), { seed: 6, numRuns: 20 })) {
      await Promise.all(batch.map(async ({ changes, range }) => {
        const { after, before } = range;
        for (const [id, value] of changes) value === undefined ? model.delete(id) : model.set(id, value);
        const expected = [...model].map(([id, value]) => ({ id, value }))
          .filter(({ id }) => !(id <= after) && !(id >= before))
          .sort((a, b) => (a.id < b.id) !== range.reverse ? -1 : 1).slice(0, range.limit);
        const listed = await store.transact((tx) => {
          for (const [id, value] of changes) value ? tx.set([prefix, id], value) : tx.delete([prefix, id]);
          return tx.list([prefix], range);
        });
        assert.deepEqual(listed, expected, JSON.stringify(range));
      }));
    }
  }
});

testEachDatabase("a list continues past the 1,000 entries of one batch", async (open) => {
  const store = await open();
  await Promise.all(createRange(2_100).map((n) => store.transact((tx) => tx.set(["item", n], 0))));
  assert.deepEqual((await listEntries(store, ["item"])).map(({ id }) => id), createRange(2_100));
  assert.equal((await listEntries(store, ["item"], { limit: 1_500, reverse: true })).at(-1).id, 601);
});

testEachDatabase("mutating a value that was read does not change the stored value", async (open) => {
  const store = await open();
  const value = { text: "\ufeff語\ud800\0", list: [1] };
  await store.transact((tx) => tx.set(["value"], value));
  await store.transact(async (tx) => void (await tx.get(["value"])).list.push(2));
  assert.deepEqual(await store.transact((tx) => tx.get(["value"])), value);
  assert.deepEqual(await getValue(store, ["value"]), value);
});

/** Reads and rewrites values that fill the cache's two generations one and a half times. */
async function floodCache(store) {
  const filler = "x".repeat(50_000);
  for (const n of createRange(3 * CACHE_GENERATION_CHARS / filler.length)) {
    await store.transact(async (tx) => {
      await tx.get(["filler", n]);
      tx.set(["filler", n], filler);
    });
    if (n % 7 === 0) await incrementCounter(store, ["warm"]);
  }
}

testEachDatabase("values stay correct across cache evictions", async (open) => {
  const store = await open();
  await incrementCounter(store, ["cold"]);
  await floodCache(store);
  assert.deepEqual([await incrementCounter(store, ["cold"]), await incrementCounter(store, ["warm"])], [1, 8]);
});

testHostedDatabase("the cache keeps recently used entries and evicts the rest", async (open) => {
  const reads = [];
  const store = await open({ onRead: (keys) => reads.push(...keys.map(([name]) => name)) });
  await incrementCounter(store, ["cold"]);
  await floodCache(store);
  reads.length = 0;
  await incrementCounter(store, ["warm"]);
  await incrementCounter(store, ["cold"]);
  assert.deepEqual(reads, ["cold"]);
});
