/** What the mailbox knows that decides whether a run's changes may be merged. */
import type { StoreReader } from "../../../kv/types.ts";
import { EDIT_LIMITS } from "../../../limits.ts";
import type { Run } from "../../model/agent.ts";
import { isSameWorktree, type Worktree } from "../../model/edits/chat_edits.ts";
import { createOverlapTest } from "../../model/edits/globs.ts";
import { createDeclarationMatcher } from "../../model/edits/overlaps.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import { listRunningEdits } from "../../services/edits/running_edits.ts";
import { getRun } from "../../storage/agents.ts";
import { listChangeReports } from "../../storage/changes.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessages } from "../../storage/messages.ts";
import { findOwnConclusion, isRunWithdrawn } from "../agents/end_run.ts";

export interface MergeQuery {
  /** The run's id. */
  readonly id: string;
  readonly thread: number;
  readonly checkout: Worktree;
  /** The changed files, relative to the checkout's root. */
  readonly paths: readonly string[];
}

export interface MergeConditions {
  /** Set if the run must not go on: its request was withdrawn, or the agent has given up or asked a question. */
  readonly interruption?: "withdrawn" | "gave_up" | "asking";
  /** With `interruption`: whether a message reports the changes already. */
  readonly isReported?: boolean;
  /** A changed file that a running chat other than the sender has declared in `editing`. */
  readonly declared?: { readonly chat: string; readonly path: string };
}

export function checkMerge(mailbox: Mailbox, query: MergeQuery): Promise<MergeConditions> {
  return mailbox.store.read(async (reader) => {
    const run = await getRun(reader, query.id);
    const interruption = run ? await findInterruption(reader, run) : "withdrawn";
    if (!run || interruption) {
      const reports = await listChangeReports(reader, query.thread);
      return { interruption, isReported: reports.some(({ changes }) => changes.id === query.id) };
    }
    const senders = (await getMessages(reader, [run.message, run.request ?? run.message])).map(({ from }) => from);
    return { declared: await findDeclaredPath(reader, mailbox, query, senders) };
  });
}

async function findInterruption(reader: StoreReader, run: Run): Promise<MergeConditions["interruption"]> {
  return await findOwnConclusion(reader, run) ??
    (run.stop || await isRunWithdrawn(reader, run) ? "withdrawn" : undefined);
}

async function findDeclaredPath(
  reader: StoreReader,
  mailbox: Mailbox,
  { checkout, paths }: MergeQuery,
  senders: readonly ChatId[],
): Promise<MergeConditions["declared"]> {
  for (const { chat, worktrees } of paths.length > 0 ? await listRunningEdits(reader, mailbox) : []) {
    if (senders.includes(chat)) continue;
    const globs = worktrees.filter((worktree) => isSameWorktree(worktree, checkout)).flatMap(({ declared }) =>
      declared
    );
    if (globs.length === 0) continue;
    // Each path gets its own step limit, because an exhausted limit reports no overlap.
    const path = paths.find((path) => createDeclarationMatcher(globs, createOverlapTest(EDIT_LIMITS.steps))(path));
    if (path !== undefined) return { chat: getChatName(chat), path };
  }
}
