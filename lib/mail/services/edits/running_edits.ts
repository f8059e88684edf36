import type { KeyRange, StoreReader } from "../../../kv/types.ts";
import { type ChatEdits, dropExpiredFiles } from "../../model/edits/chat_edits.ts";
import { getChat } from "../../storage/chats.ts";
import { editsCodec } from "../../storage/edits.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { isSessionAlive } from "../liveness/session_liveness.ts";

/** Returns the edit records of the running chats in `project`, without expired files. */
export function listProjectEdits(
  reader: StoreReader,
  mailbox: Mailbox,
  project: string | undefined,
): Promise<ChatEdits[]> {
  return listRunningEdits(reader, mailbox, keys.editsRange(project));
}

/** Like `listProjectEdits`, for the records in `range`. Default: those of all projects. */
export async function listRunningEdits(reader: StoreReader, mailbox: Mailbox, range?: KeyRange): Promise<ChatEdits[]> {
  const all = (await editsCodec.list(reader, keys.edits, range)).map(({ value }) => value);
  const running = await Promise.all(all.map((edits) => isRunning(reader, mailbox, edits)));
  return all.filter((_, index) => running[index]).map((edits) => dropExpiredFiles(edits, mailbox.now()));
}

/** Deletes the edit records of chats that stopped without releasing their names. */
export async function sweepEdits(mailbox: Mailbox): Promise<void> {
  for await (const page of editsCodec.iteratePages(mailbox.store, keys.edits)) {
    await Promise.all(page.map(({ id }) =>
      mailbox.store.transact(async (tx) => {
        const edits = await editsCodec.get(tx, [...keys.edits, id]);
        if (edits && !await isRunning(tx, mailbox, edits)) tx.delete([...keys.edits, id]);
      })
    ));
  }
}

async function isRunning(reader: StoreReader, mailbox: Mailbox, edits: ChatEdits): Promise<boolean> {
  const session = (await getChat(reader, edits.chat))?.session;
  return session?.id === edits.sessionId && isSessionAlive(mailbox, session);
}
