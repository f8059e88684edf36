/** Schemas for the argument types that several operations share. */
import * as z from "zod";
import type { ChatId } from "../mail/model/ids.ts";
import { MAX_BRANCH_CHARS, MAX_FINGERPRINT_CHARS } from "../util/git_repository.ts";

export const optionalStringField: z.ZodOptional<z.ZodString> = z.string().optional();
export const optionalBooleanField: z.ZodOptional<z.ZodBoolean> = z.boolean().optional();
export const optionalIdField: z.ZodOptional<z.ZodInt> = z.int().min(0).optional();
export const optionalSecondsField: z.ZodOptional<z.ZodNumber> = z.number().optional();
/** A client-generated id. Its length is limited because it becomes part of a store key. */
export const clientIdField: z.ZodString = z.string().max(300);
export const pathField: z.ZodString = z.string().max(4096);
export const branchField: z.ZodString = z.string().max(MAX_BRANCH_CHARS);
export const worktreeField = z.object({
  root: pathField,
  fingerprints: z.array(z.string().max(MAX_FINGERPRINT_CHARS)).max(4),
});
export const repositoryField = worktreeField.extend({
  name: pathField,
  fingerprints: worktreeField.shape.fingerprints.min(1),
});
export const chatIdField = z.custom<ChatId>((id) => clientIdField.safeParse(id).success);
export const runOriginField = z.object({
  depth: z.int().min(0),
  token: optionalStringField,
  readOnly: optionalBooleanField,
  workingDirectory: pathField.optional(),
  isIsolated: optionalBooleanField,
});
export const EMPTY_INPUT_SCHEMA: z.ZodObject<Record<never, never>> = z.object({});
