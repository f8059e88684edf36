/**
 * Creates the session of an agent's conversation as a child session, which `opencode --continue` and the session list
 * skip. A separate database would also isolate the session, but would not contain the user's logins.
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Environment } from "../../../util/environment.ts";
import type { RunOptions } from "../../run_adapter.ts";

const IMPORT_TIMEOUT_MS = 120_000;

interface SessionOptions {
  readonly isVersion1: boolean;
  readonly title: string;
  readonly env: Environment;
}

function createSessionId(): string {
  return `ses_${crypto.randomUUID().replaceAll("-", "").slice(0, 26)}`;
}

/** Returns the id for `opencode run --session`. */
export async function prepareOpencodeSession(
  run: RunOptions,
  { isVersion1, title, env }: SessionOptions,
): Promise<string> {
  const file = join(run.conversationDirectory, `session_v${isVersion1 ? 1 : 2}.json`);
  // Each major version uses a different session directory. A new id makes the run report the session as not found.
  if (run.resume) return existsSync(file) ? run.resume : createSessionId();

  const time = { created: Date.now(), updated: Date.now() };
  const tokens = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } };
  const location = { directory: run.workingDirectory };
  const info = {
    ...{ id: createSessionId(), parentID: createSessionId(), projectID: "global", title, time, cost: 0, tokens },
    ...isVersion1 ? { slug: title, directory: run.conversationDirectory, version: "1" } : { location },
  };
  const session = { info, messages: [], location };
  Deno.writeTextFileSync(file, JSON.stringify(session));

  if (isVersion1) {
    // The session inherits this command's cwd, which `runProgram` cannot set. The parent session need not exist.
    const [program, ...args] = run.command;
    const { execFile } = await import("node:child_process");
    await promisify(execFile)(program, [...args, "import", "--pure", file], {
      cwd: run.conversationDirectory,
      // `import` exits during a background npm install, whose lock in the state directory would delay the run by 1 min.
      env: { ...run.env, ...env, XDG_STATE_HOME: run.temporaryDirectory, XDG_CONFIG_HOME: run.temporaryDirectory },
      timeout: IMPORT_TIMEOUT_MS,
      windowsHide: true,
    });
  } else {
    const postRequest = (path: string, body: object): Promise<string> =>
      run.runProgram(["api", "--standalone", `--data=${JSON.stringify(body)}`, "post", path], env);
    // opencode 2 requires the parent session to exist. Create it in `conversationDirectory`, which the user never
    // opens.
    await postRequest("/api/session", { id: info.parentID, title, location: { directory: run.conversationDirectory } });
    await postRequest("/api/experimental/session/import", session);
  }
  return info.id;
}
