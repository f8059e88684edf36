/** Parses and serializes recipient addresses. */
import { MAX_RECIPIENTS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { foldName, type FullName, parseFullName, parseName, parseProject } from "./names.ts";
import { getTokenUserId, parseTokenUserId } from "./users.ts";

/** The project wildcard, which makes the address `*` cover all projects. */
export const EVERY_PROJECT = "*";

export interface NamedAddress extends FullName {
  readonly kind: "chat" | "group";
}

export type Address = NamedAddress | { readonly kind: "all"; readonly project?: string };

/** Parses `name`, `@name`, `#group` and `*`, each with an optional `project/` prefix. Removes duplicates. */
export function parseAddresses(input: readonly string[]): Address[] {
  const addresses = new Map<string, Address>();
  for (const address of input.map(parseAddress)) {
    addresses.set(foldName(stringifyAddress(address)), address);
    if (addresses.size > MAX_RECIPIENTS) throw createRecipientLimitError();
  }
  return [...addresses.values()];
}

export function stringifyAddress(address: Address): string {
  const localPart = address.kind === "all" ? "*" : `${address.kind === "group" ? "#" : ""}${address.name}`;
  return address.project === undefined ? localPart : `${address.project}/${localPart}`;
}

export function createRecipientLimitError(): AppError {
  return new AppError("too_large", `Nothing was sent: a message has at most ${MAX_RECIPIENTS} recipients. Split them.`);
}

function parseAddress(input: string): Address {
  const text = input.trim();
  if (text === "*") return { kind: "all" };
  if (text.endsWith("/*")) {
    const project = text.slice(0, -2);
    return { kind: "all", project: project === "" || project === EVERY_PROJECT ? project : parseProject(project) };
  }
  const tokenName = parseTokenUserId(text.replace(/^@/, ""));
  if (tokenName !== undefined) return { kind: "chat", name: getTokenUserId(parseName(tokenName)) };
  const kind = text.startsWith("#") || text.includes("/#") ? "group" : "chat";
  return { kind, ...parseFullName(input, kind) };
}
