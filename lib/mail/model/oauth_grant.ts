/** One approval that lets an OAuth client act as a chat token. Of its credentials, only hashes are stored. */
export interface OAuthGrant {
  readonly clientIdHash: string;
  /** The name that the client reported. It is not verified. */
  readonly clientName: string;
  readonly redirectUri: string;
  /** The URL of the MCP endpoint at which the grant's access tokens are valid. */
  readonly resource: string;
  readonly createdAt: number;
  /** The hash of the authorization code. It is kept after the exchange, to detect a replay. */
  readonly codeHash: string;
  readonly codeChallenge: string;
  /** The expiry time of the code or, after its exchange, of the current refresh token. */
  readonly expiresAt: number;
  /** Absent until the code is exchanged. */
  readonly issued?: IssuedTokens;
}

export interface IssuedTokens {
  readonly at: number;
  /** The hash of the secret that all refresh tokens of the grant contain. It identifies a replayed one. */
  readonly familyHash: string;
  readonly refreshTokenHash: string;
  /** Newest first. */
  readonly accessTokens: readonly { readonly hash: string; readonly expiresAt: number }[];
}

export function isGrantExpired({ expiresAt }: OAuthGrant, now: number): boolean {
  return expiresAt <= now;
}
