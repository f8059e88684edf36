import Anthropic from "@anthropic-ai/sdk";
import { AppError, toAppError } from "../util/app_error.ts";

/** The maximum number of retries after a rate limit, an overload or a connection error. */
const MAX_RETRIES = 3;
/** A longer retry delay is reported as an error, because the SDK would sleep for its full duration. */
const MAX_RETRY_AFTER_SECONDS = 60;
const REQUEST_TIMEOUT_MS = 600_000;

/** Creates a Messages API client that authenticates only with `apiKey`. */
export function createAnthropicClient(apiKey: string, baseURL: string | undefined): Anthropic {
  return new Anthropic({
    apiKey,
    baseURL,
    maxRetries: MAX_RETRIES,
    timeout: REQUEST_TIMEOUT_MS,
    fetch: fetchWithoutLongRetry,
  });
}

async function fetchWithoutLongRetry(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  const response = await fetch(input, init);
  if (getRetryDelaySeconds(response.headers) <= MAX_RETRY_AFTER_SECONDS) return response;
  const headers = new Headers(response.headers);
  headers.set("x-should-retry", "false");
  return new Response(response.body, { status: response.status, headers });
}

/** Returns the delay that the SDK reads from `retry-after-ms`, else from `Retry-After` as seconds or a date, else 0. */
function getRetryDelaySeconds(headers: Headers | undefined): number {
  const retryAfter = headers?.get("retry-after") ?? "";
  const seconds = parseFloat(retryAfter);
  return parseFloat(headers?.get("retry-after-ms") ?? "") / 1000 ||
    (Number.isNaN(seconds) ? (Date.parse(retryAfter) - Date.now()) / 1000 : seconds) || 0;
}

/** Converts an API or connection error to an `AppError` with a next step. Other errors keep their message. */
export function convertApiError(error: unknown, claude: Anthropic): AppError {
  if (error instanceof Anthropic.APIConnectionError) {
    const { origin } = new URL(claude.baseURL);
    return new AppError("api_unreachable", `No answer from ${origin}. Check the network and ANTHROPIC_BASE_URL.`);
  }
  if (!(error instanceof Anthropic.APIError)) return toAppError(error);
  const summary = `The API answered ${error.status}: ${error.error?.error?.message ?? error.message}`.replace(
    /\.$/,
    "",
  );
  if (error.status === 401) return new AppError("bad_api_key", `${summary}. Check ANTHROPIC_API_KEY.`);
  if (error.status === 404) return new AppError("unknown_model", `${summary}. Check --model.`);
  if (error.status === 429) {
    const seconds = getRetryDelaySeconds(error.headers);
    const retryTime = seconds >= 1 ? `in ${Math.ceil(seconds)} s` : "later";
    return new AppError("rate_limited", `${summary}. This is a rate limit: try again ${retryTime}.`);
  }
  return new AppError("api_error", error.status >= 500 ? `${summary}. Try again later.` : `${summary}.`);
}
