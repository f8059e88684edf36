/** The state shared by the steps of a send. */
import type { Transaction } from "../../../kv/types.ts";
import type { CallContext } from "../../model/call_context.ts";
import type { Draft } from "../../model/draft.ts";
import type { Message, RequestMessage } from "../../model/message.ts";
import type { RequestRecord, RequestState } from "../../model/request_state.ts";
import type { Sender } from "../../services/routing/recipients.ts";
import type { ResolvedRecipients } from "../../services/routing/route_message.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import type { AddressFormatter } from "../../views/address_formatter.ts";

export interface SendState {
  readonly tx: Transaction;
  readonly mailbox: Mailbox;
  readonly context: CallContext;
  readonly sender: Sender & { readonly formatter: AddressFormatter };
  readonly draft: Draft;
}

export interface Route extends ResolvedRecipients {
  /** The message whose id is `draft.replyTo`. */
  readonly parent?: Message;
  /** The nearest ancestor in the reply chain that is a request. */
  readonly answered?: RequestMessage;
  readonly isRequest: boolean;
  /** Set if the user cancels or reopens `answered` in place of its requester. */
  readonly overridesRequester: boolean;
  readonly dependencies: readonly { readonly id: number; readonly state: RequestState }[];
  /** The sender's unread count before this send. */
  readonly unreadCount: number;
}

/** The effect of a reply on the request that it belongs to. */
export interface AppliedReply {
  /** The request after the reply. */
  readonly request: RequestMessage;
  /** Whether the request was open before the reply, or the reply reopens it. */
  readonly isOnOpenRequest: boolean;
  /** The record before the reply, if the reply changed it. */
  readonly superseded?: RequestRecord;
}

export type DeliveryOutcome = "woken" | "inactive" | "over_budget" | "blocked" | "delivered";

/** Each list is parallel to the recipients. `outcomes` is empty for a held request. */
export interface DeliveryReport {
  readonly urgent: readonly boolean[];
  readonly outcomes: readonly DeliveryOutcome[];
  /** The change to the sender's unread count. */
  readonly unreadChange: number;
}
