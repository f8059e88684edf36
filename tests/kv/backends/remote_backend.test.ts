import assert from "node:assert/strict";
import { createRange } from "../../support/mail.ts";
import { getValue, incrementCounter, listEntries, testHostedDatabase } from "../stores.ts";

for (const latencies of [[4, 4], [2, 12], [4, 4, 4]]) {
  testHostedDatabase(`no busy writer starves at round trips of ${latencies.join(" and ")} ms`, async (open) => {
    const done = latencies.map(() => 0);
    // All keep writing until the slowest has made its commits. A starved writer fails when its transaction times out.
    await Promise.all(latencies.map(async (latency, writer) => {
      const store = await open({ latency });
      for (; Math.min(...done) < 10 && Math.max(...done) < 500; done[writer]++) await incrementCounter(store);
    }));
    assert.ok(Math.min(...done) >= 10, `Commits by each: ${done}`);
    assert.equal(await getValue(await open(), ["count"]), done.reduce((sum, count) => sum + count));
  });
}

testHostedDatabase("a writer that requested priority and died blocks no other writer", async (open) => {
  const other = await open();
  let commits = 0;
  const dying = await open({
    async commit(submit) {
      if (++commits > 1) throw new Error("connection lost");
      await incrementCounter(other);
      return submit();
    },
  });
  await assert.rejects(incrementCounter(dying), { code: "outcome_unknown" });
  assert.deepEqual([await incrementCounter(other), await incrementCounter(other)], [1, 2]);
});

testHostedDatabase("queued transactions share their round trips", async (open) => {
  let commits = 0;
  const store = await open({ latency: 2, commit: (submit) => (commits++, submit()) });
  await Promise.all(createRange(100).map((n) => incrementCounter(store, ["count", n])));
  assert.equal(commits, 1);
});

testHostedDatabase(
  "a commit that throws has an unknown outcome, and the store then reads the committed state",
  async (open) => {
    let lose = false;
    const store = await open({
      async commit(submit) {
        const result = await submit();
        if (lose) throw new Error("connection reset");
        return result;
      },
    });
    await incrementCounter(store);
    lose = true;
    await assert.rejects(incrementCounter(store), { code: "outcome_unknown" });
    lose = false;
    assert.equal(await incrementCounter(store), 2);
  },
);

// Deno's KV Connect client resends a commit when its response is lost. The second copy then fails its own check.
for (const meanwhile of [0, 3]) {
  testHostedDatabase(
    `a commit that is sent twice, with ${meanwhile} by others between, is stored once`,
    async (open) => {
      const other = await open();
      let resends = 2;
      const store = await open({
        async commit(submit) {
          const result = await submit();
          if (resends-- <= 0) return result;
          for (const _ of createRange(meanwhile)) await incrementCounter(other);
          return submit();
        },
      });
      const appendEntry = (text) => store.transact((tx) => tx.set(["log", tx.allocateId()], text));
      for (const text of ["a", "b", "c"]) await appendEntry(text);
      assert.deepEqual((await listEntries(other, ["log"])).map(({ value }) => value), ["a", "b", "c"]);
    },
  );
}

testHostedDatabase("a failed read stores nothing, reports that, and is not cached", async (open) => {
  let broken = true;
  const store = await open({
    onRead(keys) {
      if (broken && keys.some(([name]) => name === "count")) throw new Error("service unavailable");
    },
  });
  await assert.rejects(incrementCounter(store), {
    code: "store_failed",
    message: /^Nothing was stored.*service unavailable/,
  });
  broken = false;
  assert.equal(await incrementCounter(store), 0);
});
