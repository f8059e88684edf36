// The cache update log is only a hint. Whatever its state, a store's transactions read the values in KV.
import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { createDirectConnection } from "../../../lib/kv/connection.ts";
import { openSharedFile } from "../../../lib/kv/backends/file/open_shared_file.ts";
import { createStore, openStore } from "../../../lib/kv/store.ts";
import { createRange } from "../../support/mail.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { incrementCounter } from "../stores.ts";

Deno.test("stores that alternate on a file commit without reading it", async () => {
  await using sandbox = createSandbox();
  let reads = 0;
  const stores = [];
  for (const _ of createRange(3)) {
    const file = await openSharedFile(join(sandbox.root, "store.kv"));
    for (const method of ["get", "getMany"]) {
      const read = file.kv[method].bind(file.kv);
      file.kv[method] = (keys) => (reads++, read(keys));
    }
    const store = createStore(createDirectConnection(file.kv), file);
    sandbox.defer(() => store.close());
    stores.push(store);
  }
  for (const store of stores) await incrementCounter(store);
  reads = 0;
  for (const n of createRange(30)) assert.equal(await incrementCounter(stores[n % 3]), n + 2);
  assert.equal(reads, 0);
});

Deno.test("the cache update log is private and stays small", async () => {
  await using sandbox = createSandbox();
  const store = await openStore(join(sandbox.root, "store.kv"));
  sandbox.defer(() => store.close());
  for (const n of createRange(150)) await store.transact((tx) => tx.set(["n", n], "x".repeat(7000)));
  const { size, mode } = Deno.statSync(join(sandbox.root, "store.kv.run", "trail"));
  assert.ok(size < 300_000, `${size} bytes`);
  assert.equal(mode & 0o777, 0o600);
});

const DAMAGE = {
  emptied: () => "",
  "without its last line": (text) => text.replace(/[^\n]*\n$/, ""),
  ...Object.fromEntries([10, 30, 50, 110].map((kept) => [
    `with ${kept} characters of its last line`,
    (text) => text.replace(/([^\n]*)\n$/, (_, line) => line.slice(0, kept)),
  ])),
  "with its last line twice": (text) => text + (text.match(/[^\n]*\n$/)?.[0] ?? ""),
  "with rubbish": (text) => `${text}rub\tbish\n\0\0`,
};

Deno.test("transactions see every commit of any size, even if the cache update log is corrupted", async () => {
  const key = fc.constantFrom("a", "tab\there", "line\nend", "é\ud83d\ude00");
  const value = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("", "\t\n", "x".repeat(9000), 0, undefined));
  const step = fc.record({
    store: fc.nat(2),
    write: fc.option(fc.tuple(key, value), { freq: 4 }),
    damage: fc.option(fc.constantFrom(...Object.keys(DAMAGE)), { freq: 2 }),
  });
  const property = fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 40 }), async (steps) => {
    await using sandbox = createSandbox();
    const stores = await Promise.all(createRange(3).map(() => openStore(join(sandbox.root, "store.kv"))));
    sandbox.defer(() => stores.forEach((store) => store.close()));
    const logPath = join(sandbox.root, "store.kv.run", "trail");
    const model = new Map();
    for (const { store, write, damage } of steps) {
      const seen = await stores[store].transact(async (tx) => {
        const values = await Promise.all([...model.keys()].map((key) => tx.get([key])));
        if (write) write[1] === undefined ? tx.delete([write[0]]) : tx.set([write[0]], write[1]);
        return values;
      });
      assert.deepEqual(seen, [...model.values()]);
      if (write) model.set(...write);
      if (damage) Deno.writeTextFileSync(logPath, DAMAGE[damage](Deno.readTextFileSync(logPath)));
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 60 });
});
