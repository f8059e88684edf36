// opencode as its terminal and desktop interfaces use it: one server with many sessions.
import assert from "node:assert/strict";
import { join } from "node:path";
import { collectLines } from "../support/lines.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";
import { spawnClient, writeFile } from "./drivers.ts";

/** Before it loads any plugin, opencode fetches a package unless an earlier start has left these. Ours needs none. */
export function stubPluginPackage(sandbox) {
  const directory = join(sandbox.home, ".config/opencode");
  const lock = { packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } };
  writeFile(join(directory, "package-lock.json"), JSON.stringify(lock));
  Deno.mkdirSync(join(directory, "node_modules"));
}

/** Starts `opencode serve`. `sendRequest` sends a GET request, or a POST request if it is given a body. */
async function startServer(sandbox) {
  const child = spawnClient(sandbox, "opencode", ["serve", "--port", "0"], { OPENCODE_SERVER_PASSWORD: "dummy" });
  const address = /http:\/\/[\d.:]+/;
  const [url] = (await withTimeout(collectLines(child.stdout).find(address), "opencode to listen", 60_000)).match(
    address,
  );

  async function sendRequest(path, body) {
    const headers = { "content-type": "application/json", "authorization": `Basic ${btoa("opencode:dummy")}` };
    const response = await fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, `${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  async function quit() {
    child.kill();
    await child.status;
  }

  return { sendRequest, quit };
}

export async function startOpencodeServer(sandbox, model) {
  const { sendRequest, quit } = await startServer(sandbox);
  return {
    quit,
    session: async () => (await sendRequest("/session", { title: "A session" })).id,
    type: (session, text, agent) =>
      sendRequest(`/session/${session}/prompt_async`, { agent, parts: [{ type: "text", text }] }),
    async endTurn() {
      await model.endTurn();
      await waitUntil(
        async () => Object.keys(await sendRequest("/session/status")).length === 0,
        "opencode to become idle",
      );
    },
    /** Returns the agent of each turn in a session. */
    listTurnAgents: async (session) =>
      (await sendRequest(`/session/${session}/message`)).filter(({ info }) => info.role === "user")
        .map(({ info }) => info.agent),
  };
}

/** The same interface for opencode 2. */
export async function startOpencode2Server(sandbox, model) {
  const { sendRequest, quit } = await startServer(sandbox);
  const callApi = async (path, body) => (await sendRequest(`/api/session${path}`, body)).data;
  return {
    quit,
    session: async () => (await callApi("", { title: "A session", location: { directory: sandbox.project } })).id,
    async type(session, text, agent) {
      await callApi(`/${session}/agent`, { agent });
      await callApi(`/${session}/prompt`, { text });
    },
    async endTurn() {
      await model.endTurn();
      await waitUntil(async () => Object.keys(await callApi("/active")).length === 0, "opencode to become idle");
    },
    listTurnAgents: async (session) =>
      (await callApi(`/${session}/message`)).filter(({ finish }) => finish === "stop").map(({ agent }) => agent),
  };
}
