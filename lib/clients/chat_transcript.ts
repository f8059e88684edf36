import type { MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { findLatestTranscript, type TranscriptLocation } from "./hooks/transcript_records.ts";

/**
 * Finds, for the user, the transcript of the chat at `address`. Returns `undefined` unless that chat's hooks ran on
 * this machine. Throws if there is no such chat, or if `mailboxClient` does not act as the user.
 */
export async function findChatTranscript(
  mailboxClient: MailboxClient,
  stateDirectory: string,
  address: string,
): Promise<TranscriptLocation | undefined> {
  return findLatestTranscript(stateDirectory, await mailboxClient.call(operations.listConversations, { address }));
}
