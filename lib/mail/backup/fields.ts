/** Field schemas that several export line types use. */
import * as z from "zod";
import { AppError } from "../../util/app_error.ts";
import { type ChatId, createChatId } from "../model/ids.ts";
import { parseFullName, parseName, parseProject } from "../model/names.ts";
import { getTokenUserId, parseTokenUserId } from "../model/users.ts";

export const countSchema = z.int().min(0);
export const idSchema = z.int().min(1);
export const timeSchema = z.iso.datetime({ offset: true });
export const hashSchema = z.string().regex(/^[\w-]{43}$/, "not a SHA-256 hash in base64url");
export const nameSchema = z.string().normalize("NFC").refine(createCanonicalFormCheck(parseName), "not a valid name");
export const projectSchema = z.string().normalize("NFC").refine(
  createCanonicalFormCheck(parseProject),
  "not a valid name",
);
export const chatIdSchema = z.string().normalize("NFC").refine(createCanonicalFormCheck(parseId), "not a valid name")
  .transform((
    id,
  ) => id as ChatId);

export function formatIsoTime(ms: number): string {
  return new Date(ms).toISOString();
}

/** `reason` is a full sentence. The importer prepends the line number. */
export function createBadExportError(reason: string): AppError {
  return new AppError("bad_export", reason);
}

function parseId(text: string): ChatId {
  const tokenName = parseTokenUserId(text);
  if (tokenName !== undefined) return getTokenUserId(parseName(tokenName));
  const { name, project } = parseFullName(text);
  return createChatId(name, project);
}

/** Returns a predicate for text that `parse` accepts and leaves unchanged. */
function createCanonicalFormCheck(parse: (text: string) => string): (text: string) => boolean {
  return (text) => {
    try {
      return parse(text) === text;
    } catch {
      return false;
    }
  };
}
