/** A chat's message counts and notification high-water marks. Fields that refer to a message hold its id. */
export interface Counters {
  unread: number;
  owed: number;
  newest: number;
  /** The number of unread urgent messages. `lastUrgent` is the id of the newest urgent message. */
  urgent: number;
  lastUrgent: number;
  /** The number of open requests that the chat sent. `claimed` counts its claimed, open jobs. */
  awaited?: number;
  claimed?: number;
  /** The requests whose replies trigger only one wake in total. */
  awaitedRequests?: AwaitedRequests;
  /** The id of the last job that the inbox listed, and the timestamp of that read. */
  shownJob?: { readonly id: number; readonly at: number };
  /** The timestamp of the last wake for a job. Cleared when the chat answers a job. */
  jobWakeAt?: number;
  /** The id of the last reply that reopened a request for the chat. */
  lastOfferedId: number;
  /**
   * The id of the newest message that triggered a wake. `lastNotifiedId` is the newest that a hook or read reported.
   */
  lastWakeId: number;
  lastNotifiedId: number;
  /** The id of the newest request for which a stop hook continued the chat's turn. */
  lastRemindedId: number;
  /** The pending wake. `call` is the id of the call that claimed the wake, if that call can be retried. */
  pendingWake?: { readonly at: number; readonly mayDrop: boolean; readonly call?: string };
  /**
   * The number of wakes and continuations since the last user prompt, or since `turnsSince` if the client reports no
   * prompts.
   */
  turns: number;
  turnsSince: number;
  promptsSeen?: boolean;
  /** The id suffix of the session that last registered the chat, and owns the wake budget. */
  registeredBy?: string;
  /** The newest message id whose problems were escalated to the user while the chat was not running. */
  lastEscalatedId?: number;
  /** For a user: the message id and timestamp of the last notification, and the newest message id that it covers. */
  notified?: { readonly id: number; readonly at: number; readonly upTo: number; readonly unconfirmed?: boolean };
}

export type AwaitedRequests = { readonly ids: readonly number[] } | {
  readonly before: number;
  readonly except?: readonly number[];
};

/** An inbox entry. Reading the message moves the entry from the unread index to the read index. */
export interface Delivery {
  readonly urgent?: boolean;
  /** For a user: whether the sender waits for a reply. */
  readonly awaited?: boolean;
  /** The timestamp at which a held request was delivered. */
  readonly releasedAt?: number;
}

/** The message ids that one inbox call returned, so that the call can be replayed or rolled back. */
export interface ReadRecord {
  readonly call: string;
  readonly ids: readonly number[];
}
