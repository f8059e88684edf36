// Builders for query functions, one for each calling convention.
import type { JsonNode } from "../json/tree.ts";
import type { CompiledExpression, QueryCompiler, QueryFunction } from "./compiler.ts";
import { requireArrayNode } from "./values.ts";

/**
 * Defines a function of its evaluated arguments, such as `round(.price, 2)`. Without arguments it receives the input.
 */
export function defineValueFunction(
  arity: QueryFunction["arity"],
  apply: (values: JsonNode[], compiler: QueryCompiler) => JsonNode,
): QueryFunction {
  return {
    arity,
    build(compiler, args) {
      const expressions = args.length > 0
        ? args.map((arg) => compiler.compile(arg))
        : [compiler.compileOptional(undefined)];
      return (input) => apply(expressions.map((expression) => expression(input)), compiler);
    },
  };
}

/** Defines a function on an array whose argument is evaluated for each item, such as `groupBy(.city)`. */
export function defineArrayFunction(
  minArity: 0 | 1,
  apply: (items: readonly JsonNode[], mapItem: CompiledExpression, compiler: QueryCompiler) => JsonNode,
): QueryFunction {
  return {
    arity: [minArity, 1],
    build(compiler, [arg]) {
      const mapItem = compiler.compileOptional(arg);
      return (input) => apply(requireArrayNode(input), mapItem, compiler);
    },
  };
}

/** Defines a predicate on two values, such as `contains(.name, "a")`. With one argument, the input is the subject. */
export function defineBinaryPredicate(test: (subject: JsonNode, operand: JsonNode) => boolean): QueryFunction {
  return {
    arity: [1, 2],
    build(compiler, args) {
      const [getSubject, getOperand] = [compiler.compileOptional(args.at(-2)), compiler.compileOptional(args.at(-1))];
      return (input) => {
        const [subject, operand] = [getSubject(input), getOperand(input)];
        return String(subject !== "null" && test(subject, operand));
      };
    },
  };
}
