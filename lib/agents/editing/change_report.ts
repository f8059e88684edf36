/** Builds what a reply says and attaches about an editing run's changes. */
import { Buffer } from "node:buffer";
import { type Attachment, encodeFile } from "../../data/source.ts";
import {
  CHANGES_DIFF_NAME,
  type ChangeState,
  type ChangeSummary,
  CHECK_LOG_NAME,
  REVIEW_NAME,
} from "../../mail/model/changes.ts";
import type { EncodedRunChanges } from "../../operations/changes.ts";
import { quoteString } from "../../util/format.ts";
import type { CheckResult } from "../sandbox/run_check.ts";
import { redactSecrets, type SecretSource } from "../secrets.ts";
import { type Change, formatChangeDiff } from "../worktree/change.ts";

const MAX_NAMED_PATHS = 4;

export interface Review {
  readonly reviewer: string;
  readonly outcome: NonNullable<ChangeSummary["review"]>;
  /** The reviewer's answer or, for `unavailable`, the reason why there is none. */
  readonly text: string;
}

export interface ChangeOutcome {
  /** The id of the run, under which `change` is stored. */
  readonly id: string;
  /** The id of the message that started the run. */
  readonly message: number;
  readonly change: Change;
  readonly state: Exclude<ChangeState, "none">;
  /** For `pending`: completes "Not applied, because …". */
  readonly pendingReason?: string;
  readonly isDraft?: true;
  /** For `discarded`: the write to the checkout failed, and so did its rollback. */
  readonly isRollbackPending?: boolean;
  readonly check?: CheckResult;
  readonly review?: Review;
  readonly takesOver?: string;
}

/** Attaches files of at most `maxBytes` in all, and names one that does not fit. */
export function buildChangeReport(outcome: ChangeOutcome, secrets: SecretSource, maxBytes: number): EncodedRunChanges {
  const { id, change, check, review, takesOver } = outcome;
  const { files: { length: files }, insertions, deletions, omittedPaths } = change;
  const sentences = [
    files > 0 ? formatChangeSentence(outcome) : "No file was changed.",
    check?.outcome === "passed" && "Check passed.",
    review?.outcome === "approved" && `Approved by ${review.reviewer}.`,
    omittedPaths.length > 0 && `Left out, because git does not track them: ${formatPaths(omittedPaths)}.`,
  ];
  const attachments: Attachment[] = [];
  for (const { name, bytes } of listReportFiles(outcome)) {
    // Latin-1 maps each byte to one character, so a diff in any encoding keeps its other bytes.
    const redacted = Buffer.from(redactSecrets(Buffer.from(bytes).toString("latin1"), secrets), "latin1");
    if (redacted.length > maxBytes) sentences.push(`${name} is too large to attach.`);
    else {
      maxBytes -= redacted.length;
      attachments.push({ name, bytes: redacted });
    }
  }
  return {
    summary: {
      state: files > 0 ? outcome.state : "none",
      files,
      insertions,
      deletions,
      check: check?.outcome,
      review: review?.outcome,
      draft: outcome.isDraft,
      id: files > 0 ? id : undefined,
    },
    text: redactSecrets(sentences.filter(Boolean).join(" "), secrets),
    files: attachments.map(encodeFile),
    takesOver,
  };
}

function formatChangeSentence({ change, state, pendingReason, message, isRollbackPending }: ChangeOutcome): string {
  const files = `${formatPaths(change.files.map(({ path }) => path))} (+${change.insertions} -${change.deletions})`;
  if (state === "applied") return `Applied: ${files}.`;
  if (isRollbackPending) return `Part of the change may be in the checkout until it is rolled back: ${files}.`;
  if (state === "discarded") return `Nothing was applied. The diff has ${files}.`;
  return `Not applied, because ${pendingReason}: ${files}. The user can apply it with "mcpmessage apply ${message}".`;
}

function listReportFiles({ change, check, review }: ChangeOutcome): Attachment[] {
  const texts = { [CHECK_LOG_NAME]: check?.output, [REVIEW_NAME]: review?.text };
  return [
    ...change.files.length > 0 ? [{ name: CHANGES_DIFF_NAME, bytes: formatChangeDiff(change) }] : [],
    ...Object.entries(texts).flatMap(([name, text]) => text ? [{ name, bytes: new TextEncoder().encode(text) }] : []),
  ];
}

/** Lists the first `MAX_NAMED_PATHS` of `paths`, and quotes any that is not plain. */
export function formatPaths(paths: readonly string[]): string {
  const names = paths.slice(0, MAX_NAMED_PATHS).map((path) => /^[\w./@+-]+$/.test(path) ? path : quoteString(path));
  return names.join(", ") + (paths.length > names.length ? ` and ${paths.length - names.length} more` : "");
}
