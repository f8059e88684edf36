/**
 * For a client that gives its working directory only to hooks: the hook before a call that can name the chat records
 * the directory, and the server that handles the call consumes the record. The record is a local file, because the
 * directory determines which files a chat may attach.
 */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { hashSha256 } from "../../util/hash.ts";

/**
 * The record's lifetime, which must cover the user's approval of the tool call between the hook and the server.
 */
const RECORD_TTL_MS = 10 * 60_000;

export function recordWorkingDirectory(stateDirectory: string, key: string, directory: string): void {
  mkdirSync(`${stateDirectory}/folders`, { recursive: true, mode: 0o700 });
  writeFileSync(prepareRecordPath(stateDirectory, key), directory);
}

export function consumeWorkingDirectory(stateDirectory: string, key: string): string | undefined {
  const recordPath = prepareRecordPath(stateDirectory, key);
  if (!existsSync(recordPath)) return undefined;
  const directory = readFileSync(recordPath, "utf8");
  rmSync(recordPath, { force: true });
  return directory;
}

/** Returns the record path for `key`, and deletes the records that are older than `RECORD_TTL_MS`. */
function prepareRecordPath(stateDirectory: string, key: string): string {
  const recordDirectory = `${stateDirectory}/folders`;
  const files = existsSync(recordDirectory) ? readdirSync(recordDirectory) : [];
  for (const recordPath of files.map((file) => `${recordDirectory}/${file}`)) {
    const modifiedAt = statSync(recordPath, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - modifiedAt > RECORD_TTL_MS) rmSync(recordPath, { force: true });
  }
  return `${recordDirectory}/${hashSha256(key)}`;
}
