/**
 * Stateless client registration (RFC 7591, A.5.2): a client id encodes the client's name and redirect URIs, so that
 * unauthenticated requests store nothing. The id needs no signature, because anyone may register any such values.
 */
import { Buffer } from "node:buffer";
import * as z from "zod";
import { OAUTH_LIMITS } from "../../limits.ts";
import {
  InvalidClientMetadataError,
  type OAuthClientInformationFull,
  type OAuthClientMetadata,
} from "../../mcp/oauth.ts";
import { isSecureUrl } from "./issuer.ts";

const DEFAULT_CLIENT_NAME = "Unnamed client";
/** The client's name, followed by its redirect URIs. */
const CLIENT_FIELDS_SCHEMA = z.array(z.string()).min(2);

export function isAllowedRedirectUri(uri: string): boolean {
  const url = URL.parse(uri);
  return url !== null && isSecureUrl(url) && uri.length <= OAUTH_LIMITS.clientIdChars;
}

/** Registers a public client, regardless of the requested authentication method, with its allowed redirect URIs. */
export function registerClient({ client_name = "", redirect_uris }: OAuthClientMetadata): OAuthClientInformationFull {
  const fields = [normalizeClientName(client_name), ...redirect_uris.filter(isAllowedRedirectUri)];
  const client = findClient(Buffer.from(JSON.stringify(fields)).toString("base64url"));
  if (client) return client;
  throw new InvalidClientMetadataError(
    fields.length === 1
      ? "redirect_uris must have a URI that uses HTTPS or a loopback host, without user info or a fragment."
      : `redirect_uris is too long: the client id would exceed ${OAUTH_LIMITS.clientIdChars} characters.`,
  );
}

/** Decodes `clientId`. Returns `undefined` unless its values would pass registration. */
export function findClient(clientId: string): OAuthClientInformationFull | undefined {
  const [name, ...redirectUris] = decodeClientFields(clientId) ?? [];
  if (name === undefined || !redirectUris.every(isAllowedRedirectUri)) return undefined;
  return {
    client_id: clientId,
    client_name: normalizeClientName(name),
    redirect_uris: redirectUris,
    token_endpoint_auth_method: "none",
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
  };
}

function decodeClientFields(clientId: string): string[] | undefined {
  if (clientId.length > OAUTH_LIMITS.clientIdChars) return undefined;
  try {
    return CLIENT_FIELDS_SCHEMA.parse(JSON.parse(Buffer.from(clientId, "base64url").toString()));
  } catch {
    return undefined;
  }
}

/** Removes control and format characters, which could reorder or hide the text around the name. */
function normalizeClientName(name: string): string {
  const characters = [...name.replace(/[\p{C}\s]+/gu, " ").trim()];
  return characters.slice(0, OAUTH_LIMITS.clientNameChars).join("") || DEFAULT_CLIENT_NAME;
}
