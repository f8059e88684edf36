import { OAUTH_LIMITS } from "../../limits.ts";
import { keys } from "../../mail/storage/keys.ts";
import type { Mailbox } from "../../mail/storage/mailbox.ts";
import { AppError } from "../../util/app_error.ts";
import { RateLimiter } from "../../util/rate_limiter.ts";

/**
 * Limits the request rate of one unauthenticated endpoint. Requests that identify an existing chat token have a limit
 * per token, so that a flood by others cannot block a refresh. Client addresses are not used: behind a proxy, they come
 * from a header that the client can set.
 */
export class OAuthRequestLimiter {
  readonly #mailbox: Mailbox;
  readonly #anonymousLimiter = new RateLimiter(OAUTH_LIMITS.requestsPerSecond);
  /** Allows one store read per second for the hashes of new tokens. */
  readonly #reloadLimiter = new RateLimiter(1);
  #limitersByTokenHash = new Map<string, RateLimiter>();

  constructor(mailbox: Mailbox) {
    this.#mailbox = mailbox;
  }

  /** Counts a request, or throws `rate_limited`. `tokenHash` is unverified. */
  async countRequest(tokenHash?: string): Promise<void> {
    if (tokenHash && !this.#limitersByTokenHash.has(tokenHash) && this.#reloadLimiter.tryConsume(1)) {
      await this.#reloadTokens();
    }
    if ((this.#limitersByTokenHash.get(tokenHash ?? "") ?? this.#anonymousLimiter).tryConsume(1)) return;
    throw new AppError(
      "rate_limited",
      `This endpoint accepts ${OAUTH_LIMITS.requestsPerSecond} requests a second. Try again.`,
    );
  }

  async #reloadTokens(): Promise<void> {
    const hashes = (await this.#mailbox.store.read((reader) => reader.list(keys.tokens))).map(({ id }) => String(id));
    this.#limitersByTokenHash = new Map(
      hashes.map((hash) => [
        hash,
        this.#limitersByTokenHash.get(hash) ?? new RateLimiter(OAUTH_LIMITS.requestsPerSecond),
      ]),
    );
  }
}
