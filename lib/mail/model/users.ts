import type { ChatId } from "./ids.ts";
import { foldName } from "./names.ts";

/** The id of the user at the command line or the dashboard. */
export const HUMAN = "human" as ChatId;

/** The id of a token's user is this prefix plus the token's name. No chat name can contain `@`. */
const TOKEN_USER_PREFIX = `${HUMAN}@`;

/** The address of the mailbox's owner for a token that has its own user. */
export const OWNER_ADDRESS = `${TOKEN_USER_PREFIX}owner`;

export function getTokenUserId(token: string): ChatId {
  return `${TOKEN_USER_PREFIX}${foldName(token)}` as ChatId;
}

/** Returns the token name in the user id `name`, or `undefined` if `name` is not a token's user id. */
export function parseTokenUserId(name: string): string | undefined {
  return name.slice(0, TOKEN_USER_PREFIX.length).toLowerCase() === TOKEN_USER_PREFIX
    ? name.slice(TOKEN_USER_PREFIX.length)
    : undefined;
}

export function isUserId(id: string | undefined): boolean {
  return id === HUMAN || (id?.startsWith(TOKEN_USER_PREFIX) ?? false);
}
