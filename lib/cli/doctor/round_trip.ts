import { join } from "node:path";
import type { Environment } from "../../util/environment.ts";
import { delay } from "../../util/async.ts";
import { connectStdioServer, type McpConnection } from "../../mcp/client.ts";
import { AppError } from "../../util/app_error.ts";
import { createMinimalEnvironment } from "./test_environment.ts";

const WAIT_SECONDS = 10;
/** Lets the requester enter its long poll first, so that the reply has to wake it. */
const REPLY_DELAY_MS = 50;
/** A slower delivery indicates polling instead of a change notification. */
export const SLOW_DELIVERY_THRESHOLD_MS = 500;

/**
 * Exchanges a message and a reply between two server processes on a new mailbox in `directory`. Returns the reply's
 * latency in ms, or throws if the exchange fails.
 */
export async function measureRoundTrip(
  program: readonly string[],
  shellEnv: Environment,
  directory: string,
): Promise<number> {
  const command = [...program, "--db", join(directory, "mail.kv"), "--output", "json"];
  const env = { ...createMinimalEnvironment(shellEnv), MCPMESSAGE_TRIAL: directory };
  const servers: McpConnection[] = [];
  try {
    for (const name of ["asker", "answerer"]) {
      servers.push(await connectStdioServer({ command, env, cwd: directory }));
      await callTool(servers.at(-1)!, "register_chat", { name });
    }
    const latencyMs = await exchangeMessages(servers[0], servers[1]);
    // Retry once: load causes an occasional delay, whereas missing change notifications delay every exchange.
    return latencyMs > SLOW_DELIVERY_THRESHOLD_MS ? await exchangeMessages(servers[0], servers[1]) : latencyMs;
  } finally {
    await Promise.all(servers.map((server) => server.close()));
  }
}

async function exchangeMessages(requester: McpConnection, responder: McpConnection): Promise<number> {
  async function sendAndAwaitReply(): Promise<number> {
    const { reply } = await callTool(requester, "send", { to: "answerer", text: "ping", wait: WAIT_SECONDS });
    if (reply?.text !== "pong") throw new AppError("round_trip", `No answer arrived in ${WAIT_SECONDS} s.`);
    return performance.now();
  }

  async function receiveAndReply(): Promise<number> {
    const { messages } = await callTool(responder, "inbox", { wait: WAIT_SECONDS });
    await delay(REPLY_DELAY_MS);
    const sentAt = performance.now();
    await callTool(responder, "send", { reply_to: messages?.[0]?.id, text: "pong" });
    return sentAt;
  }

  const [arrivedAt, sentAt] = await Promise.all([sendAndAwaitReply(), receiveAndReply()]);
  return Math.round(arrivedAt - sentAt);
}

async function callTool(server: McpConnection, tool: string, args: Record<string, unknown>) {
  const { text, isError } = await server.callTool(`mcpmessage_${tool}`, args);
  if (isError) throw new AppError("round_trip", `mcpmessage_${tool} failed: ${text}`);
  return JSON.parse(text) as { reply?: { text: string }; messages?: { id: number }[] };
}
