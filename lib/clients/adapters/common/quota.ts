/** A per-minute rate limit resets within this delay, so a later reset time indicates an exhausted quota. */
const MAX_RATE_LIMIT_DELAY_MS = 300_000;

/** Both times are epoch milliseconds. */
export function isQuotaResetTime(resetsAt: number | undefined, now: number): boolean {
  return resetsAt !== undefined && resetsAt - now > MAX_RATE_LIMIT_DELAY_MS;
}
