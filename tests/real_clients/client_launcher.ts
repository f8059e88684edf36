// Starts a real client through its run adapter alone, without a mailbox or a supervisor.
import assert from "node:assert/strict";
import { join } from "node:path";
import { RunActivity } from "../../lib/agents/activity/run_activity.ts";
import { runClient } from "../../lib/agents/client_run.ts";
import { getAgentClient } from "../../lib/agents/definitions.ts";
import { OutageTracker } from "../../lib/agents/outage_tracker.ts";
import { createRunOptions } from "../../lib/agents/run_options.ts";
import { PERMISSIVE_CONFIGURATIONS } from "./permissive_configurations.ts";

export function createClientLauncher(sandbox, client) {
  const { model, env } = PERMISSIVE_CONFIGURATIONS[client].driver(sandbox);
  const stateDirectory = join(sandbox.home, ".mcpmessage");
  const serverArgs = ["run", "-A", "--no-config", join(import.meta.dirname, "other_server.js"), "/dev/null"];

  /** Resolves with the client's report after its exit. `task` and `definition` override the defaults. */
  async function runToExit({ signal = new AbortController().signal, definition: overrides, ...task } = {}) {
    const definition = {
      name: "helper",
      client,
      edits: false,
      ...overrides,
      env: { ...sandbox.env, ...env, PATH: Deno.env.get("PATH"), ...overrides?.env },
    };
    await using cleanup = new AsyncDisposableStack();
    const adapter = getAgentClient(definition).runAdapter;
    const secrets = { env: definition.env };
    const activity = new RunActivity({ home: sandbox.home, secrets, onActivity() {}, onUsage() {} });
    const context = { adapter, outage: new OutageTracker(), activity, signal, cleanup, secrets };
    const run = await createRunOptions(definition, {
      prompt: "Do the task.",
      home: sandbox.home,
      workingDirectory: sandbox.project,
      server: { command: Deno.execPath(), args: serverArgs, env: {} },
      waitSeconds: 60,
      scratchDirectory: join(stateDirectory, "scratch"),
      conversationDirectory: join(stateDirectory, "conversation"),
      hiddenPaths: [stateDirectory],
      ...task,
    }, context);
    return await runClient(run, context);
  }

  return {
    model,
    runToExit,
    /** Waits for the first model request. `finish` ends the turn and `terminate` the process; both return the report. */
    async startRun(task) {
      const termination = new AbortController();
      const report = runToExit({ ...task, signal: termination.signal });
      const earlyReport = await Promise.race([report, model.listen().then(() => undefined)]);
      assert.equal(earlyReport, undefined, JSON.stringify(earlyReport));
      return {
        finish: () => model.endTurn().then(() => report),
        terminate() {
          termination.abort();
          return report.finally(model.forget);
        },
      };
    },
    /** Answers with a tool call, and returns its result as the model receives it. */
    callTool: (call) => model.answer(call).then(model.hear),
  };
}
