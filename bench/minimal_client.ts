// Streamable HTTP with nothing but fetch. The SDK's client costs more CPU a call than the server that it would load.
import assert from "node:assert/strict";

const PROTOCOL = "2025-11-25";

/** Opens a session with a registered name. As with the SDK's client, a call returns the text or throws the error. */
export async function connectMinimalChat(sandbox, server, name) {
  const url = `${server.url}/mcp`;
  const headers = {
    authorization: `Bearer ${server.token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
  };
  let lastId = 0;

  async function postMessage(message) {
    const response = await fetch(url, {
      method: "POST",
      headers,
      body: JSON.stringify({ jsonrpc: "2.0", ...message }),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`HTTP ${response.status}: ${text}`);
    return { response, text };
  }

  async function call(tool, args) {
    const id = ++lastId;
    const { text } = await postMessage({
      id,
      method: "tools/call",
      params: { name: `mcpmessage_${tool}`, arguments: args },
    });
    // The result is the last event of a stream, or the whole JSON response.
    const answer = JSON.parse(text.slice(text.lastIndexOf("\ndata:") + 1).replace(/^data:/, ""));
    if (answer.id !== id || !answer.result || answer.result.isError) throw new Error(`${tool} failed: ${text}`);
    return answer.result.content[0].text;
  }

  /** Opens the stream for notifications, which the SDK's client keeps open too. A server may decline it. */
  async function listen() {
    const response = await fetch(url, { headers });
    assert.ok(response.ok || response.status === 405, `HTTP ${response.status} for the notification stream`);
    sandbox.defer(() => response.body.cancel().catch(() => {}));
  }

  const hello = { protocolVersion: PROTOCOL, capabilities: {}, clientInfo: { name: "lean", version: "1.0.0" } };
  const { response } = await postMessage({ id: 0, method: "initialize", params: hello });
  headers["mcp-session-id"] = response.headers.get("mcp-session-id");
  headers["mcp-protocol-version"] = PROTOCOL;
  await postMessage({ method: "notifications/initialized" });
  await call("register_chat", { name });
  return { name, listen, send: (args) => call("send", args), inbox: (args) => call("inbox", args) };
}
