// Query functions on numbers. Totals skip null, as in SQL, and arithmetic on null gives null.
import type { Decimal } from "decimal.js";
import { isNumberNode, isStringNode, type JsonNode } from "../json/tree.ts";
import type { QueryFunction, QueryFunctionTable } from "./compiler.ts";
import { defineArrayFunction, defineValueFunction } from "./function_builders.ts";
import {
  compareNodes,
  createNumberNode,
  describeNode,
  ExactDecimal,
  getScalarText,
  requireNumberNode,
} from "./values.ts";

/** The significant digits of a non-terminating result, such as 1/3. */
const QUOTIENT_DIGITS = 16;

const addValues = defineArithmetic((a, b) => a.plus(b));

export const NUMERIC_FUNCTIONS: QueryFunctionTable = {
  sum: defineAggregate((values) => createNumberNode(sumValues(values))),
  average: defineAggregate((values) => createNumberNode(roundQuotient(sumValues(values).dividedBy(values.length)))),
  prod: defineAggregate((values) =>
    createNumberNode(values.reduce((all: Decimal, value) => all.times(requireNumberNode(value)), new ExactDecimal(1)))
  ),
  min: defineAggregate((values) => findExtremum(values, -1)),
  max: defineAggregate((values) => findExtremum(values, 1)),
  round: defineValueFunction([0, 2], ([value, digits = "0"]) => {
    if (value === "null") return value;
    const unit = new ExactDecimal(`1e${-Math.trunc(Number(requireNumberNode(digits)))}`);
    return createNumberNode(new ExactDecimal(requireNumberNode(value)).dividedBy(unit).round().times(unit));
  }),
  abs: defineValueFunction([0, 1], ([value]) => value === "null" ? value : requireNumberNode(value).replace("-", "")),
  number: defineValueFunction([0, 1], ([value]) => {
    if (isNumberNode(value) || value === "null") return value;
    const text = value === "true" ? "1" : value === "false" ? "0" : getScalarText(value).trim();
    if (/^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i.test(text)) return createNumberNode(new ExactDecimal(text));
    // Throw, because returning null would silently omit a value such as "1,200.50" from a total.
    if (/\d/.test(text)) {
      throw new Error(`number() cannot read ${describeNode(value)}. Remove marks with split and join`);
    }
    return "null";
  }),
};

/** The implementations of `+`, `-`, `*`, `/`, `%` and `^`. */
export const ARITHMETIC_OPERATORS: QueryFunctionTable = {
  add: defineValueFunction(
    [2, 2],
    ([a, b]) =>
      (isStringNode(a) || isStringNode(b)) && a !== "null" && b !== "null"
        ? JSON.stringify(getScalarText(a) + getScalarText(b))
        : addValues([a, b]),
  ),
  subtract: defineValueFunction([2, 2], defineArithmetic((a, b) => a.minus(b))),
  multiply: defineValueFunction([2, 2], defineArithmetic((a, b) => a.times(b))),
  divide: defineValueFunction([2, 2], defineArithmetic((a, b) => roundQuotient(a.dividedBy(b)))),
  mod: defineValueFunction([2, 2], defineArithmetic((a, b) => checkExponentRange(a, b).modulo(b))),
  pow: defineValueFunction([2, 2], defineArithmetic((a, b) => roundQuotient(a.pow(b)))),
};

function defineArithmetic(apply: (a: Decimal, b: string) => Decimal): (values: JsonNode[]) => JsonNode {
  return ([a, b]) =>
    a === "null" || b === "null"
      ? "null"
      : createNumberNode(apply(new ExactDecimal(requireNumberNode(a)), requireNumberNode(b)));
}

/** Throws if the exponents of `a` and `b` differ too much, because `modulo` allocates every digit of the quotient. */
function checkExponentRange(a: Decimal, b: string): Decimal {
  if (a.e - new ExactDecimal(b).e > ExactDecimal.precision) throw new Error("The numbers are too far apart for %");
  return a;
}

function defineAggregate(apply: (values: JsonNode[]) => JsonNode): QueryFunction {
  return defineArrayFunction(0, (items, mapItem) => {
    const values = items.map(mapItem);
    return apply(values.includes("null") ? values.filter((value) => value !== "null") : values);
  });
}

function sumValues(values: JsonNode[]): Decimal {
  let decimalSum = new ExactDecimal(0);
  // Small integers add exactly as doubles, many times faster.
  let integerSum = 0;
  for (const value of values) {
    const text = requireNumberNode(value);
    if (/^-?\d{1,8}$/.test(text)) integerSum += Number(text);
    else decimalSum = decimalSum.plus(text);
  }
  return decimalSum.plus(integerSum);
}

/** Rounds a non-terminating `result` to `QUOTIENT_DIGITS`, or to more digits if its integer part needs them. */
function roundQuotient(result: Decimal): Decimal {
  if (!result.isFinite() || result.precision() < ExactDecimal.precision / 2) return result;
  return result.toSignificantDigits(Math.min(ExactDecimal.precision, Math.max(QUOTIENT_DIGITS, result.e + 5)));
}

/** Returns the minimum (`sign` -1) or maximum (`sign` 1). Also accepts strings, so that it works on dates. */
function findExtremum(values: JsonNode[], sign: number): JsonNode {
  if (!values.every(isStringNode)) values.forEach(requireNumberNode);
  return values.reduce((best, value) => sign * compareNodes(value, best) > 0 ? value : best, values[0] ?? "null");
}
