// Compiles a parsed query to a function on `JsonNode` trees. Only the query library's grammar is used: its functions
// work on JavaScript values, which round long integers, use binary floating point and reorder keys.
import type { JSONQuery } from "@jsonquerylang/jsonquery";
import { MAX_QUERY_ALLOCATED_BYTES } from "../../limits.ts";
import { isArrayNode, type JsonNode } from "../json/tree.ts";
import { MismatchTracker } from "./mismatch_tracker.ts";

/** A compiled part of a query. */
export type CompiledExpression = (input: JsonNode) => JsonNode;

export interface QueryFunction {
  /** The minimum and maximum number of arguments. */
  readonly arity: readonly [number, number];
  build(compiler: QueryCompiler, args: JSONQuery[]): CompiledExpression;
}

export type QueryFunctionTable = Readonly<Record<string, QueryFunction>>;

export interface QueryLanguage {
  /** The functions that a query calls by name. */
  readonly functions: QueryFunctionTable;
  /** The implementations of operators such as `+`, `==` and `and`. */
  readonly operators: QueryFunctionTable;
}

/** The approximate memory of an array or object, and of each member. */
const CONTAINER_BYTES = 64;
const MEMBER_BYTES = 8;

export class QueryCompiler {
  readonly data: JsonNode;
  readonly mismatches = new MismatchTracker();
  readonly #language: QueryLanguage;
  #allocatedBytes = 0;

  constructor(data: JsonNode, language: QueryLanguage) {
    this.data = data;
    this.#language = language;
  }

  /** The number of bytes that the query may still allocate. */
  get remainingBytes(): number {
    return MAX_QUERY_ALLOCATED_BYTES - this.#allocatedBytes;
  }

  /** Charges `bytes` against the allocation limit before they are allocated. Throws if the limit is exceeded. */
  readonly chargeMemory = (bytes: number): void => {
    if ((this.#allocatedBytes += bytes) > MAX_QUERY_ALLOCATED_BYTES) {
      throw new Error("It builds too much data. Filter or limit earlier");
    }
  };

  /** Charges the memory of an array or object with `memberCount` members. */
  chargeContainer(memberCount: number): void {
    this.chargeMemory(CONTAINER_BYTES + memberCount * MEMBER_BYTES);
  }

  compile(query: JSONQuery): CompiledExpression {
    if (!Array.isArray(query)) {
      const literal = JSON.stringify(query);
      return () => literal;
    }
    const [name, ...args] = query;
    const { functions, operators } = this.#language;
    const table = [functions, operators].find((table) => Object.hasOwn(table, name));
    if (!table) throw new Error(`There is no function ${name}(). There are: ${Object.keys(functions).join(" ")}`);
    const { arity: [minArity, maxArity], build } = table[name];
    if (args.length < minArity || args.length > maxArity) {
      const range = minArity === maxArity
        ? minArity
        : maxArity === Infinity
        ? `${minArity} or more`
        : `${minArity} to ${maxArity}`;
      throw new Error(`${name}() takes ${range} argument${range === 1 ? "" : "s"}, not ${args.length}`);
    }
    const expression = build(this, args);
    // An array of literals, as after `in`, is built once instead of once per row.
    if (name === "array" && !args.some(Array.isArray)) {
      const constant = expression("null");
      return () => constant;
    }
    if (name === "get" || name === "pipe" || name === "if") return expression;
    return (input) => {
      const result = expression(input);
      if (typeof result !== "string") this.chargeContainer((isArrayNode(result) ? result : result.values).length);
      else if (result !== "true" && result !== "false") this.chargeMemory(2 * MEMBER_BYTES + result.length);
      return result;
    };
  }

  /** Compiles an optional argument. An omitted argument evaluates to the input. */
  compileOptional(query: JSONQuery | undefined): CompiledExpression {
    return query === undefined ? (input) => input : this.compile(query);
  }
}
