import { MAX_TEXT_BYTES } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";

/** The length in characters of the displayed prefix of a truncated text. */
export const START_CHARS = 1_500;

/** Returns at most `chars` characters of `text`, without splitting a surrogate pair. */
export function truncateText(text: string, chars: number = START_CHARS): string {
  return text.length <= chars ? text : text.slice(0, chars).replace(/[\ud800-\udbff]$/, "");
}

export function checkText(text: string): void {
  if (text.length * 3 <= MAX_TEXT_BYTES) return;
  if (text.length <= MAX_TEXT_BYTES && new TextEncoder().encode(text).length <= MAX_TEXT_BYTES) return;
  throw new AppError(
    "too_large",
    `Nothing was sent: text exceeds the maximum of ${MAX_TEXT_BYTES / 1024} KiB. Attach it as a file or as data.`,
  );
}
