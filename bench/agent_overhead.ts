// Times a request to a stand-in client, which is a shell script that logs the start and the end of its turn.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for the supervisor to finish its cleanup and become idle. */
const IDLE_MS = 500;

const getTimestampsPath = (sandbox) => join(sandbox.root, "timestamps");

/** Writes the shell `script` as `program` on the sandbox's PATH. It calls `start_turn` and `end_turn`. */
export function installStandInClient(sandbox, program, script) {
  const preamble = `#!/bin/sh
PATH=/usr/bin:/bin
start_turn() { date +%s%3N > ${getTimestampsPath(sandbox)}; }
end_turn() { date +%s%3N >> ${getTimestampsPath(sandbox)}; }
`;
  Deno.writeTextFileSync(join(sandbox.root, "bin", program), preamble + script, { mode: 0o755 });
}

/** Returns the milliseconds that `sendRequest` takes before and after the client's turn, their sum, and its result. */
export async function measureAgentOverhead(sandbox, expectedAnswer, sendRequest) {
  const sentAt = Date.now();
  const result = await sendRequest();
  const answeredAt = Date.now();
  assert.ok(result.includes(expectedAnswer), result);
  await sleep(IDLE_MS);
  const [startedAt, endedAt] = Deno.readTextFileSync(getTimestampsPath(sandbox)).trim().split("\n").map(Number);
  const [before, after] = [startedAt - sentAt, answeredAt - endedAt];
  return { before, after, total: before + after, result };
}
