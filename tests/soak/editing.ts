// Jobs for an editing agent on overlapping files, while its supervisor is killed and a script edits the checkout.
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { encodeScript, isProcessRunning } from "../agents/agents.ts";
import { setUpBuilder } from "../agents/editing/fixture.ts";
import { createSeededRandom } from "../support/random.ts";
import { createSandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/timeouts.ts";

const SHARED_FILES = ["a.txt", "src/b.txt", "src/crlf.txt"];
const ANCHOR_COUNT = 12;
const getLineEnd = (path) => path.includes("crlf") ? "\r\n" : "\n";
const createSharedText = (path) =>
  Array.from({ length: ANCHOR_COUNT }, (_, index) => `anchor ${index}\n-\n-\n-\n`).join("")
    .replaceAll("\n", getLineEnd(path));

/** Returns counts of what happened. Kills the supervisor about once for every `jobsPerKill` closed jobs. */
export async function runEditingSoak({ jobCount, seed, jobsPerKill = 10, onProgress }) {
  await using sandbox = createSandbox();
  const { below: pickIndex } = createSeededRandom(seed);
  const options = ["--group", "workers", "--max-parallel", "8", "--check", "! ls src/*.bad", "--max-rounds", "1"];
  const files = Object.fromEntries(SHARED_FILES.map((path) => [path, createSharedText(path)]));
  const { agents, lead, root, read, listWorktrees } = await setUpBuilder(sandbox, options, files);
  await agents.command(["limits", "--max-runs", "8", "--max-per-hour", "1000"]);
  const limitFile = join(sandbox.root, "limit");

  const jobs = new Map();
  for (let index = 0; index < jobCount; index++) {
    const [path, isBad] = [SHARED_FILES[pickIndex(SHARED_FILES.length)], pickIndex(100) < 15];
    const [lineEnd, ownFile] = [getLineEnd(path), `src/${index}.${isBad ? "bad" : "bin"}`];
    const line = `job ${index}${lineEnd}`;
    const insert = { [path]: [`anchor ${pickIndex(ANCHOR_COUNT)}${lineEnd}`, line] };
    const text = encodeScript({ turns: [{ insert, write: { [ownFile]: `\0${index}` }, limit: limitFile }] });
    jobs.set((await lead.send({ to: "#workers", request: true, text })).id, { path, line, ownFile, isBad });
  }

  const scriptLines = [];
  const editTimer = setInterval(() => {
    const path = SHARED_FILES[scriptLines.length % SHARED_FILES.length];
    const line = `script ${scriptLines.length}${getLineEnd(path)}`;
    Deno.writeTextFileSync(join(root, path), line, { append: true });
    scriptLines.push({ path, line });
  }, 250);
  sandbox.defer(() => clearInterval(editTimer));

  const counts = { done: 0, failed: 0, kills: 0, limits: 0, reopened: 0 };
  const outcomes = new Map();
  /** The replies that failed a job whose check passes. */
  const goodJobFailures = [];
  while (outcomes.size < jobCount) {
    for (const { notice, status, text, reply_to: id } of (await lead.inbox({ wait: 20 })).messages) {
      if (notice && status === "stalled") {
        await lead.send({ reply_to: id, status: "open" }).then(() => counts.reopened++, (error) => {
          assert.equal(error.code, "request_closed", error.message);
        });
      }
      assert.notEqual(status, "rejected", `job #${id} was rejected`);
      if (notice || !["done", "failed"].includes(status)) continue;
      assert.ok(!outcomes.has(id), `job #${id} was closed twice`);
      outcomes.set(id, status);
      counts[status]++;
      if (status === "failed" && !jobs.get(id).isBad) goodJobFailures.push(text);
      onProgress?.(outcomes.size);
      if (outcomes.size % jobsPerKill > 0 || outcomes.size === jobCount) continue;
      await sleep(pickIndex(500));
      const { host } = agents.starts().at(-1);
      if (!isProcessRunning(host)) continue;
      Deno.kill(host, "SIGKILL");
      if (++counts.kills % 3 > 0) continue;
      Deno.writeTextFileSync(limitFile, String(Date.now() + 3_000));
      counts.limits++;
      setTimeout(() => Deno.remove(limitFile).catch(() => {}), 2_500);
    }
  }
  clearInterval(editTimer);

  const countLine = ({ path, line }) => read(path).split(/(?<=\n)/).filter((other) => other === line).length;
  for (const [id, job] of jobs) {
    const isDone = outcomes.get(id) === "done";
    assert.ok(!(isDone && job.isBad), `job #${id} is done although its check fails`);
    assert.equal(countLine(job), Number(isDone), `the line of job #${id}, which is ${outcomes.get(id)}`);
    assert.equal(read(job.ownFile) !== undefined, isDone, `the file of job #${id}`);
  }
  for (const edit of scriptLines) assert.equal(countLine(edit), 1, edit.line);
  await waitUntil(() => listWorktrees().length === 0, "the worktrees to be removed");

  return { ...counts, goodJobFailures, scriptEdits: scriptLines.length, clientStarts: agents.starts().length };
}
