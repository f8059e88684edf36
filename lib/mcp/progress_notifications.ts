// @ts-types="@modelcontextprotocol/sdk/shared/protocol"
import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
// @ts-types="@modelcontextprotocol/sdk/types"
import type { ServerNotification, ServerRequest } from "@modelcontextprotocol/sdk/types.js";
import { createLiveProgress, type LiveProgress } from "../tools/text/live_progress.ts";

/** Sends the progress line of a waiting call. Returns `undefined` if the client has not asked for progress. */
export function startProgressNotifications(
  { _meta, sendNotification }: RequestHandlerExtra<ServerRequest, ServerNotification>,
): LiveProgress | undefined {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let progress = 0;
  return createLiveProgress((message) => {
    // MCP requires `progress` to increase with each notification.
    const params = { progressToken, progress: ++progress, message };
    sendNotification({ method: "notifications/progress", params }).catch(() => {});
  });
}
