// Query functions on strings. Functions that return a string return null for a null input.
import { isStringNode, type JsonNode } from "../json/tree.ts";
import { sliceGraphemes, splitGraphemes } from "./graphemes.ts";
import type { QueryCompiler, QueryFunction, QueryFunctionTable } from "./compiler.ts";
import { defineBinaryPredicate, defineValueFunction } from "./function_builders.ts";
import { createObjectNode } from "./structure.ts";
import { getScalarText, requireArrayNode, requireNumberNode } from "./values.ts";

/** The approximate memory of a short string in an array. */
const STRING_BYTES = 48;

export const STRING_FUNCTIONS: QueryFunctionTable = {
  regex: defineRegexFunction("", (text, pattern) => String(text !== undefined && pattern.test(text))),
  match: defineRegexFunction("", (text, pattern, compiler) => {
    const match = text?.match(pattern);
    return match ? createMatchNode(match, compiler) : "null";
  }),
  matchAll: defineRegexFunction("g", (text, pattern, compiler) => {
    return Array.from(text?.matchAll(pattern) ?? [], (match) => createMatchNode(match, compiler));
  }),
  substring: defineValueFunction([2, 3], ([text, ...range]) => {
    const [start, end] = range.map((position) => Number(requireNumberNode(position)));
    return text === "null" ? text : JSON.stringify(sliceGraphemes(getScalarText(text), Math.max(start, 0), end));
  }),
  split: defineValueFunction([0, 2], ([value, separator], compiler) => {
    if (value === "null" || separator === "null") return "null";
    const text = getScalarText(value);
    // Limit the split, because more than `maxParts` parts would exceed the allocation limit.
    const maxParts = Math.ceil(compiler.remainingBytes / STRING_BYTES) + 1;
    const parts = separator === undefined
      ? text.trim().split(/\s+/, maxParts)
      : separator === '""'
      ? Array.from(splitGraphemes(text).slice(0, maxParts))
      : text.split(getScalarText(separator), maxParts);
    compiler.chargeMemory(text.length + parts.length * STRING_BYTES);
    return parts.map((part) => JSON.stringify(part));
  }),
  join: {
    arity: [0, 1],
    build(compiler, [arg = ""]) {
      const getSeparator = compiler.compile(arg);
      return (input) => {
        const separatorNode = getSeparator(input);
        if (input === "null" || separatorNode === "null") return "null";
        const separator = getScalarText(separatorNode);
        const parts = requireArrayNode(input).map((item) => {
          const part = item === "null" ? "" : getScalarText(item);
          compiler.chargeMemory(2 * (part.length + separator.length));
          return part;
        });
        return JSON.stringify(parts.join(separator));
      };
    },
  },
  string: defineValueFunction(
    [0, 1],
    ([value]) => isStringNode(value) || value === "null" ? value : JSON.stringify(getScalarText(value)),
  ),
  lower: defineStringTransform((text) => text.toLowerCase()),
  upper: defineStringTransform((text) => text.toUpperCase()),
  startsWith: defineBinaryPredicate((text, start) =>
    start !== "null" && getScalarText(text).startsWith(getScalarText(start))
  ),
  endsWith: defineBinaryPredicate((text, end) => end !== "null" && getScalarText(text).endsWith(getScalarText(end))),
};

/** Defines a function such as `regex(.name, "^a", "i")`. `apply` receives undefined as `text` for null. */
function defineRegexFunction(
  addedFlags: string,
  apply: (text: string | undefined, pattern: RegExp, compiler: QueryCompiler) => JsonNode,
): QueryFunction {
  return {
    arity: [2, 3],
    build(compiler, [subject, source, flags = ""]) {
      if (typeof source !== "string" || typeof flags !== "string") {
        throw new Error("A pattern and its flags are strings");
      }
      // Remove the g and y flags, which would carry `lastIndex` over from one row to the next.
      const pattern = compileRegex(source, flags.replace(/[gy]/g, "") + addedFlags);
      const getSubject = compiler.compile(subject);
      return (input) => {
        const value = getSubject(input);
        return apply(value === "null" ? undefined : getScalarText(value), pattern, compiler);
      };
    },
  };
}

/**
 * Prefers the u flag, with which `.` matches a whole code point. Falls back for escapes that the flag rejects, such as
 * `\-`.
 */
function compileRegex(source: string, flags: string): RegExp {
  try {
    return new RegExp(source, `${flags}u`);
  } catch {
    return new RegExp(source, flags);
  }
}

function defineStringTransform(transform: (text: string) => string): QueryFunction {
  return defineValueFunction(
    [0, 1],
    ([value]) => value === "null" ? value : JSON.stringify(transform(getScalarText(value))),
  );
}

function createMatchNode(match: RegExpMatchArray, compiler: QueryCompiler): JsonNode {
  const encodeText = (text?: string) => {
    compiler.chargeMemory(4 * STRING_BYTES + (text?.length ?? 0));
    return JSON.stringify(text?.toWellFormed() ?? null);
  };
  const [value, ...groups] = Array.from(match, encodeText);
  const entries: [JsonNode, JsonNode][] = [['"value"', value]];
  if (groups.length > 0) entries.push(['"groups"', groups]);
  if (match.groups) {
    entries.push([
      '"namedGroups"',
      createObjectNode(Object.entries(match.groups).map(([name, text]) => [encodeText(name), encodeText(text)])),
    ]);
  }
  return createObjectNode(entries);
}
