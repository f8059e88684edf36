import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** One is small enough for a message's record, and one takes several parts. */
const FILES = {
  "build.log": new TextEncoder().encode("step passed\n".repeat(50)),
  "core.bin": Uint8Array.from({ length: 200_000 }, (_, index) => index * 7 % 251),
};

/** Puts the files where the sandbox's chats can attach them, and returns their names. */
export function writeAttachmentFiles(sandbox) {
  for (const [name, bytes] of Object.entries(FILES)) writeFileSync(join(sandbox.project, name), bytes);
  return Object.keys(FILES);
}

/** Reads back the files of these messages, and returns how many there were. */
export async function assertFilesIntact(sandbox, messages) {
  const attached = messages.flatMap(({ id, files = [] }) => files.map(({ name }) => ({ id, name })));
  for (const { id, name } of attached) {
    const { stdout } = await sandbox.spawn(["read", String(id), "--file", name], { stdin: "null" }).output();
    assert.deepEqual(stdout, FILES[name], `${name} of message ${id} is altered`);
  }
  return attached.length;
}
