import type { MiddlewareHandler } from "hono";
import { isLoopbackHost } from "../util/loopback.ts";
import { AppError } from "../util/app_error.ts";

export interface HostPolicy {
  /** Host names that are allowed in addition to loopback names and IP addresses, such as a reverse proxy's name. */
  readonly allowedHosts: readonly string[];
  /** Whether every host name is allowed. Safe only if a token is required, which a DNS rebinding page does not have. */
  readonly anyHost: boolean;
  /** The server's public origin, which is always allowed. If it is absent, OAuth is off. */
  readonly issuer?: string;
}

/** Creates middleware that rejects DNS rebinding and cross-origin requests. */
export function createHostAndOriginGuard({ allowedHosts, anyHost, issuer }: HostPolicy): MiddlewareHandler {
  const issuerHostname = issuer && new URL(issuer).hostname;
  return (c, next) => {
    const host = (c.req.header("host") ?? new URL(c.req.url).host).toLowerCase();
    const name = host.replace(/:\d+$/, "");
    const isAddress = /^[\d.]+$|^\[[\da-f:.]+\]$/.test(name);
    if (!anyHost && !isAddress && !isLoopbackHost(name) && !allowedHosts.includes(name) && name !== issuerHostname) {
      throw new AppError(
        "forbidden",
        "The name in the Host header is not allowed. Start the server with --allow-host NAME.",
      );
    }
    const header = c.req.header("origin");
    if (header !== undefined && header !== issuer) {
      const origin = URL.parse(header);
      // A proxy may have rewritten `Host`. A page cannot set `X-Forwarded-Host` without a CORS preflight, which fails.
      const serverHosts = [host, c.req.header("x-forwarded-host")];
      if (!origin || !(serverHosts.includes(origin.host) || allowedHosts.includes(origin.hostname))) {
        throw new AppError(
          "forbidden",
          "Cross-origin requests are not allowed: the Origin header does not match the host.",
        );
      }
    }
    return next();
  };
}
