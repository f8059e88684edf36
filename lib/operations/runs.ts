import * as z from "zod";
import { MAX_ACTIVITY_CHARS, MAX_AWAITED_REQUESTS } from "../limits.ts";
import { awaitProgress } from "../mail/commands/runs/await_progress.ts";
import { readRunTotals } from "../mail/commands/runs/read_run_totals.ts";
import { reportActivity } from "../mail/commands/runs/report_activity.ts";
import { SUPERVISOR_OUTCOMES } from "../mail/model/run_record.ts";
import {
  clientIdField,
  optionalBooleanField,
  optionalIdField,
  optionalSecondsField,
  optionalStringField,
} from "./fields.ts";
import { defineOperation } from "./operation.ts";

function createUsageSchema() {
  return z.object({ ms: z.int().min(0), tokens: optionalIdField, cost_usd: z.number().min(0).optional() });
}

/** Returns the schemas of the arguments of `endRun` that the run's record stores. */
export function createRunRecordFields() {
  return {
    usage: createUsageSchema(),
    outcome: z.enum(SUPERVISOR_OUTCOMES).optional(),
    reviewRuns: z.array(z.object({ agent: clientIdField, usage: createUsageSchema() })).readonly().optional(),
  };
}

/** Operations on what runs are doing and what they have used. */
export const runOperations = {
  reportActivity: defineOperation(
    { name: "report_activity", access: "owner", idempotency: "idempotent" },
    () =>
      z.object({
        runs: z.array(
          z.object({
            id: clientIdField,
            activity: z.string().max(MAX_ACTIVITY_CHARS).optional(),
            usage: createUsageSchema(),
          }),
        ),
      }),
    (mailbox, _call, { runs }) => reportActivity(mailbox, runs),
  ),

  awaitProgress: defineOperation(
    { name: "await_progress", access: "any", idempotency: "idempotent", longPoll: "foreground" },
    () =>
      z.object({
        ids: z.array(z.int().min(0)).max(MAX_AWAITED_REQUESTS),
        all: optionalBooleanField,
        chat: optionalStringField,
        seen: optionalStringField,
        wait: optionalSecondsField,
      }),
    awaitProgress,
  ),

  readRunTotals: defineOperation(
    { name: "run_totals", access: "any", idempotency: "idempotent" },
    () => z.object({ seconds: z.number().min(0) }),
    (mailbox, { context }, { seconds }) => readRunTotals(mailbox, context, seconds),
  ),
} as const;
