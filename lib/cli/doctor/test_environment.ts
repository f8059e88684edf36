/** The environment and the temporary directory of the processes that `doctor` starts. */
import type { Environment } from "../../util/environment.ts";

/**
 * Approximately the variables that Codex passes on, the smallest set of any client. None identifies a running client or
 * a mailbox.
 */
const INHERITED_VARIABLE_PATTERN = new RegExp(
  "^(HOME|PATH|USER|LOGNAME|SHELL|LANG|LC_ALL|TZ|TMPDIR|XDG_CACHE_HOME|DENO_DIR|DENO_NO_UPDATE_CHECK|" +
    "USERPROFILE|USERNAME|(LOCAL)?APPDATA|PATHEXT|ComSpec|System(Root|Drive)|windir|TE?MP|Program\\w+)$",
  "i",
);

export function createMinimalEnvironment(env: Environment): Record<string, string> {
  const inheritedEntries = Object.entries(env).filter((entry): entry is [string, string] =>
    INHERITED_VARIABLE_PATTERN.test(entry[0])
  );
  return { ...Object.fromEntries(inheritedEntries), NO_COLOR: "1" };
}

/**
 * Runs `work` in a new directory under `parentDirectory` (default: the system's temporary directory), then deletes it.
 */
export async function runInTemporaryDirectory<T>(
  parentDirectory: string | undefined,
  work: (directory: string) => Promise<T>,
): Promise<T> {
  const directory = Deno.makeTempDirSync({ dir: parentDirectory, prefix: "mcpmessage-doctor-" });
  try {
    return await work(directory);
  } finally {
    Deno.removeSync(directory, { recursive: true });
  }
}
