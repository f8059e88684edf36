/** The authorization server's URLs and metadata. They derive from the configured issuer, never from a request. */
import { isLoopbackHost } from "../../util/loopback.ts";

export const OAUTH_PATHS = {
  authorize: "/authorize",
  token: "/token",
  register: "/register",
  revoke: "/revoke",
  serverMetadata: "/.well-known/oauth-authorization-server",
  resourceMetadata: "/.well-known/oauth-protected-resource",
} as const;
export const RESOURCE_PATH = "/mcp";
/** The only scope. The chat token determines what a grant may do. */
export const OAUTH_SCOPE = "mail";

/** Whether `url` may carry OAuth credentials: it uses HTTPS or loopback, and has no user info or fragment. */
export function isSecureUrl({ protocol, hostname, username, password, href }: URL): boolean {
  const isSecureTransport = protocol === "https:" || (protocol === "http:" && isLoopbackHost(hostname));
  return isSecureTransport && !username && !password && !href.includes("#");
}

/** Returns the origin of `publicUrl`, or `undefined` unless it is a secure URL of a server or of its MCP endpoint. */
export function parseIssuer(publicUrl: string): string | undefined {
  const url = URL.parse(publicUrl);
  return url && isSecureUrl(url) && !url.search && isServerPath(url.pathname) ? url.origin : undefined;
}

export function getResourceUrl(issuer: string): string {
  return issuer + RESOURCE_PATH;
}

/** Whether a client's `resource` parameter identifies this server. Some clients send the URL that the user entered. */
export function isOwnResource(issuer: string, resource: URL): boolean {
  return resource.origin === issuer && isServerPath(resource.pathname);
}

function isServerPath(pathname: string): boolean {
  return pathname === "/" || pathname === RESOURCE_PATH;
}

/** Formats the `WWW-Authenticate` header from which a client discovers the authorization server. */
export function formatChallenge(issuer: string): string {
  return `Bearer resource_metadata="${issuer}${OAUTH_PATHS.resourceMetadata}${RESOURCE_PATH}", scope="${OAUTH_SCOPE}"`;
}

/** Builds the protected resource metadata of RFC 9728. */
export function buildResourceMetadata(issuer: string): object {
  return {
    resource: getResourceUrl(issuer),
    resource_name: "mcpmessage",
    authorization_servers: [issuer],
    scopes_supported: [OAUTH_SCOPE],
    bearer_methods_supported: ["header"],
  };
}

/** Builds the metadata of RFC 8414. The document of `@hono/mcp` declares neither public clients nor `iss`. */
export function buildServerMetadata(issuer: string): object {
  return {
    issuer,
    authorization_endpoint: issuer + OAUTH_PATHS.authorize,
    token_endpoint: issuer + OAUTH_PATHS.token,
    registration_endpoint: issuer + OAUTH_PATHS.register,
    revocation_endpoint: issuer + OAUTH_PATHS.revoke,
    response_types_supported: ["code"],
    grant_types_supported: ["authorization_code", "refresh_token"],
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: ["none"],
    revocation_endpoint_auth_methods_supported: ["none"],
    // Some clients refresh only if `offline_access` is listed. Every grant gets a refresh token.
    scopes_supported: [OAUTH_SCOPE, "offline_access"],
    authorization_response_iss_parameter_supported: true,
  };
}
