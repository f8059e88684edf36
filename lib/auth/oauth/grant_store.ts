/** Creates grants, and issues, verifies and revokes their credentials. Any server instance can serve any step. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import { OAUTH_LIMITS, OAUTH_TTL_MS } from "../../limits.ts";
import type { TokenPrincipal } from "../../mail/model/call_context.ts";
import { isGrantExpired, type OAuthGrant } from "../../mail/model/oauth_grant.ts";
import { findTokenPrincipal, generateTokenSecret } from "../../mail/services/tokens/authentication.ts";
import { keys } from "../../mail/storage/keys.ts";
import { type Mailbox, requireReady } from "../../mail/storage/mailbox.ts";
import { deleteOAuthGrant, listOAuthGrants } from "../../mail/storage/oauth_grants.ts";
import { requireToken } from "../../mail/storage/tokens.ts";
import { InvalidGrantError, type OAuthTokens } from "../../mcp/oauth.ts";
import { hashSha256 } from "../../util/hash.ts";
import { generateCredential, type GrantKey, parseCredential } from "./credentials.ts";
import { OAUTH_SCOPE } from "./issuer.ts";

/** A validated request to the authorization endpoint. */
export interface AuthorizationRequest {
  readonly clientId: string;
  readonly clientName: string;
  readonly redirectUri: string;
  readonly codeChallenge: string;
  readonly state?: string;
}

export interface VerifiedAccessToken {
  readonly principal: TokenPrincipal;
  readonly expiresAt: number;
}

/** A grant, and the role that the presented credential has in it. */
interface CredentialMatch extends GrantKey {
  readonly grant: OAuthGrant;
  readonly kind: "code" | "refresh_token" | "access_token";
  /** Whether the credential is a code or a refresh token that has already been exchanged. */
  readonly isReplay: boolean;
  readonly expiresAt: number;
  readonly familySecret?: string;
}

export class GrantStore {
  readonly #mailbox: Mailbox;
  readonly #resource: string;

  /** The store accepts only the credentials of grants for `resource`, since servers may share a mailbox. */
  constructor(mailbox: Mailbox, resource: string) {
    this.#mailbox = mailbox;
    this.#resource = resource;
  }

  /** Stores a grant that acts as `token`, and returns its authorization code. */
  async createGrant(token: TokenPrincipal, request: AuthorizationRequest): Promise<string> {
    const { clientId, clientName, redirectUri, codeChallenge } = request;
    const [grantId, createdAt] = [crypto.randomUUID(), this.#mailbox.now()];
    const code = generateCredential({ tokenHash: token.hash, grantId });
    const grant: OAuthGrant = {
      clientIdHash: hashSha256(clientId),
      clientName,
      redirectUri,
      resource: this.#resource,
      createdAt,
      codeHash: hashSha256(code),
      codeChallenge,
      expiresAt: createdAt + OAUTH_TTL_MS.code,
    };
    await this.#mailbox.store.transact(async (tx) => {
      await Promise.all([requireToken(tx, token), requireReady(tx), evictGrants(tx, token.hash, createdAt)]);
      tx.set(keys.oauthGrant(token.hash, grantId), grant);
    });
    return code;
  }

  /** Returns the PKCE challenge of `code`, also if the code has been exchanged. */
  async getCodeChallenge(clientId: string, code: string): Promise<string> {
    const match = await this.#readCredential(code, clientId);
    if (match?.kind !== "code") throw createInvalidCredentialError("code");
    return match.grant.codeChallenge;
  }

  /**
   * Exchanges a code or a refresh token for new tokens. Of concurrent attempts exactly one succeeds, and any further
   * attempt ends the grant. For a code, the caller must have verified the PKCE challenge.
   */
  async exchangeCredential(
    kind: "code" | "refresh_token",
    clientId: string,
    credential: string,
    redirectUri?: string,
  ): Promise<OAuthTokens> {
    // Validate with a read first, so that an invalid credential does not acquire the write lock.
    const unlockedMatch = await this.#readCredential(credential, clientId);
    if (unlockedMatch?.kind !== kind) throw createInvalidCredentialError(kind);
    if (redirectUri !== undefined && redirectUri !== unlockedMatch.grant.redirectUri) {
      throw new InvalidGrantError("redirect_uri differs from that of the authorization request.");
    }
    const tokens = await this.#mailbox.store.transact(async (tx) => {
      const match = await this.#findCredential(tx, credential);
      if (match?.isReplay) return void deleteOAuthGrant(tx, match.tokenHash, match.grantId);
      return match && issueTokens(tx, match, this.#mailbox.now());
    });
    if (tokens) return tokens;
    throw new InvalidGrantError(`The ${kind} has already been used, so its grant has been revoked. Sign in again.`);
  }

  /** Ends the grant of `credential`. Ignores a credential that is invalid or another client's, as RFC 7009 allows. */
  async revokeGrant(clientId: string, credential: string): Promise<void> {
    const match = await this.#readCredential(credential, clientId);
    if (!match || match.kind === "code") return;
    await this.#mailbox.store.transact((tx) => deleteOAuthGrant(tx, match.tokenHash, match.grantId));
  }

  async verifyAccessToken(accessToken: string): Promise<VerifiedAccessToken | undefined> {
    const match = await this.#mailbox.store.read((reader) => this.#findCredential(reader, accessToken));
    if (match?.kind !== "access_token") return undefined;
    const token = await findTokenPrincipal(this.#mailbox, match.tokenHash);
    return token && { principal: { ...token, grantId: match.grantId }, expiresAt: match.expiresAt };
  }

  async #readCredential(credential: string, clientId: string): Promise<CredentialMatch | undefined> {
    const match = await this.#mailbox.store.read((reader) => this.#findCredential(reader, credential));
    return match?.grant.clientIdHash === hashSha256(clientId) ? match : undefined;
  }

  /** Returns `undefined` if `credential` is unknown, has expired or is for another resource. */
  async #findCredential(reader: StoreReader, credential: string): Promise<CredentialMatch | undefined> {
    const parsed = parseCredential(credential);
    const grant = parsed && await reader.get<OAuthGrant>(keys.oauthGrant(parsed.tokenHash, parsed.grantId));
    if (!parsed || grant?.resource !== this.#resource) return undefined;
    const role = findCredentialRole(grant, hashSha256(credential), parsed.familySecret);
    return role && role.expiresAt > this.#mailbox.now() ? { ...parsed, ...role, grant } : undefined;
  }
}

