import { canSeeRun } from "../model/access.ts";
import type { Run } from "../model/agent.ts";
import type { CallContext } from "../model/call_context.ts";
import type { AddressFormatter } from "./address_formatter.ts";

/** An active run. */
export interface RunView {
  readonly agent: string;
  readonly started_at: string;
  /** The time since `started_at` by the mailbox's clock. */
  readonly ms: number;
  /** What the run is doing, such as `reading src/cart.ts`: one line of untrusted text. */
  readonly activity?: string;
  readonly stopping?: true;
}

export async function buildRunView(
  context: CallContext,
  formatter: AddressFormatter,
  run: Run,
  now: number,
): Promise<RunView> {
  return {
    agent: await formatter.formatAddress(run.agent),
    started_at: new Date(run.since).toISOString(),
    ms: now - run.since,
    activity: canSeeRun(context, run) ? run.activity : undefined,
    stopping: run.stop,
  };
}
