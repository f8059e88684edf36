// Comparison operators, logical operators and predicates.
import { isArrayNode, isStringNode, type JsonNode } from "../json/tree.ts";
import type { QueryCompiler, QueryFunction, QueryFunctionTable } from "./compiler.ts";
import { defineBinaryPredicate, defineValueFunction } from "./function_builders.ts";
import {
  compareNodes,
  describeNode,
  getEqualityKey,
  getNodeType,
  getScalarText,
  isTruthy,
  requireArrayNode,
} from "./values.ts";

export const COMPARISON_OPERATORS: QueryFunctionTable = {
  eq: defineOperator(areValuesEqual),
  ne: defineOperator((...args) => !areValuesEqual(...args)),
  gt: defineOrderingOperator((order) => order > 0),
  gte: defineOrderingOperator((order) => order >= 0),
  lt: defineOrderingOperator((order) => order < 0),
  lte: defineOrderingOperator((order) => order <= 0),
  in: defineOperator(isListMember),
  "not in": defineOperator((...args) => !isListMember(...args)),
  and: defineLogicalOperator("every"),
  or: defineLogicalOperator("some"),
};

export const PREDICATE_FUNCTIONS: QueryFunctionTable = {
  type: defineValueFunction([0, 1], ([value]) => `"${getNodeType(value)}"`),
  contains: {
    arity: [1, 2],
    build(compiler, args) {
      const check = createTypeCheck(compiler);
      return defineBinaryPredicate((container, part) =>
        isArrayNode(container)
          ? isListMember(part, container, check, compiler)
          : part !== "null" && getScalarText(container).includes(getScalarText(part))
      ).build(compiler, args);
    },
  },
  any: defineQuantifier("some"),
  all: defineQuantifier("every"),
  not: defineValueFunction([0, 1], ([value]) => String(!isTruthy(value))),
  if: {
    arity: [3, 3],
    build(compiler, args) {
      const [test, then, otherwise] = args.map((arg) => compiler.compile(arg));
      return (input) => isTruthy(test(input)) ? then(input) : otherwise(input);
    },
  },
};

/** Returns true if `a` and `b` have the same type. */
type TypeCheck = (a: JsonNode, b: JsonNode) => boolean;

function areValuesEqual(a: JsonNode, b: JsonNode, isSameType: TypeCheck, { chargeMemory }: QueryCompiler): boolean {
  return isSameType(a, b) && (a === b || getEqualityKey(a, chargeMemory) === getEqualityKey(b, chargeMemory));
}

function isListMember(value: JsonNode, list: JsonNode, isSameType: TypeCheck, compiler: QueryCompiler): boolean {
  return list !== "null" && requireArrayNode(list).some((item) => areValuesEqual(value, item, isSameType, compiler));
}

/** Creates the type check for one call site. The query fails if that site only ever compares different types. */
function createTypeCheck(compiler: QueryCompiler): TypeCheck {
  const site = compiler.mismatches.trackSite();
  return (a, b) => {
    const same = getNodeType(a) === getNodeType(b);
    if (a === "null" || b === "null") return same;
    const hint = isStringNode(a) || isStringNode(b) ? ". Change the quotes, or convert with number() or string()" : "";
    if (same) site.hit = true;
    else site.getErrorMessage ??= () => `It compares ${describeNode(a)} with ${describeNode(b)}${hint}`;
    return same;
  };
}

/** Defines a binary operator. `test` receives the `TypeCheck` of the call site. */
function defineOperator(
  test: (a: JsonNode, b: JsonNode, check: TypeCheck, compiler: QueryCompiler) => boolean,
): QueryFunction {
  return {
    arity: [2, 2],
    build(compiler, args) {
      const [left, right] = args.map((arg) => compiler.compile(arg));
      const check = createTypeCheck(compiler);
      return (input) => String(test(left(input), right(input), check, compiler));
    },
  };
}

function defineOrderingOperator(acceptsOrder: (order: number) => boolean): QueryFunction {
  return defineOperator((a, b, isSameType) => isSameType(a, b) && a !== "null" && acceptsOrder(compareNodes(a, b)));
}

/** `any(.failed)` tests the items of the input, and `any(.tests, .failed)` those of its first argument. */
function defineQuantifier(quantifier: "every" | "some"): QueryFunction {
  return {
    arity: [0, 2],
    build(compiler, args) {
      const [getList, test] = [compiler.compileOptional(args.at(-2)), compiler.compileOptional(args.at(-1))];
      return (input) => {
        const list = getList(input);
        return String(list !== "null" && requireArrayNode(list)[quantifier]((item) => isTruthy(test(item))));
      };
    },
  };
}

function defineLogicalOperator(quantifier: "every" | "some"): QueryFunction {
  return {
    arity: [1, Infinity],
    build(compiler, args) {
      const expressions = args.map((arg) => compiler.compile(arg));
      return (input) => String(expressions[quantifier]((expression) => isTruthy(expression(input))));
    },
  };
}
