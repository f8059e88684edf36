import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { type AppError, toAppError } from "../util/app_error.ts";
import { ErrorPage } from "./pages/error.tsx";
import { LoginPage } from "./pages/login.tsx";

const HTTP_STATUS_BY_ERROR_CODE: Readonly<Record<string, ContentfulStatusCode>> = {
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  unknown_message: 404,
  unknown_chat: 404,
  too_large: 413,
  internal: 500,
};

export function getErrorHttpStatus({ code }: AppError): ContentfulStatusCode {
  return HTTP_STATUS_BY_ERROR_CODE[code] ?? 400;
}

/** Responds with an HTML page if the request accepts `text/html`, and otherwise with JSON. */
export function handleDashboardError(error: unknown, c: Context): Response | Promise<Response> {
  const appError = toAppError(error);
  const { code, message } = appError;
  // The enclosing HTTP server logs an internal error and decides which details the client receives.
  if (code === "internal") throw error;
  return c.req.header("accept")?.includes("text/html")
    ? c.html(
      code === "unauthorized" ? <LoginPage errorMessage={message} /> : <ErrorPage errorMessage={message} />,
      getErrorHttpStatus(appError),
    )
    : c.json({ error: { code, message } }, getErrorHttpStatus(appError));
}