function findCredentialRole(
  { codeHash, expiresAt, issued }: OAuthGrant,
  hash: string,
  familySecret: string | undefined,
): Pick<CredentialMatch, "kind" | "isReplay" | "expiresAt"> | undefined {
  if (hash === codeHash) return { kind: "code", isReplay: issued !== undefined, expiresAt };
  if (familySecret !== undefined && hashSha256(familySecret) === issued?.familyHash) {
    return { kind: "refresh_token", isReplay: hash !== issued.refreshTokenHash, expiresAt };
  }
  const accessToken = issued?.accessTokens.find((candidate) => candidate.hash === hash);
  return accessToken && { kind: "access_token", isReplay: false, expiresAt: accessToken.expiresAt };
}

/** Rotates the grant's refresh token and adds an access token. Recent access tokens stay valid, for calls in flight. */
function issueTokens(tx: Transaction, match: CredentialMatch, now: number): OAuthTokens {
  const { grant, familySecret = generateTokenSecret() } = match;
  const [accessToken, refreshToken] = [generateCredential(match), generateCredential(match, familySecret)];
  const accessTokens = [
    { hash: hashSha256(accessToken), expiresAt: now + OAUTH_TTL_MS.accessToken },
    ...grant.issued?.accessTokens ?? [],
  ].slice(0, OAUTH_LIMITS.accessTokensPerGrant);
  const updatedGrant: OAuthGrant = {
    ...grant,
    expiresAt: now + OAUTH_TTL_MS.refreshToken,
    issued: { at: now, familyHash: hashSha256(familySecret), refreshTokenHash: hashSha256(refreshToken), accessTokens },
  };
  tx.set(keys.oauthGrant(match.tokenHash, match.grantId), updatedGrant);
  return {
    token_type: "Bearer",
    access_token: accessToken,
    expires_in: OAUTH_TTL_MS.accessToken / 1000,
    refresh_token: refreshToken,
    scope: OAUTH_SCOPE,
  };
}

/**
 * Deletes a token's expired grants, and as many others as a new grant needs to stay within the limit. Those that expire
 * first go first: unexchanged codes, then the least recently refreshed.
 */
async function evictGrants(tx: Transaction, tokenHash: string, now: number): Promise<void> {
  const grants = (await listOAuthGrants(tx, tokenHash)).sort((a, b) => b.value.expiresAt - a.value.expiresAt);
  for (const [index, { id, value }] of grants.entries()) {
    if (index >= OAUTH_LIMITS.grantsPerToken - 1 || isGrantExpired(value, now)) deleteOAuthGrant(tx, tokenHash, id);
  }
}

function createInvalidCredentialError(kind: CredentialMatch["kind"]): InvalidGrantError {
  return new InvalidGrantError(`The ${kind} is unknown, expired or revoked. Sign in again.`);
}
