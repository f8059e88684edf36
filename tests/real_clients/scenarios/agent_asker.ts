// A real client asks an agent, and quits while another run is going. Some clients end all of a server's descendants.
import assert from "node:assert/strict";
import { encodeScript, installStubClient, isProcessRunning } from "../../agents/agents.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { runSetup } from "../drivers.ts";
import { PERMISSIVE_CONFIGURATIONS } from "../permissive_configurations.ts";
import { executeScenario } from "../scenario.ts";

const [client] = Deno.args;

await executeScenario(async (sandbox) => {
  const { model, once } = PERMISSIVE_CONFIGURATIONS[client].driver(sandbox);
  await runSetup(sandbox, client);
  const agents = installStubClient(sandbox);
  await agents.add("helper");
  const gate = agents.gate();
  const request = { to: "helper", request: true, chat: "lead" };

  const turn = once("Have the helper review this.");
  await model.call("register_chat", { name: "lead" });
  assert.match(
    await model.call("send", { ...request, text: encodeScript({ until: gate.path }) }),
    /an agent, which starts now/,
  );
  const { pid } = await agents.started(1);
  assert.match(await model.call("send", { ...request, text: "Review this.", wait: 50 }), /re: Review this\./);
  await model.endTurn();
  await turn;

  assert.ok(isProcessRunning(pid));
  gate.open();
  const outcome = await waitUntil(async () => {
    const [{ outcome }] = (await agents.json("log")).runs;
    return outcome !== "running" && outcome;
  }, "the first run to end");
  assert.equal(outcome, "done");
});
