/** The stored message record. A change that an older version cannot read requires a new format version. */
import type { FileSummary } from "../../data/files/summary.ts";
import type { BlobRef } from "../../kv/blob.ts";
import type { DispatchContext, RunUsage } from "./agent.ts";
import type { ChangeSummary } from "./changes.ts";
import type { ChatId } from "./ids.ts";
import type { FullName } from "./names.ts";
import type { RequestRecord } from "./request_state.ts";

export type StoredData =
  | { readonly kind: "json" | "text"; readonly text: string }
  | { readonly kind: "json" | "text"; readonly blob: BlobRef; readonly outline: string };

/** An attached file, with the summary fields that fit in the record. */
export interface StoredFile extends Partial<FileSummary> {
  readonly name: string;
  readonly kind: FileSummary["kind"];
  readonly bytes: number;
  /** Absent for an empty file. */
  readonly blob?: BlobRef;
}

export interface Content {
  /** The full text, or a prefix if `long` is set. */
  readonly text: string;
  /** The blob holds the text as a JSON string, which keeps lone surrogates. */
  readonly long?: { readonly blob: BlobRef; readonly chars: number };
  readonly data?: StoredData;
  readonly files?: readonly StoredFile[];
}

/** A message's metadata, without its content. */
export interface Envelope {
  readonly id: number;
  readonly from: ChatId;
  readonly to: readonly ChatId[];
  /** The groups that a job, or a note on a job, is addressed to. */
  readonly groups?: readonly FullName[];
  /** Set on a system message, which the mailbox generates about the chat in `from`. */
  readonly notice?: true;
  readonly at: number;
  readonly thread: number;
  readonly replyTo?: number;
  readonly status?: string;
  /** The id of the nearest request in the reply chain. */
  readonly answers?: number;
  readonly personsAnswer?: UserAnswer;
  /** The run's usage. Set on the last reply of an agent's run. */
  readonly run?: RunUsage;
  /** Set on a reply that reports the changes of an editing run. Its `state` is kept current. */
  readonly changes?: ChangeSummary;
  /** Set on the reply that ended a run that the user stopped. */
  readonly stopped?: true;
  /** On the root of a thread that a run created: the id of the run's own thread. */
  readonly askedFor?: number;
  readonly request?: RequestRecord;
  /**
   * On a request: the context for a run that is queued later than the send. Also set on a message from the dashboard
   * to an agent that works in every project.
   */
  readonly dispatch?: DispatchContext;
  /**
   * The record of the `answers` request before this reply changed it. An export that ends before this reply uses it.
   */
  readonly supersedes?: RequestRecord;
}

export interface Message extends Envelope, Content {}

/** Identifies a user's reply, sent from the dashboard or a terminal, to a question from one of the user's chats. */
export interface UserAnswer {
  readonly question: number;
  readonly asker: ChatId;
}

export type RequestMessage = Message & { readonly request: RequestRecord };

export function isRequest<T extends Envelope>(
  message: T | undefined,
): message is T & { readonly request: RequestRecord } {
  return message?.request !== undefined;
}
