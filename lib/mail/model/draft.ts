import type { Payload } from "../../data/payload.ts";
import type { Attachment } from "../../data/source.ts";
import { AppError } from "../../util/app_error.ts";
import type { RunUsage } from "./agent.ts";
import type { ChangeSummary } from "./changes.ts";
import type { RequestRecord, RequestState } from "./request_state.ts";
import { checkText } from "./text.ts";

/** Message content as the sender supplies it, before it is stored. */
export interface ContentInput {
  readonly text: string;
  readonly data?: Payload;
  readonly files?: readonly Attachment[];
}

export interface Draft extends ContentInput {
  /** Default: the sender or the recipients of the `replyTo` message. */
  readonly to?: readonly string[];
  readonly replyTo?: number;
  readonly request?: boolean;
  /** The ids of the requests that must be done first. Implies `request`. */
  readonly needs?: readonly number[];
  readonly status?: RequestState;
  /** A label that is displayed instead of `status`. */
  readonly statusLabel?: string;
  readonly key?: string;
  /** The version of the answered request that the sender was shown. The send fails if the request has changed. */
  readonly requestVersion?: string;
  /** Set on the reply that ends a run that the user stopped. */
  readonly isStoppedByUser?: boolean;
  /** The name of the sending chat, among the session's chats. */
  readonly chat?: string;
  /** Whether an unqualified name may resolve to another project's chat, if the match is unique. */
  readonly anyProject?: boolean;
  /** Whether the sender will wait for a reply. */
  readonly awaited?: boolean;
  /** The run's usage. Set on the last reply of an agent's run. */
  readonly usage?: RunUsage;
  readonly changes?: ChangeSummary;
  /** Whether the mailbox's owner is a recipient too. */
  readonly copiesUser?: boolean;
  /** Whether the message is urgent for nobody. */
  readonly isQuiet?: boolean;
  /** Set on the request that hands off a chat's work. */
  readonly handoff?: RequestRecord["handoff"];
}

export function hasContent({ text, data, files }: ContentInput): boolean {
  return text.trim() !== "" || data !== undefined || Boolean(files?.length);
}

export function checkDraft(draft: Draft): void {
  const { text, status, replyTo } = draft;
  checkText(text);
  if (!hasContent(draft) && !status) {
    throw new AppError("bad_arguments", "Nothing was sent: the message is empty. Provide text, data, files or status.");
  }
  if (status && replyTo === undefined) {
    throw new AppError("bad_arguments", "Nothing was sent: status requires reply_to, the id of the request.");
  }
}
