/** Converts the failures of a request to JSON-RPC errors. */
// @ts-types="@modelcontextprotocol/sdk/types"
import { ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import type * as z from "zod";
import { logInternalError, toAppError } from "../util/app_error.ts";
import type { ErrorCode as AppErrorCode } from "../util/error_codes.ts";

const MAX_PATH_CHARS = 80;
/** The codes of errors that the caller's own state causes. Any other error is a failure of the server. */
const CALLER_ERROR_CODES: readonly AppErrorCode[] = [
  "chat_required",
  "forbidden",
  "name_taken",
  "not_holder",
  "not_registered",
  "replaced",
  "session_closed",
  "unauthorized",
];

/** Parses `request` with `schema`. Throws `InvalidParams` with the path of the first invalid parameter. */
export function parseRequest<Request>(schema: z.ZodType<Request>, request: unknown): Request {
  const parsed = schema.safeParse(request);
  if (parsed.success) return parsed.data;
  const [{ path, message }] = parsed.error.issues;
  const parameter = JSON.stringify(path.join(".").slice(0, MAX_PATH_CHARS));
  throw new McpError(ErrorCode.InvalidParams, `Check the parameter ${parameter}. ${message}.`);
}

/** Converts an error of a mailbox operation to `InvalidRequest` if the caller caused it, else to `InternalError`. */
export function toMcpError(error: unknown): McpError {
  const { code, message } = toAppError(error);
  if (code === "internal") logInternalError(error);
  return new McpError(CALLER_ERROR_CODES.includes(code) ? ErrorCode.InvalidRequest : ErrorCode.InternalError, message);
}
