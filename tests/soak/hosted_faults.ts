import { setTimeout as sleep } from "node:timers/promises";
import { FAULT_HANDLERS } from "../support/kv_server.ts";

/** Faults of a hosted database in a soak. Each resolves once it has been injected or the load has ended. */
export function createHostedFaults(database, random) {
  const injectFault = (method, fault) => Promise.race([database.failOnce(method, fault), sleep(2_000)]);
  return {
    loseCommitAnswer: () =>
      injectFault("atomic_write", random.pick([FAULT_HANDLERS.loseAnswer, FAULT_HANDLERS.timeOutApplied])),
    ignoreCommit: () =>
      injectFault("atomic_write", random.pick([FAULT_HANDLERS.neverAnswer, FAULT_HANDLERS.applyInSilence])),
    async landLate() {
      const applyLate = ({ apply, answer }) => (answer(408), sleep(random.below(20)).then(apply));
      await Promise.all(
        [applyLate, applyLate, FAULT_HANDLERS.timeOut].map((fault) => injectFault("atomic_write", fault)),
      );
    },
    failRead: () => injectFault("snapshot_read", random.pick([FAULT_HANDLERS.timeOut, FAULT_HANDLERS.loseAnswer])),
    dropConnections: () => database.dropConnections(),
    async outage() {
      const fault = random.pick([FAULT_HANDLERS.unavailable, FAULT_HANDLERS.timeOut]);
      database.failAll(() => fault);
      await sleep(random.below(1_000));
      database.failAll();
    },
  };
}
