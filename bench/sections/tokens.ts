// What the product costs a model, in o200k tokens.
import assert from "node:assert/strict";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { connectStdioChat } from "../../tests/support/chat.ts";
import { generateBody, SMALL_BODY } from "../bodies.ts";
import { createProductTarget, listPeerTargets, openTargets } from "../targets.ts";
import { checkAtMost, reportRow } from "../metrics.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { computeSum, repeatAction } from "../measure.ts";

const PAGE = 20;

export async function run(report, bench) {
  await measureToolList(report, bench);
  await measureResults(report, bench);
}

async function measureToolList(report, bench) {
  await using stack = new AsyncDisposableStack();
  const sites = await openTargets(stack, [createProductTarget(bench), ...listPeerTargets(bench)]);
  const counts = await Promise.all(sites.map(async (site) => {
    const { client } = await site.start();
    const { tools } = await client.listTools();
    const count = (list) => countTokens(JSON.stringify(list)) + countTokens(client.getInstructions() ?? "");
    const shown = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
    return { whole: count(tools), shown: count(shown) };
  }));

  const row = { name: "Tool list and instructions", unit: "tokens" };
  reportRow(report, row, sites, counts, "whole");
  reportRow(report, { ...row, name: "The same without annotations, which no model sees" }, sites, counts, "shown");
  report({ ...row, ...checkAtMost(1300, counts[0].whole) });
}

async function measureResults(report, bench) {
  await using sandbox = createBenchmarkSandbox(bench);
  const backend = await connectStdioChat(sandbox, { name: "backend", output: "text" });
  const devops = await connectStdioChat(sandbox, { name: "devops", output: "text" });

  /** The tokens of an inbox result beyond its bodies, a message. */
  async function measureOverhead(count) {
    const texts = Array.from({ length: count }, (_, seed) => generateBody(200, seed));
    await repeatAction(count, (index) => backend.send({ to: "devops", text: texts[index] }));
    const page = await devops.inbox({ limit: count });
    assert.ok(texts.every((text) => page.includes(text)), page);
    return (countTokens(page) - computeSum(texts.map((text) => countTokens(text)))) / count;
  }

  const unit = "tokens";
  report({
    name: `Overhead for each of ${PAGE} messages read at once`,
    unit,
    ...checkAtMost(25, await measureOverhead(PAGE)),
  });
  report({ name: "Overhead of a result with one message", unit, value: await measureOverhead(1) });
  report({
    name: "A send's result",
    unit,
    ...checkAtMost(25, countTokens(await backend.send({ to: "devops", text: SMALL_BODY }))),
  });
}
