/** Derives the names that the mailbox gives to a chat that has not chosen one. */
import { MAX_NAME_CHARS } from "../../limits.ts";
import { hashSha256 } from "../../util/hash.ts";
import { isInNamespace } from "./access.ts";
import { deriveProjectName } from "./names.ts";

const MAX_CLIENT_CHARS = 12;
/** A chat's name appears in wake prompts, so only a short part of a branch name may enter it. */
const MAX_LOCATION_CHARS = 24;
/** The highest numeric suffix. Further names have a hash suffix, which bounds the cost of finding a free name. */
const MAX_NUMBER = 16;
const HASHED_CANDIDATE_COUNT = 4;
const HASH_CHARS = 5;

export interface NameSources {
  /** The client's `clientInfo.name`. */
  readonly client?: string;
  readonly branch?: string;
  readonly cwd?: string;
  /** The name of the caller's chat token, in whose namespace the name must be. */
  readonly token?: string;
}

/** Returns a name such as `claude-login`. It always has two parts, so it never equals a client's name, like `codex`. */
export function deriveNameStem({ client, branch, cwd, token }: NameSources): string {
  const clientPart = listWords(client).at(0) ?? "mcp";
  const locationPart = listWords((branch ?? cwd)?.split(/[\\/]/).findLast(Boolean)).join("-") || "chat";
  const stem = `${truncateName(clientPart, MAX_CLIENT_CHARS)}-${truncateName(locationPart, MAX_LOCATION_CHARS)}`;
  return token === undefined ? stem : `${token}.${stem}`;
}

/**
 * Returns `stem`, then `stem` with numeric suffixes, then with suffixes that are derived from `seed`, if it is set. With
 * `token`, returns only names in that token's namespace.
 */
export function listCandidateNames(stem: string, seed: string | undefined, token: string | undefined): string[] {
  const suffixes = [
    ...Array.from({ length: MAX_NUMBER - 1 }, (_, index) => String(index + 2)),
    ...Array.from(
      { length: seed === undefined ? 0 : HASHED_CANDIDATE_COUNT },
      (_, index) => hashSha256(`${index} ${seed}`).toLowerCase().replace(/[_-]/g, "").slice(0, HASH_CHARS),
    ),
  ];
  const names = suffixes.map((suffix) => {
    const prefix = truncateName(stem, MAX_NAME_CHARS - suffix.length - 1);
    return `${prefix}${prefix.length === token?.length ? "." : "-"}${suffix}`;
  });
  return [truncateName(stem, MAX_NAME_CHARS), ...names].filter((name) => !token || isInNamespace(name, token));
}

function listWords(text: string | undefined): string[] {
  return text && /[\p{L}\p{N}]/u.test(text)
    ? deriveProjectName(text.toLowerCase()).split(/[._-]+/).filter(Boolean)
    : [];
}

function truncateName(name: string, maxChars: number): string {
  return [...name].slice(0, maxChars).join("").replace(/[.-]+$/, "");
}
