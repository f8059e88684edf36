import type { StoreReader } from "../../kv/types.ts";
import { isRequest, type Message } from "../model/message.ts";
import { isHeldRequest } from "../model/request_state.ts";
import { isUserId } from "../model/users.ts";
import { keys } from "../storage/keys.ts";
import type { Mailbox } from "../storage/mailbox.ts";
import type { AddressFormatter } from "./address_formatter.ts";
import { buildMessageView, type MessageView } from "./message_view.ts";
import { type AssignmentGroupView, readRequestViews } from "./request_view.ts";

/** Builds the message views for a sender's or the user's lists: each has read status and any request state. */

/** `read_by` considers only the first `nameLimit` recipients and the user. */
export interface TrackedMessageView extends MessageView {
  /** The assignees, grouped by state. Set for a request. */
  readonly parts?: readonly AssignmentGroupView[];
}

/** `nameLimit` bounds the recipients whose read status and liveness each view shows. */
export async function buildTrackedMessageViews(
  reader: StoreReader,
  mailbox: Mailbox,
  formatter: AddressFormatter,
  messages: readonly Message[],
  nameLimit: number = Infinity,
): Promise<TrackedMessageView[]> {
  const requestViews = await readRequestViews(reader, mailbox, formatter, messages.filter(isRequest), nameLimit);
  const requestViewsById = new Map(requestViews.map((view) => [view.progress.id, view]));
  return await Promise.all(messages.map(async (message) => {
    const recipients = (isHeldRequest(message) ? [] : message.to).filter((id, index) =>
      index < nameLimit || isUserId(id)
    );
    const unread = await Promise.all(recipients.map((id) => reader.get([...keys.unread(id), message.id])));
    const requestView = requestViewsById.get(message.id);
    return {
      ...await buildMessageView(formatter, message),
      read_by: await formatter.formatAddresses(recipients.filter((_, index) => !unread[index])),
      owed_by: requestView?.pendingAssignees,
      parts: requestView?.assignmentGroups,
    };
  }));
}

/** Maximum number of recipients and assignees listed per message. Each name requires one store read. */
export const LISTED_NAMES = 4;
