// A scripted Messages API on loopback.

export const createTextResponse = (text, stop_reason = "end_turn") => ({
  content: [{ type: "text", text }],
  stop_reason,
});

/** A response that calls tools, each given as `[name, input]`. */
export const createToolUseResponse = (...tools) => ({
  content: tools.map(([name, input], index) => ({ type: "tool_use", id: `toolu_${name}_${index}`, name, input })),
  stop_reason: "tool_use",
});

export const createErrorResponse = (status, message, headers = { "retry-after-ms": "1" }) =>
  Response.json({ type: "error", error: { type: "api_error", message } }, { status, headers });

/**
 * Answers each request with the next step of the script: a message's fields, a `Response`, or a function that gives
 * one. A token is one character of a message's text or tool results, so that a test can tell what the counts must be.
 */
export function startMockMessagesApi(sandbox, script, { counting = true } = {}) {
  const requests = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const body = await request.json();
    const input_tokens = body.messages
      .flatMap(({ content }) => typeof content === "string" ? content : content.map((block) => block.content ?? ""))
      .join("").length;
    if (new URL(request.url).pathname.endsWith("/count_tokens")) {
      return counting ? Response.json({ input_tokens }) : createErrorResponse(404, "Not found");
    }
    const next = script[requests.length] ?? createErrorResponse(400, "The script has ended");
    requests.push({ ...body, headers: new Headers(request.headers), input_tokens });
    const step = typeof next === "function" ? await next() : next;
    if (step instanceof Response) return step;
    const usage = { input_tokens, output_tokens: 7 };
    return Response.json({ id: "msg_1", type: "message", role: "assistant", model: body.model, usage, ...step });
  });
  sandbox.defer(() => server.shutdown());
  return { requests, url: `http://127.0.0.1:${server.addr.port}` };
}
