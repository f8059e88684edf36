import * as z from "zod";
import { awaitSupervisorWork } from "../mail/commands/agents/await_supervisor_work.ts";
import { endRun } from "../mail/commands/agents/end_run.ts";
import { deregisterSupervisor, registerAgents } from "../mail/commands/agents/register_agents.ts";
import { rejectAllQueuedRuns, rejectQueuedRuns } from "../mail/commands/agents/reject_queued_runs.ts";
import { reportPause } from "../mail/commands/agents/report_pause.ts";
import { startRun } from "../mail/commands/agents/start_run.ts";
import { stopAgents } from "../mail/commands/agents/stop_agents.ts";
import { recordRunEnd } from "../mail/commands/runs/record_run_end.ts";
import { PAUSE_CAUSES } from "../mail/model/agent_pause.ts";
import { createRunChangesSchema, decodeRunChanges } from "./changes.ts";
import {
  chatIdField,
  clientIdField,
  optionalBooleanField,
  optionalIdField,
  optionalSecondsField,
  optionalStringField,
  repositoryField,
  runOriginField,
} from "./fields.ts";
import { notifyOwner } from "./notifications.ts";
import { defineOperation } from "./operation.ts";
import { createRunRecordFields } from "./runs.ts";

const countField = z.int().min(0);

/** Operations that an agent supervisor calls, and `stopAgents` for the user. All require owner access. */
export const agentOperations = {
  registerAgents: defineOperation({ name: "offer_agents", access: "owner", idempotency: "idempotent" }, () =>
    z.object({
      agents: z.array(z.object({
        name: z.string(),
        project: optionalStringField,
        repository: repositoryField.extend({ fingerprints: repositoryField.shape.fingerprints.readonly() }).optional(),
        everywhere: optionalBooleanField,
        edits: z.boolean(),
        groups: z.array(z.string()).readonly(),
        tokens: z.array(z.string()).readonly(),
        maxParallel: countField,
        maxRuns: countField,
        maxDepth: countField,
        pause: z.object({ cause: z.enum(PAUSE_CAUSES), since: countField, until: countField }).optional(),
      })),
      source: optionalStringField,
      hosts: optionalBooleanField,
    }), async (mailbox, { context }, args) => ({ offered: await registerAgents(mailbox, context, args) })),

  awaitSupervisorWork: defineOperation(
    { name: "agent_work", access: "owner", idempotency: "idempotent", longPoll: "background" },
    () => z.object({ seen: optionalStringField, wait: optionalSecondsField }),
    async (mailbox, call, { seen, wait }) => await awaitSupervisorWork(mailbox, call, seen, wait),
  ),

  startRun: defineOperation(
    { name: "start_run", access: "owner", idempotency: "idempotent" },
    () => z.object({ id: clientIdField, agent: chatIdField, message: countField, thread: countField }),
    async (mailbox, { context }, args) => ({ briefing: await startRun(mailbox, context, args) }),
  ),

  endRun: defineOperation({ name: "end_run", access: "owner", idempotency: "idempotent" }, () =>
    z.object({
      id: clientIdField,
      status: z.enum(["done", "failed"]),
      text: z.string(),
      directoryNote: optionalStringField,
      ...createRunRecordFields(),
      origin: runOriginField,
      requeue: z.object({ note: optionalStringField, isRepeated: z.boolean() }).optional(),
      changes: createRunChangesSchema().optional(),
    }), async (mailbox, { context }, { changes, ...result }) => {
    await recordRunEnd(mailbox, { ...result, changes: changes?.summary });
    const sent = await endRun(mailbox, { ...result, changes: changes && decodeRunChanges(changes) });
    if (sent) await notifyOwner(mailbox, context, sent);
  }),

  rejectQueuedRuns: defineOperation(
    { name: "dismiss_agent", access: "owner", idempotency: "idempotent" },
    () =>
      z.object({
        agent: chatIdField,
        message: optionalIdField,
        status: z.enum(["failed", "rejected"]),
        text: z.string(),
        namesAlternatives: optionalBooleanField,
      }),
    (mailbox, _call, args) => rejectQueuedRuns(mailbox, args),
  ),

  rejectAllQueuedRuns: defineOperation(
    { name: "dismiss_agents", access: "owner", idempotency: "idempotent" },
    () => z.object({ source: z.string(), text: z.string() }),
    (mailbox, _call, args) => rejectAllQueuedRuns(mailbox, args),
  ),

  reportPause: defineOperation(
    { name: "report_pause", access: "owner", idempotency: "idempotent" },
    () => z.object({ agent: chatIdField }),
    (mailbox, _call, { agent }) => reportPause(mailbox, agent),
  ),

  deregisterSupervisor: defineOperation(
    { name: "retire_host", access: "owner", idempotency: "idempotent" },
    () => z.object({ queueVersion: countField }),
    (mailbox, { context }, { queueVersion }) => deregisterSupervisor(mailbox, context, queueVersion),
  ),

  stopAgents: defineOperation(
    { name: "stop_agents", access: "owner", idempotency: "idempotent" },
    () => z.object({ name: optionalStringField, request: optionalIdField }),
    (mailbox, _call, args) => stopAgents(mailbox, args),
  ),
} as const;
