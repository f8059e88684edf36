/** Builds the admin policy that enforces a run's permissions in Gemini CLI. */
import { basename } from "node:path";
import { stringify } from "smol-toml";
import { AppError } from "../../../util/app_error.ts";
import { SERVER_NAME } from "../../client_adapter.ts";
import { listGuardedLinks } from "../common/guarded_links.ts";
import { listHiddenPaths } from "../common/hidden_paths.ts";
import { PROTECTED_FILE_NAMES, type RunOptions } from "../../run_adapter.ts";

const READING_TOOLS = ["read_file", "list_directory", "glob"];
const GREP_TOOL = "grep_search";
const EDITING_TOOLS = ["write_file", "replace"];
/** Gemini CLI ignores a rule whose `argsPattern` exceeds this length. */
const MAX_PATTERN_CHARS = 2048;
const SLASH = "[/\\\\]";
/** The system policy directories. If a policy exists there, Gemini CLI ignores the policies on its command line. */
const SYSTEM_POLICIES: Readonly<Record<string, string>> = {
  darwin: "/Library/Application Support/GeminiCli/policies",
  windows: "C:\\ProgramData\\gemini-cli\\policies",
  linux: "/etc/gemini-cli/policies",
};

interface PolicyRule {
  readonly toolName: string | readonly string[];
  readonly mcpName?: string;
  /**
   * An RE2 pattern, so lookaround is unsupported. Gemini CLI ignores a rule with nested quantifiers. The pattern is
   * matched against the tool arguments as JSON, sorted by name and with a NUL before each name.
   */
  readonly argsPattern?: string;
  readonly decision: "allow" | "deny";
  readonly priority: number;
  readonly denyMessage?: string;
}

/**
 * Returns the policy as TOML. `instructionPaths` are additional path suffixes that an editing run must not write to.
 */
export function formatGeminiPolicy(run: RunOptions, instructionPaths: readonly string[]): string {
  requireNoSystemPolicies();
  const rules: PolicyRule[] = [
    // By default the client can exit plan mode, after which it requests no approvals.
    { toolName: "*", decision: "deny", priority: 900 },
    createAllowRule(READING_TOOLS),
    { ...createAllowRule("*"), mcpName: SERVER_NAME },
    ...createCredentialRules(run),
    ...createGrepRules(run),
    ...run.edits ? createEditingRules(run, instructionPaths) : [],
  ];
  if (rules.some(({ argsPattern = "" }) => argsPattern.length > MAX_PATTERN_CHARS)) {
    throw new AppError(
      "too_large",
      `The working directory's paths are too long for Gemini CLI's policy patterns (at most ${MAX_PATTERN_CHARS} characters). Use another client.`,
    );
  }
  return stringify({ rule: rules });
}

/** Denies by basename, because a directory symlink gives a file multiple paths. Gemini CLI denies escaping symlinks. */
function createCredentialRules(run: RunOptions): PolicyRule[] {
  const hiddenPaths = listHiddenPaths(run);
  // The basename "config" would also match project files, so deny all of `.git` and the symlinks that can resolve to
  // it.
  const isGitFile = (path: string) => path.split("/").includes(".git");
  const gitPaths = hiddenPaths.some(isGitFile) ? [".git", ...run.workspace.escapingLinks] : [];
  const names = new Set([...hiddenPaths.filter((path) => !isGitFile(path)), ...gitPaths].map((path) => basename(path)));
  if (names.size === 0) return [];
  const tools = [...READING_TOOLS, GREP_TOOL, ...EDITING_TOOLS];
  // Gemini CLI strips a leading "@" and any NUL, and decodes "%2e". Windows strips trailing dots and spaces.
  return [...Array.from(names, (name) => `["/\\\\@]${escapeText(name)}[. ]*["/\\\\:]`), "%[0-9a-f]{2}", "\\\\u0000"]
    .map((rest) =>
      createDenyRule(tools, `(?i)\\x00"(?:file|dir)_path":[^\\x00]*${rest}`, "Credential files are hidden.")
    );
}

/**
 * Gemini CLI searches with ripgrep, `git grep`, `grep` or a built-in fallback that follows symlinks. These have no
 * common exclusion list, so if any file is denied, a search must select file extensions that no denied file has.
 */
