/**
 * A commit that a hosted database reports as failed may have been stored: if the response is lost, the commit is
 * resent, and the duplicate fails its check. Each attempt therefore writes its id into the head, and a later head shows
 * the outcome.
 */
import type { CommitAttemptId, HeadRecord } from "../../head_record.ts";
import { MAX_RECENT_WRITERS } from "../../limits.ts";

export function recordCommitAttempt(next: HeadRecord, previous: HeadRecord, attemptId: CommitAttemptId): HeadRecord {
  const others = previous.writers?.filter(([writer]) => writer !== attemptId[0]).slice(1 - MAX_RECENT_WRITERS) ?? [];
  return { ...next, writers: [...others, attemptId] };
}

/**
 * Determines the outcome of a writer's latest attempt from a later head. The commit number is insufficient, because an
 * earlier, abandoned attempt may have been stored under the same number.
 */
export function resolveCommitOutcome(
  [writer, commit, attempt]: CommitAttemptId,
  { writers = [] }: HeadRecord,
): "stored" | "lost" | "unknown" {
  const latest = writers.find(([other]) => other === writer);
  if (latest) return latest[2] === attempt ? "stored" : "lost";
  return writers.length >= MAX_RECENT_WRITERS && writers[0][1] > commit ? "unknown" : "lost";
}
