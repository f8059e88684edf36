// Performs one history on a new mailbox, and checks the invariants.
import * as agentSteps from "./agent_steps.ts";
import * as environmentSteps from "./environment_steps.ts";
import * as handoffSteps from "./handoff_steps.ts";
import { AGENT, LEAD, WORKERS } from "./liveness_model.ts";
import { checkProblemsReported, checkReadyRuns, forgetResolvedProblems } from "./progress_checks.ts";
import { releaseDependents } from "./request_model.ts";
import * as requestSteps from "./request_steps.ts";
import { Simulation } from "./simulation.ts";
import { checkInboxViews, checkOverview } from "./view_checks.ts";

const STEP_FUNCTIONS = { ...agentSteps, ...environmentSteps, ...handoffSteps, ...requestSteps };
const STEP_DURATION_MS = 1_000;
/** After these steps, every request that the agent may take has to be a ready run. */
const FINAL_STEPS = [
  { type: "advanceClock", minutes: 1, isObserved: true },
  { type: "stopChat", name: AGENT },
  { type: "addAgent" },
  { type: "advanceClock", minutes: 1, isObserved: true },
];

export async function runHistory(steps) {
  await using simulation = new Simulation();
  await simulation.openMailbox();
  await agentSteps.addAgent(simulation);
  for (const name of [LEAD, ...WORKERS]) await environmentSteps.startChat(simulation, { name });
  // The agent's name has now been in use, so its group membership survives a restore.
  await environmentSteps.stopChat(simulation, { name: AGENT });
  for (const step of [...steps, ...FINAL_STEPS]) {
    simulation.model.clock.ms += STEP_DURATION_MS;
    if (step.type !== "advanceClock") simulation.changedAt = simulation.model.clock.ms;
    await STEP_FUNCTIONS[step.type](simulation, step);
    releaseDependents(simulation.model.requests);
    await agentSteps.stopWithdrawnRuns(simulation);
    forgetResolvedProblems(simulation);
    if (step.isObserved) await checkInvariants(simulation);
  }
}

async function checkInvariants(simulation) {
  await checkOverview(simulation);
  await checkReadyRuns(simulation);
  for (const name of simulation.contexts.keys()) {
    // A chat's calls must be later than a report that an earlier chat's calls have caused.
    simulation.model.clock.ms++;
    await checkProblemsReported(simulation, name, await checkInboxViews(simulation, name));
  }
}
