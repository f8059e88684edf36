import { MAX_GUARDED_LINKS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import type { WorkspaceScan } from "../../run_adapter.ts";

/** Returns the path suffixes that need a write deny rule in a client that follows symlinks. */
export function listGuardedLinks({ links }: WorkspaceScan): string[] {
  if (links.length <= MAX_GUARDED_LINKS) return ["node_modules", ...links];
  throw new AppError(
    "too_large",
    `The working directory has ${links.length} symbolic links; this client can be restricted with at most ${MAX_GUARDED_LINKS}. Use Claude Code or Codex.`,
  );
}
