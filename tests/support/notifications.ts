// Reads the notifications shown to a sandbox's user. The desktop notifiers are the stubs in notifiers/.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";

function readLines(file) {
  return existsSync(file) ? Deno.readTextFileSync(file).split("\n").slice(0, -1) : [];
}

/** Returns one line for each desktop notification. */
export const readDesktopNotifications = (sandbox) => readLines(join(sandbox.home, "notifications"));

export async function setNotifyCommand(sandbox, command) {
  const { code, stderr } = await sandbox.run(["setup", "--notify", command]);
  assert.equal(code, 0, stderr);
}

/** Configures a notification command that records its input. Returns a function that lists the recorded messages. */
export async function recordNotifications(sandbox) {
  await setNotifyCommand(sandbox, 'cat >> "$HOME/kept"');
  return () => readLines(join(sandbox.home, "kept")).map((line) => JSON.parse(line));
}
