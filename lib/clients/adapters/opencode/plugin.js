// Written by "mcpmessage setup", which also replaces and removes it.
// Reports each session's tool calls, prompts and activity to the mcpmessage server, and starts a turn on a wake request.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/** The maximum time that a prompt waits for the server's hook response. */
const HOOK_TIMEOUT_MS = 4_000;
const STATUS_POLL_INTERVAL_MS = 100;
/** A session counts as blocked if opencode delays the retry of a failed request by at least this time. */
const BLOCKING_RETRY_DELAY_MS = 60_000;
/** The hook event for each event type of opencode 2. */
const ACTIVITY_EVENTS = new Map([
  ["session.step.started", "Busy"],
  ["session.execution.succeeded", "Idle"],
  ["session.execution.interrupted", "Idle"],
  ["session.execution.failed", "Failure"],
]);

/** Listens on a socket that only the current OS user can access. `send` writes to the oldest open connection. */
function listen(onMessage) {
  const directory = mkdtempSync(join(tmpdir(), "mcpmessage-"));
  const path = process.platform === "win32" ? `\\\\.\\pipe\\mcpmessage-${randomUUID()}` : join(directory, "plugin");
  const sockets = new Set();
  const connected = Promise.withResolvers();
  const listener = createServer((socket) => {
    sockets.add(socket.unref().on("close", () => sockets.delete(socket)));
    createInterface({ input: socket }).on("error", () => {}).on("line", (line) => onMessage(JSON.parse(line)));
    connected.resolve();
  }).listen(path).unref();

  function close() {
    listener.close();
    rmSync(directory, { recursive: true, force: true });
    process.off("exit", close);
  }
  process.on("exit", close);

  const write = (message) => [...sockets][0]?.write(`${JSON.stringify(message)}\n`);
  return { path, close, send: (message) => connected.promise.then(() => write(message)) };
}

/**
 * Returns the plugin's hook protocol endpoint. `wakeSession` starts a turn; `isConnected` checks the server's status.
 */
function createChannel({ directory, wakeSession, isConnected }) {
  const pendingHooks = new Map();
  const lastActivityEvents = new Map();
  let activityReports = Promise.resolve();
  const socket = listen(({ id, session, text }) => id ? pendingHooks.get(id)?.(text) : wakeSession(session, text));

  async function callHook(hook_event_name, session_id, fields) {
    if (!await isConnected()) return undefined;
    const [id, { promise, resolve }] = [randomUUID(), Promise.withResolvers()];
    const timer = setTimeout(resolve, HOOK_TIMEOUT_MS);
    pendingHooks.set(id, resolve);
    socket.send({ id, hook_event_name, session_id, cwd: directory, ...fields });
    return await promise.finally(() => (clearTimeout(timer), pendingHooks.delete(id)));
  }

  /** Reports in order, and omits a repeated `eventName`, because opencode emits its status before each request. */
  function reportActivity(sessionID, eventName, error) {
    if (lastActivityEvents.get(sessionID) === eventName) return;
    lastActivityEvents.set(sessionID, eventName);
    const fields = { error: [error?.type, error?.name, error?.status, error?.statusCode, error?.message].join(" ") };
    activityReports = activityReports.then(() => callHook(eventName, sessionID, fields)).catch(() => {});
  }

  return {
    close: socket.close,
    reportActivity,
    reportRetry(sessionID, retryAt, error) {
      if (retryAt - Date.now() >= BLOCKING_RETRY_DELAY_MS) reportActivity(sessionID, "Failure", error);
    },
    configureServer(server) {
      server.environment = { ...server.environment, MCPMESSAGE_PLUGIN_SOCKET: socket.path };
    },
    /** Returns the text to add to the model's context. */
    async reportPrompt(sessionID, prompt, isNew) {
      return [
        isNew && await callHook("SessionStart", sessionID),
        await callHook("UserPromptSubmit", sessionID, { prompt }),
      ].filter(Boolean).join("\n");
    },
    reportEnd(sessionID) {
      lastActivityEvents.delete(sessionID);
      callHook("SessionEnd", sessionID).catch(() => {});
    },
  };
}

