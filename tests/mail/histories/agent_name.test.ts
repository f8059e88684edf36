// Short histories in which a chat and an agent share a name. A random history rarely contains one.
import { AGENT, LEAD } from "./liveness_model.ts";
import { runHistory } from "./run_history.ts";

const SEND_JOB = { type: "sendRequest", from: LEAD, to: [], needs: [] };
const SEND_TO_AGENT = { ...SEND_JOB, to: [AGENT] };
const START_CHAT = { type: "startChat", name: AGENT };
const KILL_CHAT = { type: "stopChat", name: AGENT, isKilled: true };
const CLAIM_JOB = { type: "claimNextJob", name: AGENT };
const START_RUN = { type: "startReadyRun" };
const REMOVE_AGENT = { type: "removeAgent" };
const ANSWER = { type: "answerQuestion" };

const createStatusStep = (status) => ({ type: "sendStatus", offset: 0, name: AGENT, status });

function testHistory(name, ...steps) {
  Deno.test(name, () => runHistory(steps.map((step) => ({ ...step, isObserved: true }))));
}

testHistory("a job stalls when the chat that claimed it under an agent's name stops", SEND_JOB, CLAIM_JOB, KILL_CHAT);
testHistory("an open chat keeps its groups when the agent of its name is removed", START_CHAT, REMOVE_AGENT, SEND_JOB);
testHistory("removing an agent does not fail a job that a chat claimed", SEND_JOB, CLAIM_JOB, KILL_CHAT, REMOVE_AGENT);
testHistory(
  "a removed agent's run stays alive when a chat of its name is killed",
  SEND_TO_AGENT,
  START_RUN,
  REMOVE_AGENT,
  START_CHAT,
  KILL_CHAT,
);
testHistory(
  "a request is not stalled when the answer to a stopped chat's question starts the agent",
  SEND_TO_AGENT,
  createStatusStep("needs_input"),
  KILL_CHAT,
  ANSWER,
);
testHistory(
  "a request stalls when a chat reads the answer to a run's question and stops",
  SEND_TO_AGENT,
  START_RUN,
  { type: "finishRun", status: "needs_input" },
  START_CHAT,
  ANSWER,
  KILL_CHAT,
);
testHistory(
  "a request is not stalled after a chat takes it over from a killed run",
  SEND_TO_AGENT,
  START_RUN,
  { type: "killSupervisor" },
  createStatusStep("working"),
);
