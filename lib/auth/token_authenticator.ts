import { Buffer } from "node:buffer";
import { timingSafeEqual } from "node:crypto";
import { MAX_CALLS_PER_SECOND } from "../limits.ts";
import { type AuthenticatedPrincipal, OWNER } from "../mail/model/call_context.ts";
import { findTokenPrincipal } from "../mail/services/tokens/authentication.ts";
import { topics } from "../mail/storage/keys.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { AppError } from "../util/app_error.ts";
import { hashSha256 } from "../util/hash.ts";
import { RateLimiter } from "../util/rate_limiter.ts";
import { parseCredential } from "./oauth/credentials.ts";
import type { GrantStore, VerifiedAccessToken } from "./oauth/grant_store.ts";

/** Each refresh of an OAuth grant adds an entry, so the cache is cleared at this size. */
const MAX_CACHED_TOKENS = 10_000;

interface CachedToken extends VerifiedAccessToken {
  /** The revocation count when the token was last read from the store. */
  readonly revocationCount: number;
}

/** Resolves bearer tokens to principals, and enforces the rate limit of each chat token. */
export class TokenAuthenticator {
  readonly #mailbox: Mailbox;
  readonly #ownerTokenBytes: Uint8Array | undefined;
  #revocationCount = 0;
  /**
   * Avoids a store round trip. Every mail read or write revalidates its token and grant, so a stale entry grants no
   * mail access.
   */
  readonly #cachedTokens = new Map<string, CachedToken>();
  /** Keyed by the hash of the chat token, whose grants share its limit. */
  readonly #rateLimiters = new Map<string, RateLimiter>();

  /** If `ownerToken` is undefined, a request without a bearer token is authenticated as the owner. */
  constructor(mailbox: Mailbox, ownerToken: string | undefined) {
    this.#mailbox = mailbox;
    this.#ownerTokenBytes = ownerToken === undefined ? undefined : Buffer.from(ownerToken);
    mailbox.store.listen(topics.tokens, () => this.#revocationCount++, { background: true });
  }

  /** Returns the principal of the bearer token, or throws. Accepts an OAuth access token only if `grants` is given. */
  async authenticate(authorization: string | undefined, grants?: GrantStore): Promise<AuthenticatedPrincipal> {
    const token = authorization?.match(/^bearer +(.+)$/i)?.[1];
    if (token === undefined) return this.#ownerTokenBytes ? throwUnauthorized() : OWNER;
    const tokenBytes = Buffer.from(token);
    if (tokenBytes.length === this.#ownerTokenBytes?.length && timingSafeEqual(tokenBytes, this.#ownerTokenBytes)) {
      return OWNER;
    }

    const [hash, revocationCount] = [hashSha256(tokenBytes), this.#revocationCount];
    let cachedToken = this.#cachedTokens.get(hash);
    if (cachedToken?.revocationCount !== revocationCount) {
      const verifiedToken =
        await (parseCredential(token) ? grants?.verifyAccessToken(token) : this.#findChatToken(hash));
      if (!verifiedToken) return throwUnauthorized();
      if (this.#cachedTokens.size >= MAX_CACHED_TOKENS) this.#cachedTokens.clear();
      this.#cachedTokens.set(hash, cachedToken = { ...verifiedToken, revocationCount });
    }
    const { principal, expiresAt } = cachedToken;
    if (principal.grantId !== undefined && (!grants || expiresAt <= this.#mailbox.now())) throwUnauthorized();
    this.countCalls(principal, 1);
    return principal;
  }

  /** Charges `callCount` calls to the rate limit, or throws. `authenticate` charges the first call of a request. */
  countCalls(principal: AuthenticatedPrincipal, callCount: number): void {
    if (principal.kind !== "token") return;
    const rateLimiter = this.#rateLimiters.get(principal.hash) ?? new RateLimiter(MAX_CALLS_PER_SECOND);
    this.#rateLimiters.set(principal.hash, rateLimiter);
    if (rateLimiter.tryConsume(callCount)) return;
    throw new AppError("rate_limited", `A chat token may make ${MAX_CALLS_PER_SECOND} calls a second. Slow down.`);
  }

  async #findChatToken(hash: string): Promise<VerifiedAccessToken | undefined> {
    const principal = await findTokenPrincipal(this.#mailbox, hash);
    return principal && { principal, expiresAt: Infinity };
  }
}

function throwUnauthorized(): never {
  throw new AppError("unauthorized", 'The token is missing, wrong or revoked. Send "Authorization: Bearer TOKEN".');
}