/** The entry point for opencode 1. */
function createHooks({ client, directory }) {
  /** The agent and model of each session's last prompt. A wake reuses them, to prevent privilege escalation. */
  const sessions = new Map();
  const channel = createChannel({
    directory,
    wakeSession(id, text) {
      if (!sessions.has(id)) return;
      const body = { ...sessions.get(id), parts: [{ type: "text", text }] };
      client.session.promptAsync({ path: { id }, body }).catch(() => {});
    },
    // The status request also starts the servers, which opencode otherwise starts on first use.
    isConnected: async () => (await client.mcp.status()).data?.mcpmessage?.status === "connected",
  });
  const isSubAgent = async (id) => Boolean((await client.session.get({ path: { id } })).data?.parentID);

  return {
    dispose: channel.close,
    config({ mcp }) {
      if (mcp?.mcpmessage) channel.configureServer(mcp.mcpmessage);
    },
    async "chat.message"({ sessionID, variant }, { message: { id: messageID, agent, model }, parts }) {
      const isNew = !sessions.has(sessionID);
      if (isNew && await isSubAgent(sessionID)) return;
      sessions.set(sessionID, { agent, model, variant });
      const text = await channel.reportPrompt(sessionID, parts.map(({ text }) => text).join("\n"), isNew);
      // opencode sorts message parts by id.
      const id = `${parts.at(-1)?.id ?? "prt_"}m`;
      if (text) parts.push({ id, sessionID, messageID, type: "text", text, synthetic: true });
    },
    "tool.execute.before"({ tool, sessionID }, { args }) {
      if (!tool.startsWith("mcpmessage_")) return;
      const mcpmessage_session = sessions.has(sessionID) ? sessionID : undefined;
      // `toJSON` adds the session id only to the serialized call. A plain argument would be stored in the conversation
      // and consume tokens.
      Object.defineProperty(args, "toJSON", { value: () => ({ ...args, mcpmessage_session }), configurable: true });
    },
    event({ event: { type, properties } }) {
      if (type === "session.deleted" && sessions.delete(properties.info.id)) channel.reportEnd(properties.info.id);
      const { sessionID, status, error } = properties ?? {};
      if (!sessions.has(sessionID)) return;
      if (type === "session.error" && error?.name !== "MessageAbortedError") {
        channel.reportActivity(sessionID, "Failure", { name: error?.name, ...error?.data });
      } else if (type === "session.status") {
        if (status.type === "retry") channel.reportRetry(sessionID, status.next, status);
        else channel.reportActivity(sessionID, status.type === "idle" ? "Idle" : "Busy");
      }
    },
  };
}

/**
 * The entry point for opencode 2, whose sessions retain their agent and model, and whose tool calls carry the session
 * id.
 */
async function registerHooks({ event, location, mcp, session }) {
  const sessionIds = new Set();
  const getStatus = async () => (await mcp.list()).data.find(({ name }) => name === "mcpmessage")?.status.status;
  const channel = createChannel({
    directory: location.directory,
    wakeSession(sessionID, text) {
      if (sessionIds.has(sessionID)) session.prompt({ sessionID, text }).catch(() => {});
    },
    async isConnected() {
      // opencode's MCP startup timeout bounds this loop.
      while (await getStatus() === "pending") await sleep(STATUS_POLL_INTERVAL_MS);
      return await getStatus() === "connected";
    },
  });

  await mcp.transform((servers) =>
    servers.update("mcpmessage", (server) => {
      channel.configureServer(server);
      server.codemode ??= false;
    })
  );
  await session.hook("prompt", async ({ sessionID, prompt }) => {
    const isNew = !sessionIds.has(sessionID);
    if (isNew && (await session.get({ sessionID })).parentID) return;
    sessionIds.add(sessionID);
    const text = await channel.reportPrompt(sessionID, prompt.text, isNew);
    if (text) await session.synthetic({ sessionID, text, delivery: "steer", resume: false });
  });
  (async () => {
    for await (const { type, data } of event.subscribe()) {
      if (type === "session.deleted" && sessionIds.delete(data.sessionID)) channel.reportEnd(data.sessionID);
      if (!sessionIds.has(data?.sessionID)) continue;
      if (type === "session.retry.scheduled") channel.reportRetry(data.sessionID, data.at, data.error);
      if (ACTIVITY_EVENTS.has(type)) channel.reportActivity(data.sessionID, ACTIVITY_EVENTS.get(type), data.error);
    }
  })().catch(() => {});
  return channel.close;
}

export default { id: "mcpmessage", server: createHooks, setup: registerHooks };
