// Load generators that overload a test's server with one chat token, for tests, the soak and the benchmark.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { MAX_CALLS_PER_SECOND } from "../../lib/limits.ts";
import { createToken, createToolCallRequest, INITIALIZE_REQUEST, sendHttpRequest } from "./http.ts";

/** Returns an array of records whose JSON has approximately the given size. */
export function generateRecords(bytes) {
  const createRecord = (id) => ({ id, name: `name ${id}`, tags: ["a", "b"], paid: id % 3 === 0, total: id % 97 });
  return Array.from(
    { length: bytes / (JSON.stringify(createRecord(bytes >> 6)).length + 1) },
    (_, id) => createRecord(id),
  );
}

/** Creates a token and a registered session. `flood` resolves to the call count for "ok" and for each error code. */
export async function connectLoadChat(server, name) {
  const token = await createToken(server, name);
  const opened = await sendHttpRequest(server, "/mcp", { token, body: INITIALIZE_REQUEST });
  await opened.text();
  const session = opened.headers.get("mcp-session-id");

  /** `args` is a Blob of JSON, so that all calls of a load share one copy. */
  async function postToolCall(tool, args) {
    const [head, tail] = JSON.stringify(createToolCallRequest(`mcpmessage_${tool}`, "ARGS")).split('"ARGS"');
    const response = await fetch(`${server.url}/mcp?output=json`, {
      method: "POST",
      body: new Blob([head, args, tail]),
      headers: {
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
        authorization: `Bearer ${token}`,
        "mcp-session-id": session,
      },
    });
    const text = await response.text();
    if (!response.ok) return { error: { code: `HTTP ${response.status}` } };
    return JSON.parse(JSON.parse(text.slice(text.indexOf("{"))).result.content[0].text);
  }

  async function call(tool, args) {
    const result = await postToolCall(tool, JSON.stringify(args));
    assert.equal(result.error, undefined);
    return result;
  }

  async function flood(count, tool, args) {
    const blob = new Blob([JSON.stringify(args)]);
    // A server that rejects a request without reading it may close the connection during the upload.
    const callForOutcome = () => postToolCall(tool, blob).then(({ error }) => error?.code ?? "ok", () => "closed");
    const outcomes = await Promise.all(Array.from({ length: count }, callForOutcome));
    return Object.fromEntries([...Map.groupBy(outcomes, String)].map(([code, same]) => [code, same.length]));
  }

  await call("register_chat", { name });
  return { name, token, session, call, flood };
}

/** Each prepares a load of `count` calls with `bytes` of data, and returns a function that starts it. */
export const LOAD_GENERATORS = {
  async queries(greedy, { count, bytes }) {
    const { id } = await greedy.call("send", { to: "human", text: "large", data: generateRecords(bytes) });
    return () => greedy.flood(count, "read", { id, query: "map(.total) | sum()" });
  },
  sends(greedy, { count, bytes }) {
    const data = generateRecords(bytes);
    return () => greedy.flood(count, "send", { to: "human", text: "large", data });
  },
  /** Each call loads a full page of long messages, of which only one fits in its result. */
  async pages(greedy, { count, bytes }) {
    for (let sent = 0; sent < bytes; sent += 50_000) {
      await greedy.call("send", { to: greedy.name, text: "é€".repeat(10_000) });
      await sleep(1000 / MAX_CALLS_PER_SECOND);
    }
    return () => greedy.flood(count, "inbox", { view: "all", limit: 200 });
  },
  waits: (greedy, { count, bytes }) => () => greedy.flood(count, "inbox", { wait: 2, unknown: "x".repeat(bytes) }),
};
