// A mock model on loopback that a scenario scripts, one request at a time.
import { withTimeout } from "../support/timeouts.ts";
import { MODEL_APIS } from "./model_apis.ts";

/** A client can take long to start on a loaded machine. */
const REQUEST_TIMEOUT_MS = 60_000;

export function startMockModel(sandbox, title) {
  const pending = [];
  let arrival = Promise.withResolvers();
  let failure;
  const firstFailure = Promise.withResolvers();
  const control = new AbortController();
  sandbox.defer(() => control.abort());

  const options = { hostname: "127.0.0.1", port: 0, signal: control.signal, onListen() {} };
  const { addr } = Deno.serve(options, async (request) => {
    const api = MODEL_APIS.find(({ route }) => route.test(new URL(request.url).pathname));
    if (!api || request.method !== "POST") return Response.json({}, { status: 404 });
    const body = await request.json();
    if (failure) {
      firstFailure.resolve();
      return createErrorResponse(failure);
    }
    const answer = api.isTurn(body) ? await holdRequest(getNewText(api, body), body) : { text: "A title" };
    const stream = (answer.events ?? api.events(answer, body))
      .map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${formatEventData(event)}\n\n`);
    return new Response(stream.join(""), { headers: { "content-type": "text/event-stream" } });
  });

  function holdRequest(text, body) {
    // Shown when the scenario fails.
    console.log(`${title} is told: ${text.slice(-700)}\n`);
    return new Promise((answer) => {
      pending.push({ text, body, answer });
      arrival.resolve();
      arrival = Promise.withResolvers();
    });
  }

  /** Waits for the client's request without a timeout, and returns its content since the model's last response. */
  async function listen() {
    while (pending.length === 0) await arrival.promise;
    return pending[0].text;
  }

  const hear = () => withTimeout(listen(), `a request from ${title}`, REQUEST_TIMEOUT_MS);

  async function answer(step) {
    await hear();
    pending.shift().answer(step);
  }

  return {
    url: `http://127.0.0.1:${addr.port}`,
    listen,
    hear,
    /** Answers the pending request with raw server-sent `events`, or with an answer as model_apis.ts describes it. */
    answer,
    /** The JSON body of the request that waits. */
    getRequestBody: () => hear().then(() => pending[0].body),
    /** Every string in the request that waits, with the whole conversation and the tools. */
    heardInAll: () => hear().then(() => collectStrings(pending[0].body).join("\n")),
    /**
     * Fails each request with HTTP status `code`, until it is called without an argument. The response has `headers`
     * and `body` (a string or JSON). The default body is `{ error }` with the other properties, such as `message`.
     */
    failWith: (error) => void (failure = error),
    /** Resolves when `failWith` has failed a request. */
    firstFailure: firstFailure.promise,
    /** Drops the requests of a client that has been ended. */
    forget: () => void pending.splice(0),
    /** Whether the client is waiting for an answer. */
    isAsked: () => pending.length > 0,
    /** Calls a tool, named without its prefix, and returns the model's next input. */
    async call(tool, args = {}) {
      await answer({ tool: `mcpmessage_${tool}`, args });
      return await hear();
    },
    endTurn: (text = "Finished.") => answer({ text }),
  };
}

/** Escapes U+2028 and U+2029, at which a client's own parser of server-sent events may split a line. */
function formatEventData(event) {
  return JSON.stringify(event).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
}

function createErrorResponse({ headers, body, ...error }) {
  const options = { status: error.code, headers };
  return typeof body === "string" ? new Response(body, options) : Response.json(body ?? { error }, options);
}

function getNewText(api, body) {
  const items = api.items(body);
  return collectStrings(items.slice(items.findLastIndex(api.isModels) + 1)).join("\n");
}

function collectStrings(value) {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(collectStrings) : [];
}
