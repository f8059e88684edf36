// Query functions on arrays.
import { isArrayNode, isNumberNode, isObjectNode, isStringNode, type JsonNode } from "../json/tree.ts";
import { sliceGraphemes, splitGraphemes } from "./graphemes.ts";
import type { CompiledExpression, QueryCompiler, QueryFunctionTable } from "./compiler.ts";
import { defineArrayFunction, defineValueFunction } from "./function_builders.ts";
import { createObjectNode } from "./structure.ts";
import {
  compareNodes,
  describeNode,
  getEqualityKey,
  getScalarText,
  isTruthy,
  requireArrayNode,
  requireNumberNode,
} from "./values.ts";

export const COLLECTION_FUNCTIONS: QueryFunctionTable = {
  filter: defineArrayFunction(1, (items, test) => items.filter((item) => isTruthy(test(item)))),
  map: defineArrayFunction(1, (items, mapItem) => items.map(mapItem)),
  sort: {
    arity: [0, 2],
    build(compiler, args) {
      const [by, direction = "asc"] = typeof args[0] === "string" ? [undefined, ...args] : args;
      if (direction !== "asc" && direction !== "desc") {
        throw new Error('Sort as in sort(.price) or sort(.price, "desc")');
      }
      const getKey = compiler.compileOptional(by);
      return (input) => sortItems(requireArrayNode(input), getKey, direction === "asc" ? 1 : -1);
    },
  },
  reverse: defineValueFunction([0, 1], ([value]) => requireArrayNode(value).toReversed()),
  limit: {
    arity: [1, 1],
    build(compiler, [arg]) {
      const count = compiler.compile(arg);
      return (input) => requireArrayNode(input).slice(0, Math.max(0, Number(requireNumberNode(count(input)))));
    },
  },
  slice: {
    arity: [1, 3],
    build(compiler, args) {
      const expressions = args.map((arg) => compiler.compile(arg));
      return (input) => {
        const values = expressions.map((expression) => expression(input));
        return sliceValue(isNumberNode(values[0]) && values.length < 3 ? [input, ...values] : values);
      };
    },
  },
  groupBy: defineArrayFunction(
    1,
    (items, getKey, compiler) => createObjectNode(mergeGroupsByKey(groupItems(items, getKey, compiler))),
  ),
  keyBy: defineArrayFunction(1, (items, getKey, compiler) => {
    return createObjectNode(
      mergeGroupsByKey(groupItems(items, getKey, compiler)).map(([key, [first]]) => [key, first]),
    );
  }),
  uniq: defineArrayFunction(0, deduplicateItems),
  uniqBy: defineArrayFunction(1, deduplicateItems),
  flatten: defineValueFunction([0, 1], ([value], compiler) => {
    for (const item of requireArrayNode(value)) if (isArrayNode(item)) compiler.chargeMemory(item.length * 8);
    return requireArrayNode(value).flatMap((item) => item);
  }),
  size: defineValueFunction([0, 1], ([value]) => String(getValueSize(value))),
};

/** A negative index counts from the end. */
function sliceValue([subject, ...range]: JsonNode[]): JsonNode {
  const [start, end] = range.map((position) => Number(requireNumberNode(position)));
  if (isStringNode(subject)) return JSON.stringify(sliceGraphemes(getScalarText(subject), start, end));
  return subject === "null" ? subject : requireArrayNode(subject).slice(start, end);
}

/** Sorts null last in both directions, so that missing values never precede real ones. */
function sortItems(items: readonly JsonNode[], getKey: CompiledExpression, sign: number): JsonNode {
  const keys = items.map(getKey);
  // Fast path: most pairs of numbers differ as doubles. Non-numeric keys become NaN and use `compareNodes`.
  const numericKeys = Float64Array.from(keys, (key) => typeof key === "string" ? Number(key) : NaN);
  const compareIndexes = (a: number, b: number) =>
    sign * (numericKeys[a] - numericKeys[b]) || Number(keys[a] === "null") - Number(keys[b] === "null") ||
    sign * compareNodes(keys[a], keys[b]);
  return items.map((_, index) => index).sort(compareIndexes).map((index) => items[index]);
}

/** Groups `items` by the equality key of `getKey`, in order of first appearance. */
function groupItems(
  items: readonly JsonNode[],
  getKey: CompiledExpression,
  compiler: QueryCompiler,
): Map<string, JsonNode[]> {
  const groups = new Map<string, JsonNode[]>();
  compiler.chargeContainer(items.length);
  for (const item of items) {
    const key = getEqualityKey(getKey(item), compiler.chargeMemory);
    const group = groups.get(key);
    if (group) group.push(item);
    else {
      compiler.chargeContainer(8);
      groups.set(key, [item]);
    }
  }
  return groups;
}

/** Merges the groups whose keys are equal as object keys, such as 1 and "1". */
function mergeGroupsByKey(groups: Map<string, JsonNode[]>): [JsonNode, JsonNode[]][] {
  const merged = new Map<string, JsonNode[]>();
  for (const [key, group] of groups) {
    const name = isStringNode(key) ? key : JSON.stringify(key);
    merged.set(name, merged.get(name)?.concat(group) ?? group);
  }
  return [...merged];
}

function deduplicateItems(items: readonly JsonNode[], getKey: CompiledExpression, compiler: QueryCompiler): JsonNode {
  return Array.from(groupItems(items, getKey, compiler).values(), ([first]) => first);
}

function getValueSize(value: JsonNode): number {
  if (isArrayNode(value)) return value.length;
  if (isObjectNode(value)) return value.keys.length;
  if (isStringNode(value)) return splitGraphemes(getScalarText(value)).length;
  if (value === "null") return 0;
  throw new Error(`size() takes an array, object or string, not ${describeNode(value)}`);
}
