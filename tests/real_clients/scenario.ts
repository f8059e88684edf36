import { createSandbox } from "../support/sandbox.ts";

/** Runs a scenario and exits. Its files and processes are removed with its namespaces. */
export async function executeScenario(runSteps) {
  await runSteps(createSandbox());
  Deno.exit(0);
}
