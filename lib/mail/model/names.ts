import { MAX_NAME_CHARS, MAX_PROJECT_CHARS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";

/** The name and project of a chat or group. In input, `project` is "" for no project and `undefined` if unspecified. */
export interface FullName {
  readonly project?: string;
  readonly name: string;
}
/**
 * Allows combining marks, which many scripts need. Excludes invisible characters, which would make distinct names look
 * identical.
 */
const NAME = /^(?!\p{M})(?:(?!\p{Default_Ignorable_Code_Point})[\p{L}\p{M}\p{N}_.-])+$/u;

/** Normalizes `input` to a valid name. Throws `bad_name` if that is impossible. */
export function parseName(input: string, kind: "chat" | "group" | "project" = "chat"): string {
  const maxChars = kind === "project" ? MAX_PROJECT_CHARS : MAX_NAME_CHARS;
  if (input.length <= maxChars && /^[\w.-]+$/.test(input)) return input;
  const name = input.slice(0, 1000).trim().replace(kind === "chat" ? /^@/ : /^#/, "").replace(/\s+/g, "-")
    .normalize("NFC");
  if (NAME.test(name) && input.length <= 1000 && [...name].length <= maxChars) return name;
  throw new AppError(
    "bad_name",
    `${JSON.stringify(input.slice(0, 80))} cannot name a ${kind}. ` +
      `Use 1 to ${maxChars} letters, digits, "-", "_" or ".".`,
  );
}

export function parseProject(input: string): string {
  return parseName(input, "project");
}

/** Parses `name`, `project/name` and `/name`. */
export function parseFullName(input: string, kind: "chat" | "group" = "chat"): FullName {
  const slash = input.indexOf("/");
  if (slash < 0) return { name: parseName(input, kind) };
  const project = input.slice(0, slash).trim().replace(/^[@#]/, "");
  return { name: parseName(input.slice(slash + 1), kind), project: project && parseProject(project) };
}

/** Derives a project name from `directoryName`, leaving 6 characters for a numeric suffix. */
export function deriveProjectName(directoryName: string): string {
  const words = directoryName.normalize("NFC").replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .match(/[\p{L}\p{N}_.-][\p{L}\p{M}\p{N}_.-]*/gu) ?? ["project"];
  return [...words.join("-")].slice(0, MAX_PROJECT_CHARS - 6).join("");
}

/** Returns the case-folded form of `name`, for comparison. */
export function foldName(name: string): string {
  if (/^[a-z\d_.-]*$/.test(name)) return name;
  return name.toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ");
}

export function isSameName(a: string, b: string): boolean {
  return a === b || foldName(a) === foldName(b);
}

/** Compares project names. "" and `undefined` both mean no project, and are equal. */
export function isSameProject(a: string | undefined, b: string | undefined): boolean {
  return isSameName(a ?? "", b ?? "");
}
