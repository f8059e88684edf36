// An agent that receives requests throughout a soak, while they are cancelled and its supervisor is killed.
import assert from "node:assert/strict";
import { MAX_LOGGED_RUNS } from "../../lib/limits.ts";
import { installStubClient, isProcessRunning } from "../agents/agents.ts";
import { connectStdioChat } from "../support/chat.ts";
import { waitUntil } from "../support/timeouts.ts";

/** Logs its supervisor and the id of its message, and replies with that id. */
const PROGRAM = `PATH=/usr/bin:/bin
id=$(sed -n 's/.*reply_to \\([0-9]*\\).*/\\1/p')
echo "[$PPID, \${id:-0}]" >> "$STAND_IN_LOG"
sleep 0.2
echo "{\\"type\\":\\"result\\",\\"result\\":\\"did $id\\"}"`;

/** The pid is that of the parent of a client that has just started. */
function killSupervisor(supervisorPid) {
  if (isProcessRunning(supervisorPid)) Deno.kill(supervisorPid, "SIGKILL");
}

export async function startAgentLoad(sandbox, random) {
  const agents = installStubClient(sandbox, PROGRAM);
  await agents.add("agent");
  await agents.command(["limits", "--max-per-hour", String(MAX_LOGGED_RUNS)]);
  const asker = await connectStdioChat(sandbox, { name: "asker" });
  const asked = [];
  let reopened = 0;

  /** Applies a requester's status to a request, and stops retrying only if the request has been closed meanwhile. */
  const sendStatus = (reply_to, status) =>
    asker.send({ reply_to, status }).catch((error) => assert.equal(error.code, "request_closed"));

  return {
    /** Sends three concurrent requests and awaits each. Kills the supervisor the first time, and then at random. */
    async ask() {
      // The hourly bound also counts the runs that were ended before their client had started.
      if (asked.length + reopened > MAX_LOGGED_RUNS - 20) return;
      const before = agents.starts().length;
      const sent = await Promise.all([1, 2, 3].map(() => asker.send({ to: "agent", text: "Work.", request: true })));
      const ids = sent.map(({ id }) => id);
      asked.push(...ids);
      const [supervisorPid] = await agents.started(before + 1);
      if (before === 0 || random.below(8) === 0) killSupervisor(supervisorPid);
      if (random.below(3) === 0) await sendStatus(random.pick(ids), "cancelled");
      await waitUntil(
        async () => {
          const { requests, messages } = await asker.inbox({ for: ids, wait: 10 });
          for (const { reply_to } of messages.filter(({ status }) => status === "stalled")) {
            reopened++;
            await sendStatus(reply_to, "open");
          }
          assert.deepEqual(messages.filter(({ status }) => status === "failed" || status === "rejected"), []);
          return requests.every(({ state }) => state === "done" || state === "cancelled");
        },
        "the agent's requests to close",
        50_000,
      );
    },

    /** Checks that each request started only as often as it was opened, and returns the ids of all these messages. */
    async check() {
      await agents.idle();
      const ids = [];
      for (const id of asked) {
        const { messages } = await asker.thread({ id });
        const count = (expectedStatus) => messages.filter(({ status }) => status === expectedStatus).length;
        const starts = agents.starts().filter(([, started]) => started === id).length;
        assert.ok(starts <= 1 + count("open"), `#${id} was started ${starts} times`);
        const answers = messages.filter(({ status }) => status === "done").map(({ text }) => text);
        assert.deepEqual(answers, messages[0].state === "done" ? [`did ${id}`] : [], `the answers to #${id}`);
        ids.push(...messages.map(({ id }) => id));
      }
      return ids;
    },
  };
}
