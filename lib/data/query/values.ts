// Types, ordering and equality of query values.
import { Decimal } from "decimal.js";
import {
  isArrayNode,
  isNumberNode,
  isObjectNode,
  isStringNode,
  type JsonNode,
  type JsonObjectNode,
  unquoteJsonString,
} from "../json/tree.ts";
import { formatFieldName, formatTruncatedList, quoteExcerpt } from "../format.ts";

/** Decimal arithmetic, exact up to this many digits, so that 0.1 + 0.2 is 0.3 and long integers are not rounded. */
export const ExactDecimal = Decimal.clone({ precision: 200, toExpPos: 200, toExpNeg: -20 });

/** Values of different types sort in this order. */
const TYPE_SORT_ORDER = ["boolean", "number", "string", "array", "object", "null"] as const;

export function getNodeType(value: JsonNode): typeof TYPE_SORT_ORDER[number] {
  if (typeof value !== "string") return isArrayNode(value) ? "array" : "object";
  return isStringNode(value) ? "string" : isNumberNode(value) ? "number" : value === "null" ? "null" : "boolean";
}

/** Describes `value` for an error message. */
export function describeNode(value: JsonNode): string {
  if (isObjectNode(value)) {
    return `an object with the fields ${formatTruncatedList(value.keys.map(formatFieldName), 400) || "(none)"}`;
  }
  if (isArrayNode(value)) return "an array";
  if (isStringNode(value)) return `the string ${quoteExcerpt(unquoteJsonString(value), 40)}`;
  return isNumberNode(value) ? `the number ${value.slice(0, 40)}` : value;
}

export function requireArrayNode(value: JsonNode): readonly JsonNode[] {
  if (isArrayNode(value)) return value;
  throw new Error(
    `An array is needed, not ${describeNode(value)}${isObjectNode(value) ? ". Name one, or use values()" : ""}`,
  );
}

export function requireObjectNode(value: JsonNode): JsonObjectNode {
  if (isObjectNode(value)) return value;
  throw new Error(`An object is needed, not ${describeNode(value)}${isArrayNode(value) ? ". Use map()" : ""}`);
}

/** Returns a string's decoded text, or the JSON text of any other scalar. */
export function getScalarText(value: JsonNode): string {
  if (typeof value === "string") return isStringNode(value) ? unquoteJsonString(value) : value;
  throw new Error(`A string or number is needed, not ${describeNode(value)}`);
}

export function requireNumberNode(value: JsonNode): string {
  if (isNumberNode(value)) return value;
  throw new Error(
    `A number is needed, not ${describeNode(value)}${isStringNode(value) ? ". Convert it with number()" : ""}`,
  );
}

/** Converts a computed number to a node. Infinity and NaN, which JSON lacks, become null. */
export function createNumberNode(decimal: Decimal): JsonNode {
  return decimal.isFinite() ? decimal.toString() : "null";
}

export function isTruthy(value: JsonNode): boolean {
  return value !== "null" && value !== "false" && !(isNumberNode(value) && Number(value) === 0);
}

/** Orders scalars by value. Arrays are ordered item by item, which sorts by several fields. */
export function compareNodes(a: JsonNode, b: JsonNode): number {
  if (a === b) return 0;
  if (isNumberNode(a) && isNumberNode(b)) return Number(a) - Number(b) || new ExactDecimal(a).comparedTo(b);
  const typeOrder = TYPE_SORT_ORDER.indexOf(getNodeType(a)) - TYPE_SORT_ORDER.indexOf(getNodeType(b));
  if (typeOrder !== 0 || isObjectNode(a)) return typeOrder;
  if (!isArrayNode(a) || !isArrayNode(b)) return getScalarText(a) < getScalarText(b) ? -1 : 1;
  for (let index = 0; index < Math.min(a.length, b.length); index++) {
    const order = compareNodes(a[index], b[index]);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

/** Returns a key that is identical for equal values: 1.0 equals 1, and the order of object keys is ignored. */
export function getEqualityKey(value: JsonNode, chargeMemory: (bytes: number) => void): string {
  if (typeof value === "string") {
    return isNumberNode(value) && /\.\d*0$|[eE]|^-0$|^-?0\.0{19}|^.{200}/.test(value)
      ? new ExactDecimal(value).toString()
      : value;
  }
  const parts = isArrayNode(value)
    ? value.map((item) => getEqualityKey(item, chargeMemory))
    : value.keys.map((key, index) => key + ":" + getEqualityKey(value.values[index], chargeMemory)).sort();
  chargeMemory(parts.reduce((sum, part) => sum + part.length + 1, 0));
  return isArrayNode(value) ? `[${parts.join()}]` : `{${parts.join()}}`;
}
