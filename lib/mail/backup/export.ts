import { FORMAT } from "../storage/format.ts";
import type { Mailbox } from "../storage/mailbox.ts";
import { createEmptyCounts, type ExportLine } from "./format.ts";
import type { ProgressCallback } from "./kind.ts";
import { listRecordKinds } from "./kinds.ts";

/** Yields the export lines, including all messages up to the last id at the start. Does not block writers. */
export async function* exportMailbox(mailbox: Mailbox, onProgress?: ProgressCallback): AsyncGenerator<ExportLine> {
  // Read `lastId` before the chats, so that the export includes every chat that its messages reference.
  const lastId = await mailbox.store.getLastId();
  const counts = createEmptyCounts();
  yield { type: "mcpmessage", format: FORMAT, last_id: lastId };
  for (const [name, kind] of listRecordKinds()) {
    for await (const line of kind.export({ mailbox, format: FORMAT, lastId, onProgress })) {
      yield line as ExportLine;
      counts[name]++;
    }
  }
  yield { type: "end", ...counts };
}
