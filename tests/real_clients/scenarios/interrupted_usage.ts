// A run that is cancelled after one model response has that response's tokens in its record.
import assert from "node:assert/strict";
import { connectStdioChat } from "../../support/chat.ts";
import { waitUntil } from "../../support/timeouts.ts";
import { CLIENT_DRIVERS } from "../drivers.ts";
import { PERMISSIVE_CONFIGURATIONS } from "../permissive_configurations.ts";
import { executeScenario } from "../scenario.ts";

const [client] = Deno.args;
/** The mock model reports one input token and one output token for each response. */
const RESPONSE_TOKENS = 2;

await executeScenario(async (sandbox) => {
  const { model, env } = CLIENT_DRIVERS[client](sandbox);
  const args = ["agent", "add", "helper", "--client", client];
  const { code, stderr } = await sandbox.run(args, { env: { ...env, PATH: Deno.env.get("PATH") } });
  assert.equal(code, 0, stderr);
  Deno.writeTextFileSync(`${sandbox.project}/notes.txt`, "The answer is 4711.\n");
  const lead = await connectStdioChat(sandbox, { name: "lead" });
  const { id } = await lead.send({ to: "helper", text: "Review it.", request: true });
  await model.answer(PERMISSIVE_CONFIGURATIONS[client].read(`${sandbox.project}/notes.txt`));
  await model.hear();
  await lead.send({ reply_to: id, status: "cancelled" });

  const total = await waitUntil(async () => {
    const { total } = JSON.parse((await sandbox.run(["status", "--since", "1h", "--json"])).stdout);
    return total.outcomes.cancelled && total;
  }, "the run to end");
  assert.equal(total.tokens, RESPONSE_TOKENS);
  assert.match((await sandbox.run(["agent", "log", String(id)])).stdout, /(reading|running .*) notes\.txt/);
});
