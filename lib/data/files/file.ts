import { resolve } from "node:path";
import { MAX_DATA_BYTES } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { getRelativeSegments } from "../../util/paths.ts";
import { quoteExcerpt } from "../format.ts";
import { createDataTooLargeError } from "../payload_parser.ts";
import { parseContent, type ParsedContent } from "./content.ts";
import { decodeStrictUtf8, readStreamBytes } from "./decode.ts";

/** Reads and parses the file at `path` in the format of its extension. */
export function readFileContent(path: string): Promise<ParsedContent> {
  return wrapFileErrors(path, async () => await parseContent({ name: path, bytes: await readFile(path) }));
}

export async function readTextFile(path: string): Promise<string> {
  return decodeStrictUtf8(await readFile(path));
}

/** Returns the bytes of the regular file at `path`. Throws if it exceeds `MAX_DATA_BYTES`. */
export async function readFile(path: string): Promise<Uint8Array> {
  // Check the file type first, because opening a FIFO blocks until it has a writer.
  const { isFile, isDirectory, size } = await Deno.stat(path);
  if (!isFile) {
    throw new AppError("not_a_file", `It is ${isDirectory ? "a directory" : "a pipe or device"}. Name a regular file.`);
  }
  if (size > MAX_DATA_BYTES) throw createDataTooLargeError();
  return await readStreamBytes((await Deno.open(path)).readable);
}

/**
 * Returns the real path of `path`. Throws if that is outside `directory`, or is hidden and not allowed by `isShared`.
 * `label` names `directory` in error messages.
 */
export async function resolveConfinedPath(
  directory: string,
  path: string,
  label: string,
  isShared?: (realPath: string) => Promise<boolean>,
): Promise<string> {
  const root = await Deno.realPath(directory);
  const requestedPath = resolve(root, path);
  const outsideError = new AppError("forbidden_path", `It is outside ${label}. Copy it there first.`);
  // Throw the same error for any outside path, so that the error does not reveal whether the path exists.
  const realPath = await Deno.realPath(requestedPath).catch((error) =>
    Promise.reject(getRelativeSegments(root, requestedPath) ? error : outsideError)
  );
  const segments = getRelativeSegments(root, realPath);
  if (!segments) throw outsideError;
  if (
    [...segments, ...getRelativeSegments(root, requestedPath) ?? []].some((segment) => segment.startsWith(".")) &&
    !await isShared?.(realPath)
  ) {
    throw new AppError(
      "forbidden_path",
      "A hidden file is shared only if git tracks it. Copy it to a visible name first.",
    );
  }
  return realPath;
}

/** Runs `read`, and converts any error to an `AppError` whose message contains `name` and no other path. */
export async function wrapFileErrors<T>(name: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    const { code, message } = convertFileError(error);
    throw new AppError(code, `Cannot read ${quoteExcerpt(name, 200)}. ${message}`);
  }
}

/** Converts a file system error to an `AppError` without the original message, which contains a path. */
export function convertFileError(error: unknown): AppError {
  if (error instanceof AppError) return error;
  if (error instanceof Deno.errors.NotFound) return new AppError("not_found", "It does not exist. Check the name.");
  const cause = error instanceof Error ? error.name : "unknown";
  return new AppError("unreadable", `The system refused it (${cause}). Check its name and permissions.`);
}
