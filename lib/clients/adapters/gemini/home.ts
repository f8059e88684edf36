import { join } from "node:path";
import { findRealPath } from "../../../util/git_repository.ts";
import type { RunOptions } from "../../run_adapter.ts";

const SETTINGS_FILE = "settings.json";

/**
 * Gemini CLI can read every directory in the user's `context.includeDirectories`, and no other settings file can remove
 * an entry. If that list is not empty, returns a GEMINI_CLI_HOME with the user's settings minus the list, and with
 * symlinks to the user's other files, such as the login credentials.
 */
export function prepareGeminiHome({ settingsDirectory, conversationDirectory, readSetting }: RunOptions) {
  const settings = readSetting(join(settingsDirectory, SETTINGS_FILE), []) as
    | { context?: { includeDirectories?: readonly string[] } }
    | undefined;
  if (!settings?.context?.includeDirectories?.length) return undefined;
  const directory = join(conversationDirectory, ".gemini");
  Deno.mkdirSync(directory, { recursive: true });
  for (const { name, isDirectory } of Deno.readDirSync(settingsDirectory)) {
    const [source, link] = [findRealPath(join(settingsDirectory, name)), join(directory, name)];
    if (name === SETTINGS_FILE || !source || findRealPath(link)) continue;
    Deno.symlinkSync(source, link, { type: isDirectory ? "junction" : "file" });
  }
  const context = { ...settings.context, includeDirectories: [] };
  const text = JSON.stringify({ ...settings, context, mcpServers: {} });
  Deno.writeTextFileSync(join(directory, SETTINGS_FILE), text, { mode: 0o600 });
  return conversationDirectory;
}