function createGrepRules({ workingDirectory, workspace }: RunOptions): PolicyRule[] {
  const hiddenPaths = [...workspace.credentialFiles, ...workspace.escapingLinks];
  // A git pathspec also selects the contents of a directory with that name.
  const extensions = new Set([
    ...workspace.credentialFiles.flatMap((path) => path.match(/(?<=\.)\w+(?=\/|$)/g) ?? []),
    ...workspace.escapingLinks.flatMap((path) => path.match(/(?<=\.)\w+$/) ?? []),
  ]);
  // Without `dir_path`, ripgrep searches the client's cwd (the scratch directory) and returns no matches.
  const directory = `\\x00"dir_path":"${escapeText(workingDirectory)}["/\\\\]`;
  const include = '\\x00"include_pattern":"';
  const byExtension = hiddenPaths.length > 0 ? `.*${include}(?:\\*\\*/|)[\\w*.-]*\\.(?:\\w+|\\{[\\w,]+\\})"` : "";
  const usage = `Pass dir_path as an absolute path in ${workingDirectory}` +
    (byExtension && ', and an include_pattern that names a file extension, such as "*.ts"');
  const hiddenMessage = "A hidden file has that extension. Search another extension, or use glob and read_file.";
  return [
    { ...createDenyRule(GREP_TOOL, "\\{", `${usage}.`), priority: 940 },
    createAllowRule(GREP_TOOL, directory + byExtension),
    // `git grep` and `grep` would parse a `pattern` that starts with "-" as an option.
    createDenyRule(GREP_TOOL, '\\x00"pattern":"-', 'Write a leading "-" of the pattern as "[-]".'),
    ...Array.from(
      extensions,
      (name) => createDenyRule(GREP_TOOL, `(?i)${include}[^"]*[.{,]${name}[",}]`, hiddenMessage),
    ),
  ];
}

function createEditingRules({ workingDirectory, workspace }: RunOptions, instructionPaths: readonly string[]) {
  const prefix = `\\x00"file_path":"${escapeText(workingDirectory)}`;
  // Windows strips trailing dots and spaces from a name. Gemini CLI decodes "%2e" and strips NUL.
  const formatSuffix = (path: string) =>
    `[^"]*${SLASH}${escapeText(path).replaceAll("/", `${SLASH}[./\\\\]*`)}[. ]*["/\\\\]`;
  const guarded = [...PROTECTED_FILE_NAMES, "..", ...listGuardedLinks(workspace), ...instructionPaths].map(
    formatSuffix,
  );
  const message = "That path is part of git or of a client's settings or instructions, or goes through a link.";
  return [
    createAllowRule(EDITING_TOOLS, prefix + SLASH),
    ...[...guarded, '[^"]*%[0-9a-f]{2}', '[^"]*\\\\"', '[^"]*\\\\u0000']
      .map((rest) => createDenyRule(EDITING_TOOLS, `(?i)${prefix}${rest}`, message)),
  ];
}

function createAllowRule(toolName: PolicyRule["toolName"], argsPattern?: string): PolicyRule {
  return { toolName, ...argsPattern && { argsPattern }, decision: "allow", priority: 950 };
}

function createDenyRule(toolName: PolicyRule["toolName"], argsPattern: string, denyMessage: string): PolicyRule {
  return { toolName, argsPattern, decision: "deny", priority: 990, denyMessage };
}

/** Returns the pattern that matches `text` inside a JSON string. */
function escapeText(text: string): string {
  return JSON.stringify(text).slice(1, -1).replace(/[^\w/]/gu, (mark) => `\\x{${mark.codePointAt(0)?.toString(16)}}`);
}

function requireNoSystemPolicies(): void {
  const directory = SYSTEM_POLICIES[Deno.build.os] ?? SYSTEM_POLICIES.linux;
  const { existsSync, readdirSync } = process.getBuiltinModule("node:fs");
  if (!existsSync(directory) || !readdirSync(directory).some((name) => name.endsWith(".toml"))) return;
  throw new AppError(
    "bad_settings",
    `It cannot be held to an agent's rights, because the policies in ${directory} replace ours. Use another client.`,
  );
}
