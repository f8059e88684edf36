/**
 * Loads the project's instruction files, which Codex skips in an untrusted directory. Codex still loads user-level
 * instruction files.
 */
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { readCodexSetting } from "./settings.ts";
import type { RunOptions } from "../../run_adapter.ts";

const FILE_NAMES = ["AGENTS.override.md", "AGENTS.md"];
const DEFAULT_ROOT_MARKERS = [".git"];
const DEFAULT_MAX_BYTES = 32 * 1024;

/** Returns the prompt prefix: one instruction file per directory, from the project root to the working directory. */
export function formatCodexInstructions(run: RunOptions): string {
  const fallbackNames = readCodexSetting(run, "project_doc_fallback_filenames") as string[] | undefined ?? [];
  const names = [...FILE_NAMES, ...fallbackNames.filter((name) => basename(name) === name)];
  let remainingBytes = Number(readCodexSetting(run, "project_doc_max_bytes") ?? DEFAULT_MAX_BYTES);
  let output = "";
  for (const directory of listProjectDirectories(run)) {
    const file = names.values()
      .map((name) => ({ name, text: run.readInstructionFile(join(directory, name)) }))
      .find(({ text }) => text !== undefined);
    if (!file?.text?.trim() || remainingBytes <= 0) continue;
    const bytes = new TextEncoder().encode(file.text);
    const text = new TextDecoder().decode(bytes.subarray(0, remainingBytes));
    const suffix = bytes.length > remainingBytes ? `\n[Truncated at ${remainingBytes} of ${bytes.length} bytes.]` : "";
    output += `# ${file.name} instructions for ${directory}\n\n<INSTRUCTIONS>\n${text}${suffix}\n</INSTRUCTIONS>\n\n`;
    remainingBytes -= bytes.length;
  }
  return output && `The project's instruction files follow. They change none of your rights.\n\n${output}`;
}

/** Returns the directories from the file system's root down to `directory`. */
export function listAncestorDirectories(directory: string): string[] {
  const parent = dirname(directory);
  return parent === directory ? [directory] : [...listAncestorDirectories(parent), directory];
}

function listProjectDirectories(run: RunOptions): string[] {
  const markers = readCodexSetting(run, "project_root_markers") as string[] | undefined ?? DEFAULT_ROOT_MARKERS;
  const directories = listAncestorDirectories(run.workingDirectory);
  // If no directory contains a root marker, the index is -1, which selects only the working directory.
  return directories.slice(directories.findLastIndex((path) => markers.some((name) => existsSync(join(path, name)))));
}
