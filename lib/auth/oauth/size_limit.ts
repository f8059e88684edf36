import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { OAUTH_LIMITS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";

/** Creates middleware that throws `too_large` if the URL or the body exceeds `OAUTH_LIMITS.requestBytes`. */
export function createSizeLimit(): MiddlewareHandler {
  const limitBody = bodyLimit({ maxSize: OAUTH_LIMITS.requestBytes, onError: throwTooLarge });
  return (c, next) => c.req.url.length > OAUTH_LIMITS.requestBytes ? throwTooLarge() : limitBody(c, next);
}

function throwTooLarge(): never {
  throw new AppError("too_large", `The request exceeds the maximum of ${OAUTH_LIMITS.requestBytes / 1024} KiB.`);
}
