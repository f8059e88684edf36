import { delay } from "../util/async.ts";
import { AppError, toAppError } from "../util/app_error.ts";

/** Hosting platforms allow 5 s between the stop signal and a kill. */
const SHUTDOWN_GRACE_MS = 3_500;

export interface HttpListener {
  /** The origin that the listener is bound to, such as `http://127.0.0.1:8000`. */
  readonly url: string;
  /** Stops accepting requests, and waits up to `SHUTDOWN_GRACE_MS` for in-flight requests. */
  stop(): Promise<void>;
}

export function startHttpListener(
  hostname: string,
  port: number,
  handle: (request: Request, info: Deno.ServeHandlerInfo) => Response | Promise<Response>,
): HttpListener {
  try {
    const server = Deno.serve({ hostname, port, onListen: () => {} }, handle);
    return {
      url: `http://${hostname.includes(":") ? `[${hostname}]` : hostname}:${server.addr.port}`,
      stop: () => Promise.race([server.shutdown(), delay(SHUTDOWN_GRACE_MS)]),
    };
  } catch (error) {
    const cause = toAppError(error).message.split(" (os error")[0];
    throw new AppError(
      "cannot_listen",
      `Cannot listen on ${hostname}:${port}: ${cause}. Try another --host or --port.`,
    );
  }
}
