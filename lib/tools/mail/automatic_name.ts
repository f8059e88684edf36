/** Names a caller on its first `send` or `inbox`. */
import type { AssignedName } from "../../mail/commands/chats/assign_name.ts";
import { operations } from "../../operations/operations.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { hashSha256 } from "../../util/hash.ts";
import { formatProjectSentence } from "../text/common.ts";
import type { ToolContext } from "../tool.ts";
import { findCallerBranch } from "./caller_branch.ts";

export interface NamingResult {
  /** Set if the call gave the caller its name. */
  readonly named?: AssignedName;
}

/**
 * Runs `work` as the chat `args.chat`. If the caller has no name, assigns one and runs `work` again as that chat. Calls
 * with the same `args.key` and arguments receive the same name.
 */
export async function runWithName<Result extends object>(
  { mailboxClient, call }: ToolContext,
  args: { readonly chat?: string; readonly key?: string; readonly text?: string; readonly to?: readonly string[] },
  work: (chat: string | undefined) => Promise<Result>,
): Promise<Result & NamingResult> {
  try {
    return await work(args.chat);
  } catch (error) {
    const isUnnamed = ["not_registered", "chat_required"].includes(toAppError(error).code);
    if (!isUnnamed || args.chat !== undefined) throw error;
  }
  const named = await mailboxClient.call(operations.assignName, {
    client: mailboxClient.context.client.name,
    branch: findCallerBranch(mailboxClient),
    retryId: args.key && hashSha256(JSON.stringify([args.key, args.to, args.text])),
  }, call);
  try {
    return { ...await work(`${named.project ?? ""}/${named.name}`), named };
  } catch (error) {
    const { code, message } = toAppError(error);
    throw code === "internal" ? error : new AppError(code, formatNamingNote({ named }) + message);
  }
}

/** Returns the first line of a result that assigned a name, or "". Hooks parse it to identify the chat. */
export function formatNamingNote({ named }: NamingResult): string {
  if (!named) return "";
  const usageHint = named.shared
    ? ` Pass chat "${named.name}" in each call, or your earlier name if you have one.`
    : "";
  return `Your name is now ${named.name}.${formatProjectSentence(named.project)}${usageHint}\n`;
}
