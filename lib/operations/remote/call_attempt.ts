/** Makes one `POST /api/call` request and classifies its outcome. */
import type { ErrorCode } from "../../util/error_codes.ts";
import { toAppError } from "../../util/app_error.ts";

export type CallAttemptOutcome =
  | { readonly kind: "result"; readonly result: unknown }
  | { readonly kind: "app_error"; readonly status: number; readonly code: ErrorCode; readonly message: string }
  /** The response did not come from an mcpmessage server, but for example from a proxy. */
  | { readonly kind: "http_error"; readonly status: number }
  | { readonly kind: "network_error"; readonly cause: string; readonly connected: boolean };

export interface CallAttemptOptions {
  readonly url: URL;
  readonly token: string;
  readonly body: string;
  /** Whether to request the response as an event stream, in which the server sends heartbeats. */
  readonly streamed: boolean;
  /** The maximum time without data from the server. */
  readonly idleTimeoutMs: number;
  readonly signal: AbortSignal | undefined;
  onHeartbeat(): void;
}

export async function attemptApiCall(
  { url, token, body, streamed, idleTimeoutMs, signal, onHeartbeat }: CallAttemptOptions,
): Promise<CallAttemptOutcome> {
  const controller = new AbortController();
  const abort = (): void => controller.abort(new Error("timed out"));
  let timer = setTimeout(abort, idleTimeoutMs);
  signal?.addEventListener("abort", abort);
  try {
    signal?.throwIfAborted();
    const response = await fetch(url, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        accept: streamed ? "text/event-stream" : "application/json",
        ...token && { authorization: `Bearer ${token}` },
      },
      body,
      // Do not follow redirects, which could send the token to another host.
      redirect: "manual",
      signal: controller.signal,
    });
    const isStream = response.headers.get("content-type")?.startsWith("text/event-stream");
    let text = "";
    // Deno drops the abort signal of a `fetch` when its request is garbage-collected, so also pass it to the body read.
    for await (
      const chunk of response.body?.pipeThrough(new TextDecoderStream(), { signal: controller.signal }) ?? []
    ) {
      text += chunk;
      clearTimeout(timer);
      timer = setTimeout(abort, idleTimeoutMs);
      if (isStream) onHeartbeat();
    }
    return parseCallResponse(response.status, isStream ? text.match(/^data: (.*)$/m)?.[1] ?? "" : text);
  } catch (error) {
    const causes = formatCauseChain(error);
    const cause = String(causes.split(": ").at(-1)).replace(/ \(os error \d+\)/, "");
    return { kind: "network_error", cause, connected: !/\(Connect\)|connect error|dns error/.test(causes) };
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}

function parseCallResponse(status: number, text: string): CallAttemptOutcome {
  try {
    const { result, error } = JSON.parse(text);
    if (status === 200 && result !== undefined) return { kind: "result", result: result ?? undefined };
    // A hosting platform's errors can have the same JSON structure, but rarely a snake_case `code`.
    if (/^[a-z][a-z\d_]*$/.test(error.code ?? "") && typeof error.message === "string") {
      return { kind: "app_error", status, code: error.code, message: error.message };
    }
  } catch { /* `text` is not an mcpmessage response. */ }
  return { kind: "http_error", status };
}

function formatCauseChain(error: unknown): string {
  const { message } = toAppError(error);
  return error instanceof Error && error.cause ? `${message}: ${formatCauseChain(error.cause)}` : message;
}
