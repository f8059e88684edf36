// @ts-types="@modelcontextprotocol/sdk/shared/protocol"
import { Protocol, type RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import * as mcp from "@modelcontextprotocol/sdk/types.js";
import type * as z from "zod";
import type { ToolCall } from "../clients/client_adapter.ts";
import type { AttachmentContext } from "../data/files/attach.ts";
import { withClient } from "../mail/model/call_context.ts";
import type { CallOptions, MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { buildJsonSchema, isBlockingCall } from "../tools/arguments.ts";
import { stringifyResult } from "../tools/result_json.ts";
import { callTool, type OutputStyle, type ToolContext } from "../tools/tool.ts";
import type { ToolCatalog } from "../tools/toolsets.ts";
import { VERSION } from "../version.ts";
import { startProgressNotifications } from "./progress_notifications.ts";
import { parseRequest, toMcpError } from "./request_errors.ts";
import { SubagentTracker } from "./subagent_tracker.ts";

const INBOX_URI = "mcpmessage://inbox";
const RESOURCE_NOT_FOUND = -32002;
const MAX_ID_CHARS = 200;

type HandlerExtra = RequestHandlerExtra<mcp.ServerRequest, mcp.ServerNotification>;
type RequestHandler<Request> = (request: Request, extra: HandlerExtra) => mcp.ServerResult | Promise<mcp.ServerResult>;

export interface McpServerOptions extends OutputStyle {
  readonly toolCatalog: ToolCatalog;
  readonly mailboxClient: MailboxClient;
  readonly files?: AttachmentContext;
  /** Called with the client's name, before `initialize` is answered. */
  onInitialize?(client: string, capabilities: mcp.ClientCapabilities): void | Promise<void>;
  onSubscribe?(): void;
  /** Called at the start of each tool call, for a connection that routes calls to different sessions or directories. */
  route?(call: ToolCall): Promise<ToolCallRoute>;
}

/** The mailbox client, attachment context and arguments for one tool call. */
export interface ToolCallRoute extends Pick<McpServerOptions, "mailboxClient" | "files"> {
  readonly readConversation?: ToolContext["readConversation"];
  readonly args: Readonly<Record<string, unknown>>;
  onEnd?(): void;
}

/** Formats a JSON-RPC request id as the call id that the mailbox stores. */
export function formatCallId(id: mcp.RequestId): string {
  return JSON.stringify(id).slice(0, MAX_ID_CHARS);
}

/**
 * The MCP server of one connection. Extends the SDK's `Protocol`, because the SDK's `Server` loads a JSON Schema
 * compiler for unused features, which takes longer than the rest of the startup.
 */
export class MailServer extends Protocol<mcp.ServerRequest, mcp.ServerNotification, mcp.ServerResult> {
  readonly #options: McpServerOptions;
  readonly #subagents = new SubagentTracker();
  readonly #handlersByMethod = new Map<string, RequestHandler<unknown>>();

  constructor(options: McpServerOptions) {
    super();
    this.#options = options;
    const { toolCatalog } = options;
    this.fallbackRequestHandler = async (request, extra) => {
      const handler = this.#handlersByMethod.get(request.method);
      if (!handler) throw new mcp.McpError(mcp.ErrorCode.MethodNotFound, "Method not found");
      return await handler(request, extra);
    };
    // Replaces the SDK's handler, which ignores the request ids 0 and "".
    this.setNotificationHandler(mcp.CancelledNotificationSchema, ({ params }) => {
      this["_requestHandlerAbortControllers"].get(params.requestId)?.abort(params.reason);
    });
    this.#registerHandler(mcp.InitializeRequestSchema, async ({ params }) => {
      const { clientInfo, protocolVersion, capabilities } = params;
      await options.onInitialize?.(clientInfo.name.slice(0, MAX_ID_CHARS), capabilities);
      const isSupportedVersion = mcp.SUPPORTED_PROTOCOL_VERSIONS.includes(protocolVersion);
      return {
        protocolVersion: isSupportedVersion ? protocolVersion : mcp.LATEST_PROTOCOL_VERSION,
        capabilities: { tools: {}, ...toolCatalog.hasMail && { resources: { subscribe: true } } },
        serverInfo: { name: "mcpmessage", version: VERSION },
        instructions: toolCatalog.instructions,
      };
    });
    this.#registerHandler(mcp.ListToolsRequestSchema, () => ({
      tools: toolCatalog.tools.filter(({ description }) => description).map((
        { name, description, input, annotations, meta },
      ) => (
        {
          name,
          description: typeof description === "function" ? description(toolCatalog.maxWait) : description,
          inputSchema: buildJsonSchema(input),
          // Mail can reach other users and start agents. A tool without recipients stays within the mailbox.
          annotations: { openWorldHint: "to" in input.shape, ...annotations },
          _meta: meta,
        }
      )),
    }));
    this.#registerHandler(mcp.CallToolRequestSchema, ({ params }, extra) => this.#callTool(params, extra));
    if (toolCatalog.hasMail) this.#registerInboxResource();
  }

  notifyInboxChanged(): Promise<void> {
    return this.notification({ method: "notifications/resources/updated", params: { uri: INBOX_URI } });
  }

  /** Replaces `setRequestHandler`, which reports invalid parameters as an internal error with Zod's JSON output. */
  #registerHandler<Request>(
    schema: z.ZodType<Request> & { shape: { method: z.ZodLiteral<string> } },
    handler: RequestHandler<Request>,
  ): void {
    this.#handlersByMethod.set(
      schema.shape.method.value,
      (request, extra) => handler(parseRequest(schema, request), extra),
    );
  }

  async #callTool(params: mcp.CallToolRequest["params"], extra: HandlerExtra): Promise<mcp.CallToolResult> {
    const { toolCatalog, mailboxClient, output, packed, files, route } = this.#options;
    const tool = toolCatalog.tools.find(({ name }) => name === params.name);
    if (!tool) {
      throw new mcp.McpError(
        mcp.ErrorCode.InvalidParams,
        `There is no tool ${JSON.stringify(params.name.slice(0, 80))}.`,
      );
    }
    // Codex sends its conversation id as `threadId` with every call.
    const thread = params._meta?.threadId;
    if (typeof thread === "string") {
      mailboxClient.context = withClient(mailboxClient.context, { conversation: thread.slice(0, MAX_ID_CHARS) });
    }

    const { args, onEnd, ...target }: ToolCallRoute = route
      ? await route(params)
      : { mailboxClient, files, args: params.arguments ?? {} };
    const progress = isBlockingCall(args) ? startProgressNotifications(extra) : undefined;
    const call = {
      ...getCallOptions(extra),
      maxWait: toolCatalog.maxWait,
      onProgress: progress?.onProgress,
      subagentId: this.#subagents.resolveSubagentId(tool, params),
    };
    const { text, image, isError } = await callTool(tool, { ...target, output, packed, call }, args);
    progress?.[Symbol.dispose]();
    onEnd?.();
    return { content: [{ type: "text", text }, ...image ? [{ type: "image", ...image } as const] : []], isError };
  }

  #registerInboxResource(): void {
    const { mailboxClient, onSubscribe } = this.#options;
    const runInboxRequest = async <T>(uri: string, work: () => Promise<T>): Promise<T> => {
      if (uri !== INBOX_URI) throw new mcp.McpError(RESOURCE_NOT_FOUND, `The only resource is ${INBOX_URI}.`);
      return await work().catch((error) => {
        throw toMcpError(error);
      });
    };
    const subscribe = (uri: string, subscribed: boolean): Promise<mcp.EmptyResult> =>
      runInboxRequest(uri, async () => {
        await mailboxClient.call(operations.subscribe, { subscribed });
        onSubscribe?.();
        return {};
      });
    const resource = { uri: INBOX_URI, mimeType: "application/json" };
    this.#registerHandler(mcp.ListResourcesRequestSchema, () => ({
      resources: [{ ...resource, name: "inbox", description: "This chat's unread mail. Reading it marks nothing." }],
    }));
    this.#registerHandler(mcp.ListResourceTemplatesRequestSchema, () => ({ resourceTemplates: [] }));
    this.#registerHandler(mcp.ReadResourceRequestSchema, ({ params }) =>
      runInboxRequest(params.uri, async () => ({
        contents: [{ ...resource, text: stringifyResult(await mailboxClient.call(operations.inbox, { peek: true })) }],
      })));
    this.#registerHandler(mcp.SubscribeRequestSchema, ({ params }) => subscribe(params.uri, true));
    this.#registerHandler(mcp.UnsubscribeRequestSchema, ({ params }) => subscribe(params.uri, false));
  }

  // No-ops: the server uses only capabilities that the client declared, and declares every capability that it handles.
  protected assertCapabilityForMethod(): void {}
  protected assertNotificationCapability(): void {}
  protected assertRequestHandlerCapability(): void {}
  protected assertTaskCapability(): void {}
  protected assertTaskHandlerCapability(): void {}
}

/** The SDK's `signal` aborts on cancellation. Over HTTP, the signal in `authInfo` also aborts on disconnection. */
function getCallOptions({ requestId, signal, authInfo }: HandlerExtra): CallOptions {
  const connection = authInfo?.extra?.signal;
  return { id: formatCallId(requestId), signal: connection instanceof AbortSignal ? connection : signal };
}
