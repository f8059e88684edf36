// @ts-types="@modelcontextprotocol/sdk/client/index"
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import { CallToolResultSchema, ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import { AppError, toAppError } from "../util/app_error.ts";
import { VERSION } from "../version.ts";
import { ChildProcessTransport, ServerLaunchOptions } from "./child_process_transport.ts";

export type { ServerLaunchOptions };

export interface ToolDefinition {
  readonly name: string;
  readonly description?: string;
  readonly inputSchema: { readonly type: "object"; readonly [keyword: string]: unknown };
}

export interface McpToolResult {
  readonly text: string;
  readonly isError: boolean;
}

/** A connection to an MCP server. Methods throw an `AppError` with code `server_failed` if the server has exited. */
export interface McpConnection {
  readonly instructions: string | undefined;
  listTools(): Promise<ToolDefinition[]>;
  /** A call that the server rejects, such as one to an unknown tool, returns a result with `isError` set. */
  callTool(name: string, args: Record<string, unknown>, meta?: Record<string, unknown>): Promise<McpToolResult>;
  /** Ends the server's process. */
  close(): Promise<void>;
}

/** Starts an MCP server as a subprocess and completes the handshake as client `name` within `startTimeoutMs`. */
export async function connectStdioServer(
  launch: ServerLaunchOptions,
  name = "mcpmessage",
  startTimeoutMs?: number,
): Promise<McpConnection> {
  const transport = new ChildProcessTransport(launch);
  const throwServerError = (error: unknown): never => {
    throw new AppError(
      "server_failed",
      `The MCP server failed: ${transport.stderr.trim() || toAppError(error).message}`,
    );
  };

  const client = new Client({ name, version: VERSION });
  await client.connect(transport, { timeout: startTimeoutMs }).catch(throwServerError);
  return {
    instructions: client.getInstructions(),
    listTools: async () => (await client.listTools().catch(throwServerError)).tools,
    async callTool(name, args, _meta) {
      try {
        const request = { method: "tools/call", params: { name, arguments: args, _meta } };
        const { content, isError = false } = await client.request(request, CallToolResultSchema);
        return { text: content.flatMap((block) => block.type === "text" ? [block.text] : []).join("\n"), isError };
      } catch (error) {
        const rejected = error instanceof McpError && error.code !== ErrorCode.ConnectionClosed;
        return rejected ? { text: error.message, isError: true } : throwServerError(error);
      }
    },
    close: () => client.close(),
  };
}
