/** Reads and writes JSON files with mode 0600 that several processes update. */
import { dirname } from "node:path";
import { writeFileAtomically } from "../clients/settings/settings_file.ts";
import { createPrivateDirectory, openPrivateFile } from "../util/files.ts";
import { AppError, toAppError } from "../util/app_error.ts";

/** Returns undefined if `file` does not exist. */
export function readJsonFile(file: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(Deno.readFileSync(file)));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw new AppError(
      "bad_settings",
      `Cannot use ${file}: ${toAppError(error).message}. Fix or delete the file.`,
    );
  }
}

/** Replaces the content of `file` with the result of `change`, under an exclusive lock. */
export async function updateJsonFile<T>(file: string, change: (stored: unknown) => T | Promise<T>): Promise<T> {
  createPrivateDirectory(dirname(file));
  using lock = openPrivateFile(`${file}.lock`);
  await lock.lock(true);
  const stored = readJsonFile(file);
  const before = JSON.stringify(stored);
  const changed = await change(stored);
  if (JSON.stringify(changed) !== before) writeFileAtomically(file, `${JSON.stringify(changed, null, 2)}\n`, 0o600);
  return changed;
}

/** Writes a private file without fsync, because the file is deleted when the run ends. */
export function writeScratchFile(file: string, text: string): void {
  createPrivateDirectory(dirname(file));
  Deno.writeTextFileSync(file, text, { mode: 0o600 });
}
