import type { CollectedAttachments } from "../data/files/attach.ts";
import type { EncodedFile } from "../data/source.ts";
import { AppError, toAppError } from "../util/app_error.ts";

/** Returns the caller's last `exchangeCount` exchanges as a file, and a sentence that describes the file. */
export type ConversationReader = (exchangeCount: number) => Promise<{ file: EncodedFile; note: string }>;

/** Returns `attached` with the conversation added. `readConversation` is absent if the caller is on another machine. */
export async function addConversation(
  attached: CollectedAttachments | undefined,
  exchangeCount: number,
  readConversation: ConversationReader | undefined,
): Promise<CollectedAttachments> {
  try {
    if (!readConversation) {
      throw new AppError("no_transcript", "This server cannot read your transcript. With --remote, a local one can.");
    }
    const { file, note } = await readConversation(exchangeCount);
    if (attached?.files.some(({ name }) => name === file.name)) {
      throw new AppError("no_transcript", `Another attachment is named ${file.name}.`);
    }
    return { files: [file, ...attached?.files ?? []], note: [attached?.note, note].filter(Boolean).join(" ") };
  } catch (error) {
    const { code, message } = toAppError(error);
    if (code !== "no_transcript") throw error;
    throw new AppError(code, `${message} Nothing was sent. Omit context, and put a summary in the text.`);
  }
}
