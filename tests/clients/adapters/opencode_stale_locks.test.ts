import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { removeStaleOpencodeLocks } from "../../../lib/clients/adapters/opencode/stale_locks.ts";
import { createSandbox } from "../../support/sandbox.ts";

Deno.test("only the opencode locks of an exited process on this host are removed", async () => {
  await using sandbox = createSandbox();
  const client = { home: sandbox.home, env: {} };
  removeStaleOpencodeLocks(client);

  const child = new Deno.Command(Deno.execPath(), { args: ["--version"], clearEnv: true, stdout: "null" }).spawn();
  await child.status;
  const lockDirectory = join(sandbox.home, ".local/state/opencode/locks");
  const metadataByName = {
    exited: JSON.stringify({ pid: child.pid, hostname: Deno.hostname() }),
    incomplete: "",
    live: JSON.stringify({ pid: Deno.pid, hostname: Deno.hostname() }),
    remote: JSON.stringify({ pid: child.pid, hostname: "other-host" }),
  };
  for (const [name, metadata] of Object.entries(metadataByName)) {
    Deno.mkdirSync(join(lockDirectory, `${name}.lock`), { recursive: true });
    Deno.writeTextFileSync(join(lockDirectory, `${name}.lock/meta.json`), metadata);
  }
  removeStaleOpencodeLocks(client);
  assert.deepEqual(readdirSync(lockDirectory).sort(), ["incomplete.lock", "live.lock", "remote.lock"]);
});
