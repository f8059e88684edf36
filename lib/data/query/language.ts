import { COLLECTION_FUNCTIONS } from "./collections.ts";
import type { QueryLanguage } from "./compiler.ts";
import { COMPARISON_OPERATORS, PREDICATE_FUNCTIONS } from "./logic.ts";
import { ARITHMETIC_OPERATORS, NUMERIC_FUNCTIONS } from "./numbers.ts";
import { STRING_FUNCTIONS } from "./strings.ts";
import { STRUCTURE_FUNCTIONS } from "./structure.ts";

/** All functions and operators of the query language. */
export const QUERY_LANGUAGE: QueryLanguage = {
  functions: {
    ...STRUCTURE_FUNCTIONS,
    ...COLLECTION_FUNCTIONS,
    ...NUMERIC_FUNCTIONS,
    ...STRING_FUNCTIONS,
    ...PREDICATE_FUNCTIONS,
  },
  operators: { ...ARITHMETIC_OPERATORS, ...COMPARISON_OPERATORS },
};
