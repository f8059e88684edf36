import { OWNER_TOKEN } from "./chat.ts";
import { collectLines } from "./lines.ts";
import { withTimeout } from "./timeouts.ts";

/** Starts `ui` on the sandbox's mailbox. `link` is the one-time link that it prints. */
export async function startDashboard(sandbox, args = ["--no-open"], options = {}) {
  const child = sandbox.spawn(["ui", ...args], { stdin: "null", ...options });
  const stderr = collectLines(child.stderr);
  const link = await withTimeout(collectLines(child.stdout).find(/^http/), "the dashboard's link");
  return { child, stderr, link, url: new URL(link).origin };
}

/** Returns a one-time link to the dashboard of the server at `url`, as its owner gets it with `ui --remote`. */
export async function createLoginLink(sandbox, url, env) {
  const args = ["ui", "--remote", url, "--no-open"];
  return (await sandbox.run(args, { env: { MCPMESSAGE_TOKEN: OWNER_TOKEN, ...env } })).stdout.trim();
}
