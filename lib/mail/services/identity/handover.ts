/** The note and open requests that pass from the session that releases a name to the next session that acquires it. */
import { MAX_NOTE_CHARS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import { type CallContext, isCommandSession } from "../../model/call_context.ts";
import type { Chat, Handover } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listIds } from "../../storage/message_ids.ts";

/** Maximum number of request ids in each list of a handover view. */
const MAX_LISTED_REQUESTS = 20;

/** The ids of the open requests assigned to a chat (`owes`) and sent by the chat (`awaits`). */
export interface OpenRequestIds {
  readonly owes: readonly number[];
  readonly awaits: readonly number[];
}

export interface HandoverView extends OpenRequestIds {
  readonly note?: string;
}

export function checkHandoverNote(note: string | undefined): void {
  if (note === undefined || note.length <= MAX_NOTE_CHARS) return;
  throw new AppError(
    "too_large",
    `The name was not left: "note" has ${note.length} characters; the maximum is ${MAX_NOTE_CHARS}. Shorten it.`,
  );
}

/** Sets `chat.handover`. An undelivered note is kept if `note` is `undefined`. The caller must save `chat`. */
export function recordHandover(chat: Chat, { session }: CallContext, note: string | undefined): void {
  chat.handover = { note: note ?? getPendingHandover(chat)?.note, by: session.id };
}

export function getPendingHandover({ handover }: Chat): Handover | undefined {
  return handover?.shownIn === undefined ? handover : undefined;
}

/**
 * Returns the handover of `chat` if `context` should receive it, and marks it delivered. The caller must save `chat`.
 */
export function takeHandover(chat: Chat, context: CallContext, callId: string | undefined): Handover | undefined {
  const { handover } = chat;
  if (!handover || isCommandSession(context)) return undefined;
  if (handover.shownIn !== undefined) return handover.shownIn === callId ? handover : undefined;
  // Conversations on a shared connection are indistinguishable, so the next registration receives the note.
  if (handover.by === context.session.id && !context.client.isShared) return undefined;
  chat.handover = callId === undefined ? undefined : { note: handover.note, shownIn: callId };
  return handover;
}

/** The name is already acquired at this point, so a failure to list its requests yields empty lists, not an error. */
export async function buildHandoverView(mailbox: Mailbox, chat: ChatId, { note }: Handover): Promise<HandoverView> {
  const { owes, awaits } = await listOpenRequestIds(mailbox, chat).catch(() => ({ owes: [], awaits: [] }));
  return { note, owes: owes.slice(0, MAX_LISTED_REQUESTS), awaits: awaits.slice(0, MAX_LISTED_REQUESTS) };
}

export function listOpenRequestIds({ store }: Mailbox, chat: ChatId): Promise<OpenRequestIds> {
  return store.read(async (reader) => {
    const [owes, awaits] = await Promise.all(
      [keys.owed, keys.awaited].map((index) => listIds(reader, index(chat), {})),
    );
    return { owes, awaits };
  });
}
