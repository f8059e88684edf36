// @ts-types="@modelcontextprotocol/sdk/server/webStandardStreamableHttp"
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
// @ts-types="@modelcontextprotocol/sdk/shared/mediaType"
import { isJsonContentType } from "@modelcontextprotocol/sdk/shared/mediaType.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import { isJSONRPCRequest, SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/sdk/types.js";

/** Passes the messages of one HTTP request to a server, and the server's responses to the client. */
export type HttpExchange = Pick<
  WebStandardStreamableHTTPServerTransport,
  "handleRequest" | "send" | "close" | "onmessage"
>;

/** Creates a stateless exchange. A JSON response is much cheaper than a stream, which only notifications need. */
export function createHttpExchange(request: Request, body: unknown, isStreaming: boolean): HttpExchange {
  if (!isStreaming && isValidToolCall(request, body)) return createJsonExchange();
  return new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: !isStreaming });
}

/** Whether the `MCP-Protocol-Version` header is absent, which is valid, or has a supported version. */
export function hasSupportedVersion({ headers }: Request): boolean {
  const version = headers.get("mcp-protocol-version");
  return version === null || SUPPORTED_PROTOCOL_VERSIONS.includes(version);
}

/** Whether the request is a single tool call that the SDK's transport would accept. The SDK gets any other request. */
export function isValidToolCall(request: Request, body: unknown): boolean {
  const accept = request.headers.get("accept") ?? "";
  return accept.includes("application/json") && accept.includes("text/event-stream") &&
    isJsonContentType(request.headers.get("content-type")) && hasSupportedVersion(request) &&
    isJSONRPCRequest(body) && body.method === "tools/call";
}

/** Bypasses the SDK's transport, whose validation against ten schemas is a fifth of the server's cost of a send. */
function createJsonExchange(): HttpExchange {
  const { promise, resolve } = Promise.withResolvers<Response>();
  return {
    handleRequest(_, { parsedBody, authInfo } = {}): Promise<Response> {
      this.onmessage?.(Object(parsedBody), { authInfo });
      return promise;
    },
    send: (message) => Promise.resolve("method" in message ? undefined : resolve(Response.json(message))),
    close: () => Promise.resolve(),
  };
}
