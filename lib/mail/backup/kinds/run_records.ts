import * as z from "zod";
import * as field from "../fields.ts";
import { CHANGE_STATES, RECORDED_OUTCOMES, type RunRecord } from "../../model/run_record.ts";
import { keys } from "../../storage/keys.ts";
import { iterateRunRecords, saveRunRecord } from "../../storage/run_records.ts";
import { clearExpired, deleteEntriesByPrefix, type RecordKind } from "../kind.ts";

const usageSchema = z.strictObject({
  ms: field.countSchema,
  tokens: field.countSchema.optional(),
  cost_usd: z.number().min(0).optional(),
});

const line = z.strictObject({
  type: z.literal("run"),
  run_id: z.string().max(300),
  agent: field.chatIdSchema,
  project: z.string().optional(),
  token: field.nameSchema.optional(),
  started_at: field.timeSchema,
  updated_at: field.timeSchema,
  outcome: z.enum(RECORDED_OUTCOMES).optional(),
  usage: usageSchema,
  changes: z.strictObject({
    state: z.enum(CHANGE_STATES),
    files: field.countSchema,
    insertions: field.countSchema,
    deletions: field.countSchema,
  }).optional(),
  reviews: z.array(z.strictObject({ agent: field.chatIdSchema, usage: usageSchema })).readonly().optional(),
});

export const runRecordKind: RecordKind<z.infer<typeof line>> = {
  line,

  async *export({ mailbox }) {
    for await (const { id, startedAt, updatedAt, reviewRuns, ...fields } of iterateRunRecords(mailbox.store)) {
      const [started_at, updated_at] = [startedAt, updatedAt].map(field.formatIsoTime);
      // Parsing puts the fields in the order of the schema, so that a restored mailbox exports the same bytes.
      yield line.parse({ type: "run", run_id: id, started_at, updated_at, ...fields, reviews: reviewRuns });
    }
  },

  import: () => ({ type: _, run_id, started_at, updated_at, reviews, ...fields }) => (tx) => {
    const [startedAt, updatedAt] = [started_at, updated_at].map(Date.parse);
    saveRunRecord(tx, { id: run_id, startedAt, updatedAt, ...fields, reviewRuns: reviews });
  },

  clear: (mailbox) => deleteEntriesByPrefix(mailbox, keys.runRecords),

  async prune(mailbox, { before, confirmed }) {
    if (confirmed) await clearExpired<RunRecord>(mailbox, keys.runRecords, ({ updatedAt }) => updatedAt < before);
  },
};
