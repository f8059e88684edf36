/**
 * The format of codes, access tokens and refresh tokens: `TOKEN_HASH.GRANT_ID.SECRET`. The first two parts are the
 * grant's key. A refresh token has a fourth part, the family secret, which stays the same when the token rotates.
 */
import { generateTokenSecret } from "../../mail/services/tokens/authentication.ts";

const CREDENTIAL_PATTERN = /^([\w-]{43})\.([\da-f-]{36})\.[\w-]{48}(?:\.([\w-]{48}))?$/;

export interface GrantKey {
  /** The hash of the chat token that the grant acts as. */
  readonly tokenHash: string;
  readonly grantId: string;
}

export interface ParsedCredential extends GrantKey {
  readonly familySecret?: string;
}

export function generateCredential({ tokenHash, grantId }: GrantKey, familySecret?: string): string {
  return [tokenHash, grantId, generateTokenSecret(), ...familySecret ? [familySecret] : []].join(".");
}

/** Returns the unverified parts of `credential`, or `undefined` if it has another format. */
export function parseCredential(credential: string): ParsedCredential | undefined {
  const [match, tokenHash, grantId, familySecret] = credential.match(CREDENTIAL_PATTERN) ?? [];
  return match === undefined ? undefined : { tokenHash, grantId, familySecret };
}
