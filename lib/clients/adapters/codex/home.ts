/**
 * Gives each agent conversation its own CODEX_HOME, so that `codex exec resume --last` finds the user's conversation.
 */
import { basename, join } from "node:path";
import { usesKeyringLogin } from "./account.ts";
import { listGlobMatches } from "../common/toolchain.ts";
import type { RunOptions } from "../../run_adapter.ts";

/** The entries of CODEX_HOME that hold conversations or process state. */
const STATE_ENTRY_NAME =
  /\.sqlite|\.jsonl$|sessions$|locks$|^app-server|^(shell_snapshots|memories|worktrees|skills|log|\.?tmp)$/;
/** Serialises writes to auth.json. It is linked even before it exists, so that both homes lock the same file. */
const AUTH_LOCK_NAME = "auth.lock";

/**
 * Creates or updates the conversation's CODEX_HOME, and returns its path. Settings and the login are symbolic links,
 * through which Codex writes a refreshed token to the user's own file.
 *
 * Returns undefined where the user's CODEX_HOME must be used: a keyring entry is named after that path, and on Windows
 * the elevated sandbox is set up in it.
 */
export function prepareCodexHome(run: RunOptions): string | undefined {
  if (Deno.build.os === "windows" || usesKeyringLogin(run)) return undefined;
  const codexHome = join(run.conversationDirectory, "codex");
  Deno.mkdirSync(codexHome, { recursive: true, mode: 0o700 });
  const userNames = listGlobMatches(run.settingsDirectory, ["*", ".*"]).map((path) => basename(path));
  const existingNames = new Set(Deno.readDirSync(codexHome).map(({ name }) => name));
  const lockNames = userNames.includes("auth.json") ? [AUTH_LOCK_NAME] : [];
  for (const name of new Set([...userNames, ...lockNames]).difference(existingNames)) {
    if (!STATE_ENTRY_NAME.test(name)) Deno.symlinkSync(join(run.settingsDirectory, name), join(codexHome, name));
  }
  return codexHome;
}
