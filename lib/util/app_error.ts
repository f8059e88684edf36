import type { ErrorCode } from "./error_codes.ts";

/** An operation failure with a stable `code`. Its message states the cause and the next step. */
export class AppError extends Error {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = "AppError";
    this.code = code;
  }

  /** Compares by `name`, because each separately bundled entry point has its own copy of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return this === AppError ? value instanceof Error && value.name === "AppError" : super[Symbol.hasInstance](value);
  }
}

/** Converts any thrown value to an `AppError`, so that callers never receive a stack trace. */
export function toAppError(error: unknown): AppError {
  if (error instanceof AppError) return error;
  return new AppError("internal", error instanceof Error ? error.message : String(error), { cause: error });
}

/** Remediation text by error code. */
export type ErrorHints = Readonly<Partial<Record<ErrorCode, string>>>;

/** Returns `error` with the hint for its code appended to the message. Returns any other error unchanged. */
export function appendErrorHint(error: unknown, hints: ErrorHints): unknown {
  if (!(error instanceof AppError && hints[error.code])) return error;
  return new AppError(error.code, `${error.message} ${hints[error.code]}`, { cause: error });
}

/**
 * Returns the name and stack frames of the underlying error, for logging. Omits the message, which could contain mail.
 */
export function getErrorTrace(error: unknown): { error: string; at: string[] } {
  if (error instanceof AppError && error.cause instanceof Error) return getErrorTrace(error.cause);
  const { name, stack = "" } = error instanceof Error ? error : new Error();
  return { error: name, at: [...stack.matchAll(/^ +at (.*)$/gm)].map(([, frame]) => frame) };
}

export function logInternalError(error: unknown): void {
  console.error("%s", JSON.stringify({ time: new Date(), ...getErrorTrace(error) }));
}

export function createCancelledError(): AppError {
  return new AppError("cancelled", "The call was cancelled.");
}
