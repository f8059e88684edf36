// Helpers for agents whose client is the stub.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { RunLog } from "../../lib/agents/run_log.ts";
import { openMailbox } from "../../lib/mail/open_mailbox.ts";
import { getDispatchState } from "../../lib/mail/services/dispatch/dispatch_state.ts";
import { listAgents, listQueuedRuns, listRuns } from "../../lib/mail/storage/agents.ts";
import { connectStdioChat } from "../support/chat.ts";
import { createConditionalTest } from "../support/platform.ts";
import { waitUntil } from "../support/timeouts.ts";

/** For a test that uses the stub client, which is a shell script and finds its supervisors with `ps`. */
export const agentTest = createConditionalTest("POSIX", "ps");

export const HELPER_REQUEST = { to: "helper", request: true, wait: 30 };

/** Returns a message text that the stub client executes as a script. */
export const encodeScript = (steps) => JSON.stringify(steps);

/** `program` is the shell code of the stub client. */
export function installStubClient(
  sandbox,
  program = `exec "${Deno.execPath()}" run -A --no-config "${import.meta.dirname}/stand_in.js" "$@"`,
) {
  const [bin, log] = [join(sandbox.root, "bin"), join(sandbox.root, "starts")];
  Deno.mkdirSync(bin, { recursive: true });
  const versionFile = join(sandbox.root, "version");
  const queries = `case "$1" in
    --version) echo query >> "${versionFile}.log"; exec cat "${versionFile}";;
  esac`;
  const setVersion = (version) => Deno.writeTextFileSync(versionFile, `${version} (Claude Code)\n`);
  setVersion("2.1.361");
  Deno.writeTextFileSync(join(bin, "claude"), `#!/bin/sh\n${queries}\n${program}\n`, { mode: 0o755 });
  Deno.writeTextFileSync(log, "");
  const env = { PATH: `${bin}:${sandbox.env.PATH}`, STAND_IN_LOG: log };
  const starts = () => Deno.readTextFileSync(log).split("\n").filter(Boolean).map((line) => JSON.parse(line));

  async function command(args, options) {
    const { code, stdout, stderr } = await sandbox.run(["agent", ...args], {
      ...options,
      env: { ...env, ...options?.env },
    });
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }

  const isSupervisor = ({ args }) => args.includes(`--until-idle --db ${sandbox.home}`);
  const listSupervisors = () => listProcesses().filter(isSupervisor);
  const waitForExit = () => waitUntil(() => listSupervisors().length === 0, "the supervisors to exit");

  /** Waits until all work is done and no supervisor is running. Ends one that lingers for a running chat. */
  const idle = () =>
    waitUntil(async () => {
      const supervisors = listSupervisors();
      for (const { pid, args } of supervisors.filter(({ args }) => args.startsWith(Deno.execPath()))) {
        if (await isWorkDone(sandbox, args.split(" --db ")[1])) terminateProcess(pid);
      }
      return supervisors.length === 0;
    }, "the agents to finish their work");

  // A supervisor is not a child of the test. It exits once its agents are removed.
  sandbox.defer(async () => {
    const file = join(sandbox.home, ".mcpmessage/agents.json");
    if (existsSync(file)) Deno.removeSync(file);
    await waitForExit();
  });

  return {
    bin,
    log,
    env,
    starts,
    idle,
    listSupervisors,
    waitForExit,
    command,
    setVersion,
    countVersionQueries: () => Deno.readTextFileSync(`${versionFile}.log`).split("\n").length - 1,
    add: (name, args = [], options = {}) =>
      command(["add", name, "--client", "claude-code", "--env", "STAND_IN_LOG", ...args], options),
    json: async (...args) => JSON.parse(await command([...args, "--json"])),
    /** Resolves to the client start with this 1-based number. */
    started: (number) => waitUntil(() => starts()[number - 1], `start ${number} of the stand-in`),
    /** A file for a script's `until`. */
    gate() {
      const path = join(sandbox.root, crypto.randomUUID());
      return { path, open: () => Deno.writeTextFileSync(path, "") };
    },
  };
}

/** A chat "lead", and an agent "helper" that is added with these arguments and options. */
export async function setUpRequesterAndAgent(sandbox, args, options, program) {
  const agents = installStubClient(sandbox, program);
  await agents.add("helper", args, options);
  return { agents, lead: await connectStdioChat(sandbox, { name: "lead" }) };
}

async function isWorkDone(sandbox, db) {
  const mailbox = await openMailbox(db);
  try {
    // A transaction reads the queue and the runs from one state.
    const isMailboxIdle = await mailbox.store.transact(async (tx) => {
      const [agents, queuedRuns, runs] = await Promise.all([listAgents(tx), listQueuedRuns(tx), listRuns(tx)]);
      const states = await Promise.all(
        queuedRuns.flatMap(({ id }) => agents.map((agent) => getDispatchState(tx, mailbox, id, agent))),
      );
      return runs.every(({ ended }) => ended) && states.every((state) => state === "dormant" || state === "obsolete");
    });
    return isMailboxIdle && new RunLog(join(sandbox.home, ".mcpmessage")).readRuns().every(({ outcome }) => outcome);
  } finally {
    mailbox.store.close();
  }
}

function terminateProcess(pid) {
  try {
    Deno.kill(pid, "SIGTERM");
  } catch { /* It has exited. */ }
}

function listProcesses() {
  const { stdout } = new Deno.Command("ps", { args: ["-A", "-ww", "-o", "pid=", "-o", "stat=", "-o", "args="] })
    .outputSync();
  return new TextDecoder().decode(stdout).trim().split("\n").map((row) => row.match(/^\s*(\d+)\s+(\S+)\s+(.*)/))
    .filter(([, , state]) => !state.startsWith("Z")).map(([, pid, , args]) => ({ pid: Number(pid), args }));
}

export const isProcessRunning = (pid) => listProcesses().some((process) => process.pid === pid);
