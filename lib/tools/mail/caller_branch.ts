import type { MailboxClient } from "../../operations/mailbox_client.ts";
import { findBranch } from "../../util/git_repository.ts";

/** Returns the git branch of the caller's worktree. A caller over HTTP has none. */
export function findCallerBranch({ context: { workspace: { repository } } }: MailboxClient): string | undefined {
  return repository && findBranch(repository.root, undefined);
}
