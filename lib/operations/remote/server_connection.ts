/** The client's side of `POST /api/call`, by which `--remote` runs an operation on a server. */
import { KEEP_ALIVE_INTERVAL_MS, MAX_WAIT_SECONDS } from "../../limits.ts";
import type { CallContext } from "../../mail/model/call_context.ts";
import { AppError, createCancelledError } from "../../util/app_error.ts";
import { delay } from "../../util/async.ts";
import { attemptApiCall, type CallAttemptOutcome } from "./call_attempt.ts";

/** The retry timeout for a server that has responded before (`known`), and for a possibly mistyped URL (`unknown`). */
const RETRY_TIMEOUT_MS = { known: 20_000, unknown: 2_000 } as const;
/** The idle timeout of one attempt, in addition to its expected wait. */
const ATTEMPT_TIMEOUT_MS = 30_000;
const RETRY_DELAY_MS = { initial: 20, max: 1_000 } as const;

export interface CallEnvelope {
  readonly op: string;
  readonly args: object & { readonly wait?: number };
  /** The call id. It is the same for all attempts, so that a retried read returns the same messages. */
  readonly id: string;
  /**
   * The server derives the principal from the token. In `context` it accepts only an agent-run principal, and only from
   * the owner.
   */
  readonly context: CallContext;
}

export interface PostOptions {
  readonly signal?: AbortSignal;
  /** Whether the call may wait longer than `MAX_WAIT_SECONDS`. Default false. */
  readonly streamed?: boolean;
  /** Whether the call mutates state, so that an error on a retry leaves an earlier attempt in doubt. Default false. */
  readonly hasSideEffects?: boolean;
}

type FailedAttempt = Exclude<CallAttemptOutcome, { kind: "result" }>;

export class ServerConnection {
  readonly #url: URL;
  readonly #token: string;
  #hasResponded = false;

  constructor(origin: string, token: string) {
    this.#url = new URL("api/call", `${origin}/`);
    this.#token = token;
  }

  /** Posts `envelope`, with retries. If an attempt may have reached the server, a failure is `outcome_unknown`. */
  async post<Result>(
    envelope: CallEnvelope,
    { signal, streamed = false, hasSideEffects }: PostOptions = {},
  ): Promise<Result> {
    const { wait = 0 } = envelope.args;
    const waitDeadline = performance.now() + (streamed ? wait : Math.min(wait, MAX_WAIT_SECONDS)) * 1000;
    let [failingSince, delayMs, inDoubt]: [number, number, boolean] = [Infinity, RETRY_DELAY_MS.initial, false];
    while (true) {
      const waitMs = Math.max(1, waitDeadline - performance.now());
      const outcome = await attemptApiCall({
        url: this.#url,
        token: this.#token,
        body: JSON.stringify(wait ? { ...envelope, args: { ...envelope.args, wait: waitMs / 1000 } } : envelope),
        streamed,
        idleTimeoutMs: (streamed ? KEEP_ALIVE_INTERVAL_MS : waitMs) + ATTEMPT_TIMEOUT_MS,
        signal,
        onHeartbeat: () => [failingSince, delayMs] = [Infinity, RETRY_DELAY_MS.initial],
      });
      this.#hasResponded ||= outcome.kind === "result" || outcome.kind === "app_error";
      if (outcome.kind === "result") return outcome.result as Result;
      if (signal?.aborted) throw createCancelledError();
      if (!this.#isRetryable(outcome, inDoubt)) {
        const error = this.#createFailureError(outcome);
        if (!(inDoubt && hasSideEffects)) throw error;
        throw createInDoubtError(`a response was lost, and the retry was refused (${error.message})`);
      }
      inDoubt ||= isAttemptInDoubt(outcome);
      failingSince = Math.min(failingSince, performance.now());
      if (performance.now() - failingSince > RETRY_TIMEOUT_MS[this.#hasResponded ? "known" : "unknown"]) {
        throw this.#createNoResponseError(outcome, inDoubt);
      }
      await delay(delayMs, signal);
      delayMs = Math.min(delayMs * 2, RETRY_DELAY_MS.max);
    }
  }

  /** While a server restarts, its proxy may return any response, such as a 404, a redirect or an HTML page. */
  #isRetryable(failure: FailedAttempt, inDoubt: boolean): boolean {
    if (failure.kind === "network_error") return true;
    const { status } = failure;
    if (failure.kind === "app_error") return status === 429 || status === 503;
    return inDoubt || status === 408 || status === 429 || status >= 500 || (this.#hasResponded && status !== 413);
  }

  #createFailureError(failure: FailedAttempt): AppError {
    const { origin } = this.#url;
    if (failure.kind === "http_error" && failure.status === 413) {
      return new AppError(
        "request_too_large",
        `Nothing was stored: a proxy at ${origin} refuses a request this large.`,
      );
    }
    if (failure.kind !== "app_error") {
      return new AppError(
        "bad_remote",
        `${origin} is not an mcpmessage server (${formatFailureCause(failure)}). Check the URL.`,
      );
    }
    if (failure.code !== "unauthorized") return new AppError(failure.code, failure.message);
    const hint = `Put a valid one in MCPMESSAGE_TOKEN; "mcpmessage setup --remote URL" keeps it for your chats.`;
    return new AppError(failure.code, `The token for ${origin} is missing, wrong or revoked. ${hint}`);
  }

  #createNoResponseError(failure: FailedAttempt, inDoubt: boolean): AppError {
    const description = `${this.#url.origin} does not answer (${formatFailureCause(failure)})`;
    return inDoubt ? createInDoubtError(description) : new AppError(
      "unreachable",
      `${description}. Nothing was stored or read. Check the URL and that the server is running.`,
    );
  }
}

/** Returns whether the server may have executed the failed attempt. */
function isAttemptInDoubt(failure: FailedAttempt): boolean {
  if (failure.kind === "network_error") return failure.connected;
  const { status } = failure;
  if (failure.kind === "app_error") return status !== 429 && failure.code !== "stopping";
  return status < 300 || status === 408 || status >= 499;
}

function formatFailureCause(failure: FailedAttempt): string {
  if (failure.kind === "network_error") return failure.cause;
  return `HTTP ${failure.status}${failure.kind === "app_error" ? ` ${failure.message}` : ""}`;
}

function createInDoubtError(cause: string): AppError {
  return new AppError("outcome_unknown", `The outcome is unknown: ${cause}.`);
}
