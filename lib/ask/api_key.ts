import { parseEnv } from "node:util";
import { AppError, toAppError } from "../util/app_error.ts";

/**
 * Returns the API key from the environment, or else from `.env` in the current directory. No other variable is read
 * from that file, so an untrusted directory cannot redirect the key to another host.
 */
export async function findApiKey(fromEnvironment: string | undefined): Promise<string> {
  const key = fromEnvironment?.trim() || parseEnv(await readDotEnv()).ANTHROPIC_API_KEY?.trim();
  if (!key) {
    throw new AppError(
      "no_api_key",
      "ANTHROPIC_API_KEY is not set. Set it in the environment, or in a UTF-8 file named .env in the current directory.",
    );
  }
  if (/[^!-~]/.test(key)) {
    throw new AppError(
      "bad_api_key",
      "ANTHROPIC_API_KEY contains a space or a character that is not printable ASCII. Copy it again.",
    );
  }
  return key;
}

async function readDotEnv(): Promise<string> {
  try {
    return new TextDecoder().decode(await Deno.readFile(".env"));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return "";
    throw new AppError(
      "no_api_key",
      `ANTHROPIC_API_KEY is not set, and .env cannot be read: ${toAppError(error).message}`,
    );
  }
}
