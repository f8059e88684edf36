/** The part of a handoff request that describes the source chat's mail. */
import type { StoreReader } from "../../../kv/types.ts";
import type { Attachment } from "../../../data/source.ts";
import { MAX_DEPENDENCIES } from "../../../limits.ts";
import { formatCount, getFenceLength } from "../../../util/format.ts";
import type { ChatId } from "../../model/ids.ts";
import type { Message } from "../../model/message.ts";
import { truncateText } from "../../model/text.ts";
import { keys } from "../../storage/keys.ts";
import { listIds } from "../../storage/message_ids.ts";
import { getMessages } from "../../storage/messages.ts";
import type { AddressFormatter } from "../../views/address_formatter.ts";

/** The number of messages that each section of `mail.md` lists. */
export const MAX_LISTED_MESSAGES = MAX_DEPENDENCIES;

/** The ids of the source chat's open requests, by what the handoff does with them. */
export interface HandoffRequestIds {
  readonly moved: readonly number[];
  readonly kept: readonly number[];
  readonly awaited: readonly number[];
}

export interface MailSummary {
  /** Absent if the chat has no open requests and no unread mail. */
  readonly file?: Attachment;
  /** The sentences for the handoff's text. */
  readonly sentences: readonly string[];
  /** The ids of the messages that `file` lists. */
  readonly related: readonly number[];
}

/** `isAgent` is true if the handoff starts a run, which cannot reply outside its own thread. */
export async function summarizeMail(
  reader: StoreReader,
  formatter: AddressFormatter,
  source: ChatId,
  { moved, kept, awaited }: HandoffRequestIds,
  isAgent: boolean,
): Promise<MailSummary> {
  const unreadIds = await listIds(reader, keys.unread(source), { limit: MAX_LISTED_MESSAGES, reverse: true });
  const sections = [
    {
      heading: "Requests that are now assigned to you",
      ids: moved,
      instruction: isAgent
        ? "Do their work in this run. You are then started once for each, to answer its sender."
        : "Answer each with reply_to and status.",
    },
    { heading: "Requests that stay with that chat", ids: kept, instruction: "You cannot answer them." },
    {
      heading: "Requests that it sent and that are still open",
      ids: awaited,
      instruction: "Do not send them again. Their answers will be in their threads.",
    },
    {
      heading: "Mail that it has not read",
      ids: unreadIds.filter((id) => !moved.includes(id) && !kept.includes(id)).reverse(),
      instruction: "It may have answers that the task needs.",
    },
  ].filter(({ ids }) => ids.length > 0).map((section) => ({
    ...section,
    listedIds: section.ids.slice(0, MAX_LISTED_MESSAGES),
  }));
  if (sections.length === 0) return { sentences: [], related: [] };

  const blocks = await Promise.all(sections.map(async ({ heading, listedIds }) => [
    `## ${heading}`,
    ...await Promise.all((await getMessages(reader, listedIds)).map((message) => formatEntry(formatter, message))),
  ]));
  const text = ["# Mail\n\nThe start of each message, as its sender wrote it.", ...blocks.flat()].join("\n\n");
  return {
    file: { name: "mail.md", bytes: new TextEncoder().encode(`${text}\n`) },
    sentences: sections.map(({ heading, ids, listedIds, instruction }) => {
      const rest = ids.length > listedIds.length ? ` and ${ids.length - listedIds.length} more` : "";
      return `${heading} (mail.md): #${listedIds.join(", #")}${rest}. ${instruction}`;
    }),
    related: [...new Set(sections.flatMap(({ listedIds }) => listedIds))],
  };
}

async function formatEntry(formatter: AddressFormatter, message: Message): Promise<string> {
  const { id, from, text, files = [], dispatch } = message;
  const heading = `### #${id} from ${await formatter.formatAddress(from)}`;
  // The handoff has the user's origin, under which a chat token's request must not become part of a prompt.
  if (dispatch?.origin.token !== undefined) return `${heading}\n\nIts text is omitted, because a chat token sent it.`;
  const excerpt = truncateText(text);
  const fence = "`".repeat(getFenceLength(excerpt));
  const attachments = files.length > 0 ? `, with ${formatCount(files.length, "file")}` : "";
  return `${heading}${attachments}\n\n${fence}\n${excerpt}\n${fence}`;
}
