import type { StoreReader } from "../../kv/types.ts";
import type { CallContext } from "../model/call_context.ts";
import { type ChatId, getChatName } from "../model/ids.ts";
import { findActor } from "../services/identity/actor.ts";
import { getCounters } from "../storage/counters.ts";
import type { Mailbox } from "../storage/mailbox.ts";
import { getSession } from "../storage/sessions.ts";
import { AddressFormatter } from "./address_formatter.ts";

/** The chat that a result is built for. */
export interface Viewer {
  readonly chat?: string;
  readonly unread?: number;
  /** Set when `chat` is absent: the session's names, none of which the caller has selected. */
  readonly held?: readonly string[];
}

export interface ViewContext {
  /** The id of the chat that the caller acts as, if any. */
  readonly actorId?: ChatId;
  readonly viewer: Viewer;
  readonly formatter: AddressFormatter;
}

export async function resolveViewContext(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  requestedName: string | undefined,
): Promise<ViewContext> {
  const actorId = await findActor(reader, mailbox, context, requestedName);
  const formatter = new AddressFormatter(reader, context, actorId);
  if (actorId !== undefined) {
    const [chat, { unread }] = await Promise.all([formatter.formatOwnName(actorId), getCounters(reader, actorId)]);
    return { actorId, formatter, viewer: { chat, unread } };
  }
  const held = (await getSession(reader, context.session.id))?.names.map(getChatName);
  return { formatter, viewer: held?.length ? { held } : {} };
}
