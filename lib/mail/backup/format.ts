/** The schemas of an export's header and end lines, and the line parser. docs/backup.md describes the format. */
import * as z from "zod";
import { formatCount } from "../../util/format.ts";
import { AppError } from "../../util/app_error.ts";
import { FIRST_FORMAT, FORMAT } from "../storage/format.ts";
import { countSchema, createBadExportError } from "./fields.ts";
import { type KindName, RECORD_KINDS } from "./kinds.ts";

const headerSchema = z.strictObject({
  type: z.literal("mcpmessage"),
  format: z.int().min(FIRST_FORMAT).max(FORMAT),
  last_id: countSchema,
});

/** Counts default to 0, because an older export lacks the record kinds that were added later. */
const endSchema = z.strictObject({ type: z.literal("end"), ...createKindMap(countSchema.default(0)) });

const lineSchema = z.discriminatedUnion("type", [
  headerSchema,
  ...Object.values(RECORD_KINDS).map((kind) => kind.line),
  endSchema,
]);

export type ExportLine = z.infer<typeof lineSchema>;
/** The number of lines of each record kind in an export. */
export type RecordCounts = Record<KindName, number>;

export function createEmptyCounts(): RecordCounts {
  return createKindMap(0);
}

function createKindMap<T>(value: T): Record<KindName, T> {
  return Object.fromEntries(Object.keys(RECORD_KINDS).map((name) => [name, value])) as Record<KindName, T>;
}

/** Returns the record kind for a line's `type`. */
export function getKindName({ type }: Exclude<ExportLine, { type: "mcpmessage" | "end" }>): KindName {
  return `${type}s`;
}

/** Reads an export's first line. */
export function parseHeader(text: string): z.infer<typeof headerSchema> {
  const value = parseJson(text);
  const parsed = z.object({ type: headerSchema.shape.type, format: z.unknown() }).safeParse(value);
  if (!parsed.success) {
    throw createBadExportError(
      'This is not an export, which has one JSON object a line and starts {"type":"mcpmessage".',
    );
  }
  if (typeof parsed.data.format === "number" && parsed.data.format > FORMAT) {
    const formats = `The export has format ${parsed.data.format}, and this version reads ${FORMAT}`;
    throw new AppError("newer_format", `${formats}: upgrade.`);
  }
  return validateValue(headerSchema, value);
}

export function parseLine(text: string): ExportLine {
  const value = parseJson(text);
  if (value === undefined) throw createBadExportError("It is not valid JSON: the file was cut short or damaged.");
  return validateValue(lineSchema, value);
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function validateValue<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [{ path, message }] = result.error.issues;
  throw createBadExportError(`${path.length > 0 ? `Field "${path.join(".")}": ` : ""}${message.slice(0, 200)}.`);
}

/** Formats the message, chat and token counts for display. */
export function formatRecordCounts({ chats, tokens, messages }: RecordCounts): string {
  return `${formatCount(messages, "message")}, ${formatCount(chats, "chat")} and ${formatCount(tokens, "token")}`;
}
