// Query functions that access members and construct arrays and objects.
import type { JSONQuery } from "@jsonquerylang/jsonquery";
import { isArrayNode, isObjectNode, type JsonNode, type JsonObjectNode } from "../json/tree.ts";
import { formatFieldName } from "../format.ts";
import type { CompiledExpression, QueryCompiler, QueryFunction, QueryFunctionTable } from "./compiler.ts";
import { isOptionalField } from "./mismatch_tracker.ts";
import { defineValueFunction } from "./function_builders.ts";
import { describeNode, getScalarText, requireObjectNode } from "./values.ts";

export const STRUCTURE_FUNCTIONS: QueryFunctionTable = {
  get: {
    arity: [0, Infinity],
    build: (compiler, path) => composeExpressions(path.map((name) => compileMemberAccess(compiler, String(name)))),
  },
  pipe: {
    arity: [1, Infinity],
    build: (compiler, args) => composeExpressions(args.map((arg) => compiler.compile(arg))),
  },
  array: {
    arity: [0, Infinity],
    build(compiler, args) {
      const expressions = args.map((arg) => compiler.compile(arg));
      return (input) => expressions.map((expression) => expression(input));
    },
  },
  object: {
    arity: [1, 1],
    build: (compiler, [fields]) => compileObjectLiteral(compiler, Object.entries(fields ?? {})),
  },
  pick: {
    arity: [1, Infinity],
    build(compiler, args) {
      const paths = args.map(getFieldPath);
      const lastNames = paths.map((path) => path.at(-1)!);
      // Fields with the same name, as in pick(.id, .user.id), use their full paths as keys.
      const names = lastNames.map((name, index) =>
        lastNames.indexOf(name) === lastNames.lastIndexOf(name) ? name : paths[index].join(".")
      );
      const pick = compileObjectLiteral(compiler, [...new Map(names.map((name, index) => [name, args[index]]))]);
      return (input) => isArrayNode(input) ? input.map(pick) : pick(input);
    },
  },
  exists: {
    arity: [1, 1],
    build(compiler, [arg]) {
      const path = getFieldPath(arg);
      const name = path.pop()!;
      const key = JSON.stringify(name);
      const parent = compiler.compile(["get", ...path]);
      return (input) => String(findMember(parent(input), name, key) !== undefined);
    },
  },
  keys: defineValueFunction(
    [0, 1],
    ([value]) => isArrayNode(value) ? value.map((_, index) => String(index)) : requireObjectNode(value).keys,
  ),
  values: defineValueFunction([0, 1], ([value]) => isArrayNode(value) ? value : requireObjectNode(value).values),
  mapValues: defineObjectFunction(({ keys, values }, transform) => ({ keys, values: values.map(transform) })),
  mapKeys: defineObjectFunction(({ keys, values }, transform) =>
    createObjectNode(keys.map((key, index) => [transform(key), values[index]]))
  ),
  mapObject: defineObjectFunction(({ keys, values }, transform) =>
    createObjectNode(keys.map((key, index) => {
      const entry = requireObjectNode(transform({ keys: ['"key"', '"value"'], values: [key, values[index]] }));
      const [newKey, value] = ["key", "value"].map((name) => findMember(entry, name, `"${name}"`));
      if (newKey === undefined || value === undefined) throw new Error("mapObject() must give {key: …, value: …}");
      return [newKey, value];
    }))
  ),
};

/** Creates an object from `entries`, whose keys are scalars. For duplicate keys, the last value wins. */
export function createObjectNode(entries: Iterable<readonly [JsonNode, JsonNode]>): JsonObjectNode {
  const map = new Map(Iterator.from(entries).map(([key, value]) => [JSON.stringify(getScalarText(key)), value]));
  return { keys: [...map.keys()], values: [...map.values()] };
}

function defineObjectFunction(
  apply: (fields: JsonObjectNode, transform: CompiledExpression) => JsonNode,
): QueryFunction {
  return {
    arity: [1, 1],
    build(compiler, [arg]) {
      const transform = compiler.compile(arg);
      return (input) => apply(requireObjectNode(input), transform);
    },
  };
}

function composeExpressions(expressions: CompiledExpression[]): CompiledExpression {
  return expressions.length === 1
    ? expressions[0]
    : (input) => expressions.reduce((value, expression) => expression(value), input);
}

function compileObjectLiteral(compiler: QueryCompiler, fields: [string, JSONQuery][]): CompiledExpression {
  const keys = fields.map(([name]) => JSON.stringify(name));
  const expressions = fields.map(([, query]) => compiler.compile(query));
  return (input) => {
    compiler.chargeContainer(expressions.length);
    return { keys, values: expressions.map((expression) => expression(input)) };
  };
}

function getFieldPath(query: JSONQuery): string[] {
  if (Array.isArray(query) && query[0] === "get" && query.length > 1) return query.slice(1).map(String);
  throw new Error("pick() and exists() take fields, such as .name. Compute with map({name: …})");
}

function findMember(value: JsonNode, name: string, key: string): JsonNode | undefined {
  // For duplicate keys, the last one wins, as in `JSON.parse`.
  if (isObjectNode(value)) return value.values[value.keys.lastIndexOf(key)];
  return isArrayNode(value) && /^\d+$/.test(name) ? value[Number(name)] : undefined;
}

/** Compiles one segment of a field path. A missing member evaluates to null. */
function compileMemberAccess(compiler: QueryCompiler, name: string): CompiledExpression {
  const key = JSON.stringify(name);
  const site = compiler.mismatches.trackSite();
  const createMessageGetter = (value: JsonNode) => () => {
    if (isObjectNode(value) && (value.keys.length === 0 || isOptionalField(compiler.data, value, key))) return;
    if (isArrayNode(value) && /^\d+$/.test(name)) return;
    const hint = isArrayNode(value) ? `. For each of its items, use map(.${formatFieldName(key)})` : "";
    return `There is no field ${formatFieldName(key)} in ${describeNode(value)}${hint}`;
  };
  return (input) => {
    const member = findMember(input, name, key);
    if (member !== undefined) site.hit = true;
    else if (input !== "null") site.getErrorMessage ??= createMessageGetter(input);
    return member ?? "null";
  };
}
