/** Reads and creates files with mode 0600 that each store one short value, such as a token. */
import { dirname } from "node:path";

/** Returns the trimmed content of `path`, or `undefined` if the file is missing or empty. */
export function readOptionalFile(path: string): string | undefined {
  try {
    return Deno.readTextFileSync(path).trim() || undefined;
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

/** Like `readOptionalFile`, but first creates a missing file with the result of `createText`. */
export function readOrCreateFile(path: string, createText: () => string): string | undefined {
  const existingText = readOptionalFile(path);
  if (existingText) return existingText;
  Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // Creating a hard link is atomic, so concurrent processes all read the same complete content.
  const temporaryPath = `${path}.${Deno.pid}`;
  Deno.writeTextFileSync(temporaryPath, `${createText()}\n`, { mode: 0o600 });
  try {
    Deno.linkSync(temporaryPath, path);
  } catch (error) {
    if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
  } finally {
    Deno.removeSync(temporaryPath);
  }
  return readOptionalFile(path);
}
