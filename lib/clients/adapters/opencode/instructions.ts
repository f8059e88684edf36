/** Collects the project's instruction files, which opencode skips when the project's configuration is disabled. */
import { globSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parse } from "jsonc-parser";
import { isPathWithin } from "../../../util/paths.ts";
import { CONFIG_FILE_NAMES, readUserConfigTexts } from "./config.ts";
import type { RunOptions } from "../../run_adapter.ts";

/** In order of precedence. opencode selects the first name that has a match, and loads all files with that name. */
export const INSTRUCTION_FILE_NAMES = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"] as const;

/** Returns `directory` and its ancestors up to `root`, outermost first. */
function listAncestors(directory: string, root: string): string[] {
  const parent = dirname(directory);
  return parent !== directory && isPathWithin(parent, root) ? [...listAncestors(parent, root), directory] : [directory];
}

function parseInstructionPatterns(configText = ""): string[] {
  const patterns: unknown = parse(configText)?.instructions;
  return Array.isArray(patterns) ? patterns.filter((pattern) => typeof pattern === "string") : [];
}

export function formatOpencodeInstructions(run: RunOptions): string {
  const root = run.workspace.repositoryRoot ?? run.workingDirectory;
  const directories = listAncestors(run.workingDirectory, root);
  const listPaths = (name: string): string[] => directories.map((directory) => join(directory, name));
  const readText = (path: string): string | undefined => run.readInstructionFile(path);

  const skipsClaudeFiles = run.env.OPENCODE_DISABLE_CLAUDE_CODE || run.env.OPENCODE_DISABLE_CLAUDE_CODE_PROMPT;
  const defaultPaths = INSTRUCTION_FILE_NAMES.filter((name) => name !== "CLAUDE.md" || !skipsClaudeFiles).map(listPaths)
    .find((paths) => paths.some((path) => readText(path) !== undefined)) ?? [];

  const projectConfigs = CONFIG_FILE_NAMES.flatMap((name) => [name, `.opencode/${name}`]).flatMap(listPaths);
  const patterns = [...readUserConfigTexts(run), ...projectConfigs.map(readText)].flatMap(parseInstructionPatterns);
  const configuredPaths = directories.flatMap((cwd) =>
    patterns.filter((pattern) => isPathWithin(resolve(cwd, pattern), root))
      .flatMap((pattern) => globSync(pattern, { cwd }).toSorted())
      .map((path) => resolve(cwd, path))
  );

  return [...new Set([...defaultPaths, ...configuredPaths])].filter((path) => isPathWithin(path, root)).flatMap(
    (path) => {
      const text = readText(path);
      return text ? [`Instructions from: ${path}\n${text}`] : [];
    },
  ).join("\n\n");
}
