import { authorizeHandler } from "@hono/mcp/auth";
import { Context } from "hono";
import { InvalidRequestError, type OAuthServerProvider } from "../../mcp/oauth.ts";
import { AppError } from "../../util/app_error.ts";
import { findClient, isAllowedRedirectUri } from "./clients.ts";
import type { AuthorizationRequest } from "./grant_store.ts";
import { requireOwnResource } from "./provider.ts";

const S256_CHALLENGE_PATTERN = /^[\w-]{43}$/;

/**
 * Validates the query of `url` as an authorization request, or throws `bad_arguments`. The library's handler redirects
 * errors to the client. Since anyone can register a redirect URI, that would be an open redirect, so its response is
 * never sent.
 */
export async function parseAuthorizationRequest(issuer: string, url: string): Promise<AuthorizationRequest> {
  const handlerContext = new Context(new Request(url));
  let request: AuthorizationRequest | undefined;
  const provider: Pick<OAuthServerProvider, "clientsStore" | "authorize"> = {
    clientsStore: {
      getClient(clientId) {
        const client = findClient(clientId);
        // Accept any requested scope. The token response states the granted one (RFC 6749, 3.3).
        return client && { ...client, scope: handlerContext.req.query("scope") };
      },
    },
    authorize({ client_id, client_name = "" }, { redirectUri, codeChallenge, state, resource }) {
      requireOwnResource(issuer, resource);
      // The library's match of a loopback URI ignores its user info and fragment.
      if (!isAllowedRedirectUri(redirectUri)) throw new InvalidRequestError("Unregistered redirect_uri");
      if (!S256_CHALLENGE_PATTERN.test(codeChallenge)) {
        throw new InvalidRequestError("code_challenge must be a base64url SHA-256 hash.");
      }
      request = { clientId: client_id, clientName: client_name, redirectUri, codeChallenge, state };
      return Promise.resolve();
    },
  };
  const response = await authorizeHandler(provider as OAuthServerProvider)(handlerContext, () => Promise.resolve());
  if (request) return request;
  const cause = await readErrorDescription(response as Response);
  throw new AppError("bad_arguments", `The client's sign-in request is not valid, so nothing was approved. ${cause}`);
}

async function readErrorDescription(response: Response): Promise<string> {
  const location = response.headers.get("location");
  const description: string = location
    ? new URL(location).searchParams.get("error_description")
    : (await response.json()).error_description;
  // The description of a schema error is Zod's list of issues, as JSON.
  if (!description.startsWith("[")) return description;
  const [{ path, message }] = JSON.parse(description);
  return `Check the parameter "${path.join(".")}". ${message}.`;
}

/** Returns the client's redirect URI with the authorization response: `result`, `state` and `iss` (RFC 9207). */
export function formatAuthorizationResponseUrl(
  issuer: string,
  { redirectUri, state }: AuthorizationRequest,
  result: { code: string } | { error: "access_denied" },
): string {
  const url = new URL(redirectUri);
  for (const [name, value] of Object.entries({ ...result, state, iss: issuer })) {
    if (value !== undefined) url.searchParams.set(name, value);
  }
  return url.href;
}
