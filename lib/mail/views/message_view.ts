/** Converts stored messages to the views that results contain. */
import type { Payload } from "../../data/payload.ts";
import type { FileKind } from "../../data/source.ts";
import { omitIfEmpty } from "../../util/arrays.ts";
import type { RunUsage } from "../model/agent.ts";
import type { ChangeSummary } from "../model/changes.ts";
import { type Envelope, isRequest, type Message, type StoredFile } from "../model/message.ts";
import {
  getClaimer,
  getNamedRecipients,
  getRequestState,
  getUnmetDependencies,
  isJob,
  type RequestState,
} from "../model/request_state.ts";
import type { ChatStatus } from "../services/liveness/session_liveness.ts";
import { findDataFile } from "../storage/files.ts";
import { AddressFormatter } from "./address_formatter.ts";

/** JSON passed through as text, which preserves its number precision and key order. */
export interface ExactJson {
  readonly $json: string;
}

export interface FileView {
  readonly name: string;
  readonly bytes: number;
  readonly kind: FileKind;
  /** How the file was parsed, if that differs from what its name or content suggests. */
  readonly note?: string;
  /** The full content of a small file. */
  readonly data?: ExactJson | string;
  readonly outline?: string;
  /** Set if the message's own `data` or `data_outline` shows this file. */
  readonly is_data?: boolean;
}

/** The beginning of a message that is embedded in another message's view. */
export interface Excerpt {
  readonly id: number;
  readonly text: string;
  /** Set if the message has more text, data or files. */
  readonly more?: boolean;
  /** Set if this note reopened the job after a worker had claimed it. */
  readonly half_done?: boolean;
}

export interface DependencyView {
  readonly id: number;
  readonly state: RequestState | "pruned";
  /** The reply that closed the dependency. */
  readonly reply?: Excerpt;
}

export interface MessageView {
  readonly id: number;
  readonly from: string;
  readonly to: readonly string[];
  /** The number of recipients, if `to` was truncated. */
  readonly to_count?: number;
  readonly sent_at: string;
  readonly thread_id: number;
  readonly reply_to?: number;
  /** The id of the viewer's question to its user, if this message is that user's interactive answer. */
  readonly persons_answer_to?: number;
  readonly text: string;
  /** The full length, if `text` is truncated. */
  readonly text_chars?: number;
  /** A string value is the content of an attached text file. */
  readonly data?: ExactJson | string;
  readonly data_outline?: string;
  readonly files?: readonly FileView[];
  readonly status?: string;
  /** Set on the reply that ended a run that the user stopped. */
  readonly stopped_by_user?: true;
  /** The run's usage. Set on the last reply of an agent's run. */
  readonly run?: RunUsage;
  readonly changes?: ChangeSummary;
  readonly request?: boolean;
  /** Set for a request to a group, which one member claims. */
  readonly job?: boolean;
  readonly state?: RequestState;
  readonly claimed_by?: string;
  /** The ids of the request's unmet dependencies. */
  readonly held_by?: readonly number[];
  /** For the request's worker: the results of its dependencies and, in `notes`, the requester's additions. */
  readonly needs?: readonly DependencyView[];
  readonly notes?: readonly Excerpt[];
  /** Set for a system message about the chat in `from`. */
  readonly notice?: boolean;
  readonly read_by?: readonly string[];
  readonly owed_by?: readonly { readonly name: string; readonly status: ChatStatus; readonly blocked?: true }[];
}

export function buildMessageViews(formatter: AddressFormatter, messages: readonly Message[]): Promise<MessageView[]> {
  return Promise.all(messages.map((message) => buildMessageView(formatter, message)));
}

export async function buildMessageView(formatter: AddressFormatter, message: Message): Promise<MessageView> {
  const claimer = isRequest(message) ? getClaimer(message) : undefined;
  const [from, to] = await Promise.all([formatter.formatAddress(message.from), formatAddressees(formatter, message)]);
  const { id, at, thread, replyTo, text, long, data, status, request, personsAnswer: answer } = message;
  const dataFile = findDataFile(message);
  return {
    id,
    from,
    to,
    sent_at: new Date(at).toISOString(),
    thread_id: thread,
    reply_to: replyTo,
    persons_answer_to: answer && formatter.isViewer(answer.asker) ? answer.question : undefined,
    text,
    text_chars: long?.chars,
    data: toViewData(data && "text" in data ? data : dataFile?.content),
    data_outline: data && "outline" in data ? data.outline : dataFile?.outline,
    files: message.files?.map((file) => ({
      ...buildFileView(file),
      ...file === dataFile ? { is_data: true } : { data: toViewData(file.content), outline: file.outline },
    })),
    status,
    stopped_by_user: message.stopped,
    run: message.run,
    changes: message.changes,
    request: request && true,
    job: isJob(message) || undefined,
    state: isRequest(message) ? getRequestState(message) : undefined,
    claimed_by: claimer && await formatter.formatAddress(claimer),
    held_by: isRequest(message) ? omitIfEmpty([...getUnmetDependencies(message)]) : undefined,
    notice: message.notice,
  };
}

/** Returns the addresses of a message's recipients, listing groups instead of their members. */
export async function formatAddressees(
  formatter: AddressFormatter,
  { to, groups, request }: Envelope,
): Promise<string[]> {
  const namedRecipients = groups && !request ? [] : getNamedRecipients({ to, request });
  const addresses = [
    ...namedRecipients.map((id) => formatter.formatAddress(id)),
    ...groups?.map((group) => formatter.formatGroupAddress(group)) ?? [],
  ];
  return [...new Set(await Promise.all(addresses))];
}

export function buildFileView({ name, bytes, kind, note }: StoredFile): FileView {
  return { name, bytes, kind, note };
}

function toViewData(payload: Payload | undefined): ExactJson | string | undefined {
  return payload?.kind === "json" ? { $json: payload.text } : payload?.text;
}
