import { MAX_RECENT_TOPICS } from "./limits.ts";
import type { StoreKey } from "./types.ts";

/** Every commit checks and rewrites this key. That check serializes transactions and validates the writer's cache. */
export const HEAD_KEY: StoreKey = ["head"];

/** Identifies a commit attempt. `attempt` distinguishes a writer's attempts at the same commit number. */
export type CommitAttemptId = readonly [writer: string, commit: number, attempt: number];

export interface HeadRecord {
  readonly commits: number;
  readonly lastId: number;
  /** The most recently published topics, oldest first, each with the number of the commit that last published it. */
  readonly recent: readonly (readonly [topic: string, commit: number])[];
  /** The number of the latest commit that had a topic evicted from `recent`. */
  readonly forgotten: number;
  /** Hosted databases only: the last stored attempt of each recent writer, oldest first. */
  readonly writers?: readonly CommitAttemptId[];
}

/**
 * Precedes the head's JSON. Version 0.1.0 parses the head before each commit, so this prefix makes its writes fail with
 * a parse error that quotes the prefix.
 */
const HEAD_TEXT_PREFIX = "Restart me ";

export function parseHead(text: string | undefined): HeadRecord {
  if (text === undefined) return { commits: 0, lastId: 0, recent: [], forgotten: 0 };
  return JSON.parse(text.slice(text.indexOf("{")));
}

export function stringifyHead(head: HeadRecord): string {
  return HEAD_TEXT_PREFIX + JSON.stringify(head);
}

export function buildNextHead(head: HeadRecord, lastId: number, topics: ReadonlySet<string>): HeadRecord {
  const commits = head.commits + 1;
  const recent = head.recent.filter(([topic]) => !topics.has(topic));
  for (const topic of topics) recent.push([topic, commits]);
  const evicted = recent.splice(0, Math.max(0, recent.length - MAX_RECENT_TOPICS));
  return { commits, lastId, recent, forgotten: evicted.at(-1)?.[1] ?? head.forgotten };
}
