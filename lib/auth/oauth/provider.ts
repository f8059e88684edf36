/** Adapts the clients and grants to the provider interface that the handlers of `@hono/mcp` call. */
import { InvalidTargetError, OAuthError, type OAuthServerProvider } from "../../mcp/oauth.ts";
import { logInternalError, toAppError } from "../../util/app_error.ts";
import { findClient, registerClient } from "./clients.ts";
import type { GrantStore } from "./grant_store.ts";
import { getResourceUrl, isOwnResource } from "./issuer.ts";

/** Throws `invalid_target` if a client's `resource` parameter identifies another server. */
export function requireOwnResource(issuer: string, resource: URL | undefined): void {
  if (resource === undefined || isOwnResource(issuer, resource)) return;
  throw new InvalidTargetError(`The resource parameter must be ${getResourceUrl(issuer)}. Connect to that URL.`);
}

/** Creates the provider for the registration, token and revocation endpoints. */
export function createOAuthProvider(issuer: string, grants: GrantStore): OAuthServerProvider {
  const provider: Omit<OAuthServerProvider, "authorize" | "verifyAccessToken"> = {
    clientsStore: { getClient: findClient, registerClient },
    challengeForAuthorizationCode: ({ client_id }, code) => grants.getCodeChallenge(client_id, code).catch(logAndThrow),
    exchangeAuthorizationCode({ client_id }, code, _verifier, redirectUri, resource) {
      requireOwnResource(issuer, resource);
      return grants.exchangeCredential("code", client_id, code, redirectUri).catch(logAndThrow);
    },
    exchangeRefreshToken({ client_id }, refreshToken, _scopes, resource) {
      requireOwnResource(issuer, resource);
      return grants.exchangeCredential("refresh_token", client_id, refreshToken).catch(logAndThrow);
    },
    revokeToken: ({ client_id }, { token }) => grants.revokeGrant(client_id, token).catch(logAndThrow),
  };
  // The handlers of these endpoints call neither of the omitted methods.
  return provider as OAuthServerProvider;
}

/** Logs an internal error, which the library's handlers would convert to `server_error` without a trace. */
function logAndThrow(error: unknown): never {
  if (!(error instanceof OAuthError) && toAppError(error).code === "internal") logInternalError(error);
  throw error;
}
