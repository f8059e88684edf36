/** Limits the number of turns that messages may start in a chat, which terminates loops between chats. */
import { BUDGET_PERIOD_MS } from "../../limits.ts";
import type { CallContext } from "./call_context.ts";
import type { Chat } from "./chat.ts";
import type { Counters } from "./counters.ts";

function countUsedTurns(counters: Counters, now: number): number {
  return counters.promptsSeen || now - counters.turnsSince < BUDGET_PERIOD_MS ? counters.turns : 0;
}

export function hasWakeBudget(counters: Counters, budget: number | undefined, now: number): boolean {
  return countUsedTurns(counters, now) < (budget ?? 0);
}

/** Returns the delay in ms until budget is available, assuming that no user prompt resets it. */
export function getBudgetDelayMs(counters: Counters, budget: number | undefined, now: number): number {
  if (hasWakeBudget(counters, budget, now)) return 0;
  return budget && !counters.promptsSeen ? counters.turnsSince + BUDGET_PERIOD_MS - now : Infinity;
}

export function spendTurn(counters: Counters, now: number): void {
  counters.turns = countUsedTurns(counters, now) + 1;
  if (counters.turns === 1) counters.turnsSince = now;
}

/** Whether an urgent message would start a turn in the chat, assuming that its session is alive. */
export function canBeWoken({ session }: Pick<Chat, "session">, counters: Counters, now: number): boolean {
  return session?.wakes === true && hasWakeBudget(counters, session.wakeBudget, now);
}

/** `canBeWoken` for the calling chat. Returns `undefined` if waking is disabled. */
export function canWakeCaller(
  { client: { canWake, wakeBudget } }: CallContext,
  counters: Counters,
  now: number,
): boolean | undefined {
  return canWake && hasWakeBudget(counters, wakeBudget, now);
}
