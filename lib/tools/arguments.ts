import * as z from "zod";
import { AppError } from "../util/app_error.ts";

/** Parses `input` with `schema`. Throws `bad_arguments` with the name of the first invalid argument. */
export function checkArguments<Args>(schema: z.ZodType<Args>, input: unknown): Args {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const [{ path, message }] = parsed.error.issues;
  if (path.length === 1 && Object(input)[path[0]] === undefined) {
    throw new AppError("bad_arguments", `The argument "${String(path[0])}" is missing. Give it and try again.`);
  }
  throw new AppError("bad_arguments", `Check the argument "${path.join(".")}". ${message}.`);
}

/** Arguments that some clients add to every call. */
const CLIENT_INJECTED_ARGUMENTS = ["wait_for_previous"];
/** The values that a model passes for an unused argument when it sets every argument. */
const UNSET_VALUES: readonly unknown[] = [null, "", false, 0];
/** Bounds the list of ignored arguments, so that it cannot exceed the size limit of a result. */
const IGNORED_ARGUMENT_LIMITS = { count: 8, chars: 40 } as const;

/** Throws the matching message if `input` sets an argument named in `errorMessages`, other than to `UNSET_VALUES`. */
export function assertArgumentsAbsent(
  errorMessages: Readonly<Record<string, string>>,
  input: Readonly<Record<string, unknown>>,
): void {
  for (const [name, message] of Object.entries(errorMessages)) {
    if (!UNSET_VALUES.includes(input[name] ?? null)) throw new AppError("bad_arguments", message);
  }
}

/**
 * Returns the names in `input` that `schema` lacks or that are in `ineffectiveNames`, or `undefined` if there are none.
 */
export function findIgnoredArguments(
  schema: z.ZodObject,
  input: Readonly<Record<string, unknown>>,
  ineffectiveNames: readonly string[],
): string[] | undefined {
  const names = Object.keys(input).filter((name) =>
    Object.hasOwn(schema.shape, name)
      ? ineffectiveNames.includes(name) && !UNSET_VALUES.includes(input[name])
      : !CLIENT_INJECTED_ARGUMENTS.includes(name) && input[name] !== null
  );
  return names.length > 0
    ? names.slice(0, IGNORED_ARGUMENT_LIMITS.count).map((name) => name.slice(0, IGNORED_ARGUMENT_LIMITS.chars))
    : undefined;
}

/** Coerces the loosely typed values in `input` to the types in `schema`, and drops unknown arguments. */
export function coerceArguments(
  schema: z.ZodObject,
  input: Readonly<Record<string, unknown>>,
): Record<string, unknown> {
  const args: Record<string, unknown> = {};
  for (const name in input) {
    const field: unknown = Object.hasOwn(schema.shape, name) ? schema.shape[name] : undefined;
    const value = input[name];
    if (field === undefined || value === null) continue;
    if (!(field instanceof z.ZodOptional)) args[name] = coerceValue(field, value);
    else if (value !== "") args[name] = coerceValue(field.unwrap(), value);
  }
  return args;
}

function coerceValue(field: unknown, value: unknown): unknown {
  if (field instanceof z.ZodString) return typeof value === "number" ? String(value) : value;
  if (field instanceof z.ZodArray) {
    const list = coerceToList(value);
    return Array.isArray(list) ? list.map((item) => coerceValue(field.element, item)) : list;
  }
  if (field instanceof z.ZodUnion) {
    return field.options.map((option) => coerceValue(option, value)).find((candidate) =>
      field.safeParse(candidate).success
    ) ?? value;
  }
  if (field instanceof z.ZodLiteral) return String(value).trim().toLowerCase();
  if (typeof value !== "string") return value;
  const normalizeValue = (): string => value.trim().toLowerCase();
  if (field instanceof z.ZodNumber) {
    return /^#?-?\d+(\.\d+)?$/.test(normalizeValue()) ? Number(normalizeValue().replace("#", "")) : value;
  }
  if (field instanceof z.ZodBoolean) return normalizeValue() === "true" || (normalizeValue() !== "false" && value);
  return field instanceof z.ZodEnum ? normalizeValue() : value;
}

/**
 * Converts an array, a JSON array string or a comma-separated string to an array. Names contain no brackets or commas.
 */
export function coerceToList(value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => typeof item === "number" ? String(item) : item);
  if (typeof value !== "string") return typeof value === "number" ? [String(value)] : value;
  try {
    if (value.trimStart().startsWith("[")) return coerceToList(JSON.parse(value));
  } catch { /* Invalid JSON is split like any other string, and then fails name validation. */ }
  return value.split(",").filter((item) => item.trim() !== "");
}

/** Returns whether a call with `args` may block, or consume the mail that would otherwise trigger a wake. */
export function isBlockingCall(args: Readonly<Record<string, unknown>> = {}): boolean {
  return Boolean(args.wait || args.for || args.claim);
}

/** Converts `schema` to JSON Schema, without the bounds and redundant keywords that only cost tokens. */
export function buildJsonSchema(schema: z.ZodObject): { type: "object" } {
  const { properties, required } = z.toJSONSchema(schema, {
    io: "input",
    override: ({ jsonSchema }) => {
      delete jsonSchema.minimum;
      delete jsonSchema.maximum;
      if (jsonSchema.anyOf) { for (const key of ["type", "items"] as const) delete jsonSchema[key]; }
    },
  });
  return { type: "object", ...{ properties, required } };
}
