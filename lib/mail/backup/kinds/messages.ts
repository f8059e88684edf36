import { keys } from "../../storage/keys.ts";
import { pruneIndex } from "../../storage/search_index.ts";
import type { Message } from "../../model/message.ts";
import { deleteEntriesByPrefix, type RecordKind } from "../kind.ts";
import { exportMessages } from "./messages/export.ts";
import { importMessages } from "./messages/import.ts";
import { type MessageLine, messageLineSchema } from "./messages/line.ts";
import { type MailPruneResult, pruneMessages, removeMessage, removeUnreferencedBlobs } from "./messages/prune.ts";

export const messageRecordKind: RecordKind<MessageLine, MailPruneResult> = {
  line: messageLineSchema,
  export: exportMessages,
  import: importMessages,
  prune: pruneMessages,

  async clear(mailbox) {
    await deleteEntriesByPrefix<Message>(mailbox, keys.messages, removeMessage);
    await pruneIndex(mailbox);
    await mailbox.store.transact((tx) => [keys.indexed, keys.dependencyResolutions].forEach((key) => tx.delete(key)));
    await removeUnreferencedBlobs(mailbox.store, Infinity);
  },
};
