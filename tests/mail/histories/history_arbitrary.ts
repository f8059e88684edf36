// Generates histories. A step's `type` is the name of the function that performs it.
import * as fc from "fast-check";
import { AGENT, LEAD, SCRIPT, WORKERS } from "./liveness_model.ts";

const worker = fc.constantFrom(...WORKERS);
const offset = fc.nat(2);

/** `isObserved` is false for some steps, so that several changes can happen between two supervision passes. */
function defineStep(weight, type, fields = {}) {
  const isObserved = fc.constantFrom(true, false);
  return { weight, arbitrary: fc.record({ type: fc.constant(type), ...fields, isObserved }) };
}

const step = fc.oneof(
  defineStep(7, "sendRequest", {
    from: fc.constantFrom(LEAD, LEAD, LEAD, "ana"),
    to: fc.oneof(fc.constant([]), fc.constant([AGENT]), fc.subarray(WORKERS, { maxLength: 2 })),
    needs: fc.oneof(fc.constant([]), fc.array(offset, { maxLength: 2 })),
  }),
  defineStep(3, "claimNextJob", { name: worker }),
  defineStep(7, "sendStatus", {
    offset,
    name: fc.option(worker, { nil: undefined, freq: 2 }),
    status: fc.constantFrom("working", "needs_input", "done", "failed", "rejected"),
  }),
  defineStep(2, "answerQuestion"),
  defineStep(1, "sendCancellation", { offset }),
  defineStep(3, "sendReopening", { offset }),
  defineStep(3, "handOffRequests", { from: worker, to: worker }),
  defineStep(2, "startChat", { name: worker }),
  defineStep(6, "stopChat", {
    name: fc.constantFrom(...WORKERS.filter((name) => name !== SCRIPT)),
    isKilled: fc.boolean(),
  }),
  defineStep(2, "advanceClock", { minutes: fc.constantFrom(1, 11, 31) }),
  defineStep(1, "restoreBackup"),
  defineStep(2, "addAgent"),
  defineStep(1, "removeAgent"),
  defineStep(5, "startReadyRun"),
  defineStep(3, "finishRun", { status: fc.constantFrom("done", "failed", "needs_input") }),
  defineStep(2, "killSupervisor"),
);

export const historyArbitrary = fc.noBias(fc.array(step, { maxLength: 40, size: "max" }));
