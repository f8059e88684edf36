import * as z from "zod";
import { decodeFile } from "../data/source.ts";
import { checkMerge } from "../mail/commands/changes/check_merge.ts";
import { reportChanges, type RunChanges } from "../mail/commands/changes/report_changes.ts";
import { findChanges, settleChanges } from "../mail/commands/changes/settle_changes.ts";
import { createChangeSummarySchema } from "../mail/model/changes.ts";
import { chatIdField, clientIdField, pathField, worktreeField } from "./fields.ts";
import { defineOperation } from "./operation.ts";

export type EncodedRunChanges = z.output<ReturnType<typeof createRunChangesSchema>>;

export function createRunChangesSchema() {
  return z.object({
    summary: createChangeSummarySchema(),
    takesOver: z.string().optional(),
    text: z.string(),
    files: z.array(z.object({ name: z.string(), base64: z.string() })),
  });
}

export function decodeRunChanges(changes: EncodedRunChanges): RunChanges {
  return { ...changes, files: changes.files.map(decodeFile) };
}

const idField = z.int().min(0);

/** Operations on the changes of editing runs. They only record: files are merged on the agent's machine. */
export const changeOperations = {
  checkMerge: defineOperation(
    { name: "check_merge", access: "owner", idempotency: "idempotent" },
    () =>
      z.object({
        id: clientIdField,
        thread: idField,
        checkout: worktreeField.extend({ fingerprints: worktreeField.shape.fingerprints.readonly() }),
        paths: z.array(pathField),
      }),
    (mailbox, _call, query) => checkMerge(mailbox, query),
  ),

  reportChanges: defineOperation(
    { name: "report_changes", access: "owner", idempotency: "idempotent" },
    () =>
      z.object({
        id: clientIdField,
        agent: chatIdField,
        thread: idField,
        message: idField,
        changes: createRunChangesSchema(),
      }),
    (mailbox, _call, { changes, ...run }) => reportChanges(mailbox, run, decodeRunChanges(changes)),
  ),

  findChanges: defineOperation(
    { name: "find_changes", access: "owner", idempotency: "idempotent" },
    () => z.object({ id: idField }),
    (mailbox, { context }, { id }) => findChanges(mailbox, context, id),
  ),

  settleChanges: defineOperation(
    { name: "settle_changes", access: "owner", idempotency: "idempotent" },
    () => z.object({ id: idField, action: z.enum(["apply", "revert", "discard"]) }),
    (mailbox, { context }, { id, action }) => settleChanges(mailbox, context, id, action),
  ),
} as const;
