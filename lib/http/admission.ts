import type { Context, MiddlewareHandler } from "hono";
import type { AuthenticatedPrincipal } from "../mail/model/call_context.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { MAX_BATCH_SIZE } from "../mcp/batch_collector.ts";
import { readJsonBody } from "./body.ts";
import type { TokenAuthenticator } from "../auth/token_authenticator.ts";
import type { GrantStore } from "../auth/oauth/grant_store.ts";
import { RESOURCE_PATH } from "../auth/oauth/issuer.ts";
import { OpenCallLimiter } from "../auth/open_call_limiter.ts";
import type { DataPath } from "./request_parser.ts";

export type HttpAppEnv = {
  Bindings: Pick<Deno.ServeHandlerInfo, "completed">;
  Variables: {
    principal: AuthenticatedPrincipal;
    /** Reads and parses the request body, waiting for a memory lease if the body is large. */
    readBody(dataPath: DataPath): Promise<unknown>;
  };
};

/**
 * Authenticates the request, and counts its calls and bytes against the principal's limits until the response
 * completes. The access tokens of `grants` are valid only at `RESOURCE_PATH`.
 */
export function createAdmissionMiddleware(
  { limiter }: Mailbox,
  authenticator: TokenAuthenticator,
  grants: GrantStore | undefined,
): MiddlewareHandler<HttpAppEnv> {
  const callLimiter = new OpenCallLimiter();
  return async (c, next) => {
    const principal = await authenticator.authenticate(
      c.req.header("authorization"),
      c.req.path === RESOURCE_PATH ? grants : undefined,
    );
    c.set("principal", principal);
    const [lease, releaseCallbacks] = [limiter.createLease(principal), [callLimiter.acquireCalls(principal, 1)]];
    c.set("readBody", async (dataPath) => {
      const body = await readJsonBody(c.req.raw, lease, dataPath);
      if (Array.isArray(body) && body.length > 1) {
        const extraCallCount = Math.min(body.length, MAX_BATCH_SIZE) - 1;
        authenticator.countCalls(principal, extraCallCount);
        releaseCallbacks.push(callLimiter.acquireCalls(principal, extraCallCount));
      }
      return body;
    });
    function releaseResources(): void {
      lease.resize(0);
      for (const releaseCalls of releaseCallbacks) releaseCalls();
    }
    // Hono turns a handler's error into a response, so this does not throw.
    await next();
    if (isEventStream(c)) c.env.completed.then(releaseResources, releaseResources);
    else releaseResources();
  };
}

function isEventStream(c: Context): boolean {
  return c.res.headers.get("content-type") === "text/event-stream";
}
