/** The owner token that a loopback server generates when none is configured. */
import type { Environment } from "../../util/environment.ts";
import { readOrCreateFile } from "../../util/private_file.ts";
import { generateTokenSecret } from "../../mail/services/tokens/authentication.ts";
import { AppError } from "../../util/app_error.ts";
import { detectShell, formatCommandWithFileVariable, quoteShellWord } from "../../util/shell.ts";

/** Reads the token from the private file `path`, which is created on first use. */
export function readOrCreateOwnerToken(path: string): string {
  const token = readOrCreateFile(path, generateTokenSecret);
  if (token) return token;
  throw new AppError("no_token", `${path} is empty. Delete it, and a new token is made.`);
}

export function formatConnectHint(url: string, tokenPath: string, env: Environment): string {
  const shell = detectShell(env);
  const setup = `mcpmessage setup --remote ${quoteShellWord(url, shell)}`;
  return `Its token is in ${tokenPath}. Connect your clients with:
  ${formatCommandWithFileVariable("MCPMESSAGE_TOKEN", tokenPath, setup, shell)}`;
}
