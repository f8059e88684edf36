import * as z from "zod";
import * as field from "../../fields.ts";
import { MAX_DEPENDENCIES, MAX_GROUPS, MAX_JOB_ASSIGNEES, MAX_PAGE_SIZE, MAX_RECIPIENTS } from "../../../../limits.ts";
import { createFieldMapper, type FieldMapper } from "../../../../util/field_mapper.ts";
import type { DispatchContext, RunOrigin, SenderWorkspace } from "../../../model/agent.ts";
import { createChangeSummarySchema } from "../../../model/changes.ts";
import { isRequestState, type RequestState } from "../../../model/request_state.ts";

const optionalText = z.string().optional();
const dispatchSchema = z.strictObject({
  origin: z.strictObject({
    depth: z.int().min(0),
    token: optionalText,
    read_only: z.boolean().optional(),
    directory: optionalText,
    isolated: z.boolean().optional(),
  }),
  workspace: z.strictObject({
    cwd: optionalText,
    fingerprint: optionalText,
    local: z.boolean().optional(),
    project: optionalText,
  }),
});

export const dispatchLineMapper: FieldMapper<DispatchContext> = createFieldMapper<DispatchContext>({
  origin: [
    "origin",
    createFieldMapper<RunOrigin>({ readOnly: "read_only", workingDirectory: "directory", isIsolated: "isolated" }),
  ],
  workspace: ["workspace", createFieldMapper<SenderWorkspace>({ isLocal: "local" })],
});

const names = z.array(field.chatIdSchema).max(MAX_RECIPIENTS + MAX_JOB_ASSIGNEES).refine(
  isDistinct,
  "a name is there twice",
);
const needs = z.array(field.idSchema).min(1).max(MAX_DEPENDENCIES);
const state = z.custom<RequestState>(
  (value) => typeof value === "string" && isRequestState(value),
  "not a request's state",
);

export const messageLineSchema = z.strictObject({
  type: z.literal("message"),
  id: field.idSchema,
  from: field.chatIdSchema,
  to: names,
  groups: z.array(z.strictObject({ project: field.projectSchema.optional(), name: field.nameSchema })).min(1).max(
    MAX_GROUPS,
  )
    .optional(),
  notice: z.literal(true).optional(),
  sent_at: field.timeSchema,
  thread_id: field.idSchema,
  reply_to: field.idSchema.optional(),
  answers: field.idSchema.optional(),
  persons_answer: z.strictObject({ question: field.idSchema, asker: field.chatIdSchema }).optional(),
  status: z.string().optional(),
  run: z.strictObject({ ms: z.number(), tokens: z.number().optional(), cost_usd: z.number().optional() }).optional(),
  changes: createChangeSummarySchema().optional(),
  stopped_by_user: z.literal(true).optional(),
  asked_for: field.idSchema.optional(),
  dispatch: dispatchSchema.optional(),
  request: z.strictObject({
    states: z.array(state),
    pool: names.min(1).optional(),
    claimed_by: field.chatIdSchema.optional(),
    job: z.enum(["open", "cancelled", "rejected"]).optional(),
    needs: needs.optional(),
    held_by: needs.optional(),
    stopped: names.min(1).optional(),
    reassigned: names.min(1).optional(),
    handoff_id: field.idSchema.optional(),
    handoff: z.strictObject({ source: field.chatIdSchema, related: z.array(field.idSchema).max(MAX_PAGE_SIZE) })
      .optional(),
  })
    .optional(),
  unread_by: names,
  urgent_for: names.optional(),
  text: z.string(),
  data: z.strictObject({ kind: z.enum(["json", "text"]), text: z.string() }).optional(),
  files: z.array(z.strictObject({ name: z.string(), base64: z.string() })).optional(),
});

export type MessageLine = z.infer<typeof messageLineSchema>;

function isDistinct(items: readonly string[]): boolean {
  return new Set(items).size === items.length;
}
