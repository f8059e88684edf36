import type { StoreReader } from "../../kv/types.ts";
import { EDIT_LIMITS } from "../../limits.ts";
import { omitIfEmpty } from "../../util/arrays.ts";
import type { CallContext } from "../model/call_context.ts";
import { createOverlapTest } from "../model/edits/globs.ts";
import { listOverlappingPaths } from "../model/edits/overlaps.ts";
import type { ChatId } from "../model/ids.ts";
import { listProjectEdits } from "../services/edits/running_edits.ts";
import type { Mailbox } from "../storage/mailbox.ts";
import { AddressFormatter } from "./address_formatter.ts";

export interface EditSummary {
  /** The chat's declared globs, relative to its worktree root. */
  readonly editing?: readonly string[];
  /** The viewer's globs and files that this chat is also editing, most recent files first. */
  readonly overlaps?: readonly string[];
}

export interface DeclareEditsResult extends Pick<EditSummary, "editing"> {
  readonly overlaps?: readonly { readonly chat: string; readonly paths: readonly string[] }[];
}

/** Returns the globs that `actorId` has declared, and the other chats whose edits overlap with its edits. */
export function readDeclaredEdits(
  mailbox: Mailbox,
  context: CallContext,
  actorId: ChatId,
  project: string | undefined,
): Promise<DeclareEditsResult> {
  return mailbox.store.read(async (reader) => {
    const [all, formatter] = [
      await summarizeProjectEdits(reader, mailbox, project, actorId),
      new AddressFormatter(reader, context, actorId),
    ];
    const overlappingChats = [...all].flatMap(([id, { overlaps }]) => overlaps ? [{ id, paths: overlaps }] : []);
    const overlaps = await Promise.all(
      overlappingChats.slice(0, EDIT_LIMITS.shownChats).map(async ({ id, paths }) => ({
        chat: await formatter.formatAddress(id),
        paths,
      })),
    );
    return { editing: all.get(actorId)?.editing ?? [], overlaps };
  });
}

/** Returns an edit summary for each running chat of `project` that has edits. Overlaps are relative to `actorId`. */
export async function summarizeProjectEdits(
  reader: StoreReader,
  mailbox: Mailbox,
  project: string | undefined,
  actorId: ChatId | undefined,
): Promise<Map<ChatId, EditSummary>> {
  const all = await listProjectEdits(reader, mailbox, project);
  const ownEdits = all.find(({ chat }) => chat === actorId);
  const overlap = createOverlapTest(EDIT_LIMITS.steps);
  return new Map(all.map((edits) => [edits.chat, {
    editing: omitIfEmpty(edits.worktrees.flatMap(({ declared }) => declared)),
    overlaps: ownEdits && ownEdits !== edits
      ? omitIfEmpty(listOverlappingPaths(ownEdits, edits, overlap).slice(0, EDIT_LIMITS.shownOverlaps))
      : undefined,
  }]));
}
