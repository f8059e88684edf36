import { AppError } from "../util/app_error.ts";
import type { ErrorCode } from "../util/error_codes.ts";

const CHAT_FILTER_ERROR_CODES: readonly ErrorCode[] = ["unknown_chat", "bad_name"];

/**
 * Calls `read` with the filter `chat`. If no chat has that address, calls `read` without a filter and also returns
 * `filterError`, so that the page and its field remain.
 */
export async function readWithChatFilter<Result>(
  chat: string | undefined,
  read: (chat?: string) => Promise<Result>,
): Promise<{ result: Result; filterError?: string }> {
  try {
    return { result: await read(chat) };
  } catch (error) {
    if (!(error instanceof AppError && CHAT_FILTER_ERROR_CODES.includes(error.code))) throw error;
    return { result: await read(), filterError: `There is no chat "${chat}", so this list is not filtered by chat.` };
  }
}
