// An agent's provider is overloaded for 3 s, and then unreachable. The argument is "claude-code" or "gemini".
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createAgentFixture } from "../agent_fixture.ts";
import { CLIENT_DRIVERS } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

const [client] = Deno.args;
const BASE_URL_VARIABLES = { "claude-code": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL" };

await executeScenario(async (sandbox) => {
  const driver = CLIENT_DRIVERS[client](sandbox);
  const { model } = driver;
  const { addAgent, startRun, sendRequest } = await createAgentFixture(sandbox, client, driver);
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  await addAgent("helper");
  await addAgent("offline", [], {
    ...driver.env,
    [BASE_URL_VARIABLES[client]]: `http://127.0.0.1:${listener.addr.port}`,
  });
  const startTime = Date.now();
  const offlineReply = sendRequest({ to: "offline", text: "Review it." });
  const finish = await startRun({ to: "helper", text: "Review it." });
  listener.close();

  model.failWith({ code: 529, type: "overloaded_error", message: "Overloaded" });
  await model.answer({ text: "Findings.", tool: "mcpmessage_thread", args: {} });
  await sleep(3_000);
  model.failWith(undefined);
  const reply = await finish({ text: "Confirmed." });
  assert.deepEqual([reply.status, reply.text], ["done", "Findings.\n\nConfirmed."]);

  const { status, text } = await offlineReply;
  assert.equal(status, "failed");
  assert.match(text, /could not reach its model's provider/);
  assert.ok(Date.now() - startTime > 60_000, "the run retries for a minute");
});
