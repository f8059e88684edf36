import { MAX_QUERY_MS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import type { ErrorCode } from "../../util/error_codes.ts";

/** The response of the query subprocess: a result or an error. */
export type QueryProcessResponse = { readonly result: unknown } | {
  readonly code: ErrorCode;
  readonly message: string;
};

export function createQueryTimeoutError(): AppError {
  return new AppError(
    "query_timeout",
    `The query was ended after ${MAX_QUERY_MS / 1000} s. Filter or limit earlier in it, or simplify its regex.`,
  );
}
