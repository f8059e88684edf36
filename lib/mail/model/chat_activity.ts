/** Whether a chat's model is in a turn, as its client's hooks report it. */
import { INACTIVITY_TIMEOUT_MS } from "../../limits.ts";

/** The classes of API error that end a turn. The provider's own message is never stored. */
export const API_ERRORS = ["usage_limit", "billing", "authentication", "other"] as const;
export type ApiError = typeof API_ERRORS[number];

export interface ChatActivity {
  readonly state: "busy" | "idle" | "blocked";
  /** The timestamp at which `state` began. While `state` is `busy`, hooks renew it. */
  readonly at: number;
  /** Set if `state` is `blocked`. */
  readonly error?: ApiError;
}

/** The minimum interval between writes that only renew a `busy` state. */
const BUSY_RENEWAL_MS = 5 * 60_000;

const API_ERROR_DESCRIPTIONS: Readonly<Record<ApiError, string>> = {
  usage_limit: "a usage limit",
  billing: "a billing error",
  authentication: "an authentication error",
  other: "an API error",
};

/** Returns the activity to store after a hook reports `reported`, or `undefined` if `current` is still accurate. */
export function getChangedActivity(
  current: ChatActivity | undefined,
  reported: ChatActivity,
): ChatActivity | undefined {
  if (current?.state !== reported.state || current.error !== reported.error) return reported;
  return current.state === "busy" && Math.abs(reported.at - current.at) >= BUSY_RENEWAL_MS ? reported : undefined;
}

/**
 * Returns the activity of a running chat. A `busy` state expires after `INACTIVITY_TIMEOUT_MS` without a hook or a
 * call, because some clients run no hook when a turn fails or is interrupted.
 */
export function findCurrentActivity(
  { activity, calledAt }: { readonly activity?: ChatActivity; readonly calledAt: number },
  now: number,
): ChatActivity | undefined {
  const isExpired = activity?.state === "busy" && now - Math.max(activity.at, calledAt) >= INACTIVITY_TIMEOUT_MS;
  return isExpired ? undefined : activity;
}

/** Returns a phrase such as "blocked by a usage limit". */
export function formatBlockedState(error: ApiError): string {
  return `blocked by ${API_ERROR_DESCRIPTIONS[error]}`;
}
