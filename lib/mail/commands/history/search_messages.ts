import { paginateList, scanPages } from "../../../kv/pagination.ts";
import type { Store } from "../../../kv/types.ts";
import { MAX_SEARCH_CHARS, MAX_SEARCH_MS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import { canReadMessage } from "../../model/access.ts";
import { type CallContext, findToken, type TokenPrincipal } from "../../model/call_context.ts";
import type { Message } from "../../model/message.ts";
import { matchesSearchTerms, parseSearchTerms, splitIndexedTerms } from "../../model/search_terms.ts";
import { readAsCaller } from "../../services/identity/actor.ts";
import { iterateTokenMessageIds } from "../../services/tokens/message_ids.ts";
import { ignoreIfPruned, loadText } from "../../storage/content.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessages } from "../../storage/messages.ts";
import { hasFileNames, UNINDEXED } from "../../storage/search_index.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { getPageSize, type MessagePage, paginateViews } from "../../views/message_page.ts";
import { buildMessageView, type MessageView } from "../../views/message_view.ts";
import { resolveViewContext, type Viewer } from "../../views/view_context.ts";

/** Number of messages, and of index segments, loaded per read. */
const BATCH_SIZE = { messages: 100, segments: 32 } as const;
const FILE_EXTENSION = /\.[a-z][a-z\d]*$/;

export interface SearchQuery {
  readonly search: string;
  /** Continues the search with messages older than this id. */
  readonly after?: number;
  readonly limit?: number;
  readonly chat?: string;
}

export interface SearchResult extends MessagePage, Viewer {
  /** Set with `more`: the `after` cursor for the next page. */
  readonly next?: number;
  /** Set if the search timed out before the page was full. */
  readonly stopped_early?: boolean;
}

/** A batch of messages to match, newest first. After it, every id from `lowestScannedId` upward has been scanned. */
interface Candidates {
  readonly messages: readonly Message[];
  readonly lowestScannedId: number;
}

/**
 * Returns the messages that match every word and quoted phrase, ignoring case and accents, newest first. A chat
 * searches its project's mail, which includes all of its own.
 */
export async function searchMessages(
  mailbox: Mailbox,
  context: CallContext,
  query: SearchQuery,
): Promise<SearchResult> {
  const terms = query.search.length > MAX_SEARCH_CHARS ? [] : parseSearchTerms(query.search);
  if (terms.length === 0) {
    throw new AppError("bad_arguments", `Give words to search for, in at most ${MAX_SEARCH_CHARS} characters.`);
  }
  const { viewer, actorId, project } = await readAsCaller(mailbox, context, async (reader) => {
    const { viewer, actorId, formatter } = await resolveViewContext(reader, mailbox, context, query.chat);
    return {
      viewer,
      actorId,
      project: formatter.seesAllProjects
        ? await formatter.getProjectFilter()
        : await formatter.getViewerProject() ?? "",
    };
  });
  const withFormatter = <T>(work: (formatter: AddressFormatter) => Promise<T>): Promise<T> =>
    mailbox.store.read((reader) => work(new AddressFormatter(reader, context, actorId)));
  const limit = getPageSize(query.limit);
  const deadline = performance.now() + MAX_SEARCH_MS;
  const hits: MessageView[] = [];
  const buildResult = (stoppedAt?: number): SearchResult => {
    const { messages, more } = paginateViews(hits, limit);
    if (more || stoppedAt === undefined) {
      return { ...viewer, messages, more, next: more ? messages.at(-1)?.id : undefined };
    }
    return { ...viewer, messages, more: true, next: stoppedAt, stopped_early: true };
  };

  return await mailbox.limiter.limitConcurrency(context.principal, async () => {
    for await (
      const { messages, lowestScannedId } of iterateCandidates(
        mailbox,
        findToken(context),
        terms,
        query.after ?? Infinity,
      )
    ) {
      const visible = messages.filter((message) => canReadMessage(context, message));
      for (
        const message of visible.length > 0
          ? await withFormatter((formatter) => formatter.filterByProject(visible, project))
          : []
      ) {
        const text = await ignoreIfPruned(mailbox, message, loadText(mailbox, message)) ?? "";
        if (matchesSearchTerms(message, text, terms)) {
          hits.push(await withFormatter((formatter) => buildMessageView(formatter, message)));
        }
        if (hits.length > limit) return buildResult();
        if (performance.now() > deadline) return buildResult(message.id);
      }
      if (performance.now() > deadline) return buildResult(lowestScannedId);
    }
    return buildResult();
  });
}

async function* iterateCandidates(
  mailbox: Mailbox,
  principal: TokenPrincipal | undefined,
  terms: readonly string[],
  start: number,
): AsyncGenerator<Candidates> {
  const { store } = mailbox;
  const lastIndexedId = await store.read((reader) => reader.get<number>(keys.indexed)) ?? 0;
  const unindexedRange = { after: lastIndexedId, before: start, limit: BATCH_SIZE.messages, reverse: true };
  for await (const page of scanPages<Message>(store, keys.messages, unindexedRange)) {
    yield { messages: page.map(({ value }) => value), lowestScannedId: Number(page[page.length - 1].id) };
  }
  if (!principal) return yield* searchSegments(store, splitIndexedTerms(terms), start, lastIndexedId);
  // The segments index all chats' words, so their scan time would reveal other chats' content to a token.
  for await (const ids of iterateTokenMessageIds(mailbox, principal, Math.min(start, lastIndexedId + 1))) {
    yield { messages: await store.read((reader) => getMessages(reader, ids)), lowestScannedId: ids[ids.length - 1] };
  }
}

async function* searchSegments(
  store: Store,
  words: readonly string[],
  start: number,
  lastIndexedId: number,
): AsyncGenerator<Candidates> {
  // A segment is keyed by its last id, so the segment that contains `start` has a key at or above `start`.
  const firstSegment = start > lastIndexedId
    ? undefined
    : (await store.listBytes(keys.segments, { after: start - 1, limit: 1 })).at(0);
  const hasFileNameWord = words.some((word) => FILE_EXTENSION.test(word));
  const decoder = new TextDecoder();
  const segmentRange = {
    before: Number(firstSegment?.id ?? lastIndexedId) + 1,
    limit: BATCH_SIZE.segments,
    reverse: true,
  };
  for await (const segments of paginateList((range) => store.listBytes(keys.segments, range), segmentRange)) {
    for (const { value } of segments) {
      const lines = decoder.decode(value);
      // A segment of format 2 cannot exclude a message for a file name, so all of its messages are read.
      const ids = findMatchingIds(lines, hasFileNameWord && !hasFileNames(lines) ? [] : words).filter((id) =>
        id < start
      );
      while (ids.length > 0) {
        const batchIds = ids.splice(0, BATCH_SIZE.messages);
        yield {
          messages: await store.read((reader) => getMessages(reader, batchIds)),
          lowestScannedId: batchIds[batchIds.length - 1],
        };
      }
      yield { messages: [], lowestScannedId: Math.min(start, parseInt(lines)) };
    }
  }
}

/** Returns the ids of the `lines` that contain all `words` or are marked unindexed, in descending order. */
function findMatchingIds(lines: string, words: readonly string[]): number[] {
  const matchesWords = (text: string): boolean =>
    text.includes(UNINDEXED) || words.every((word) => text.includes(word));
  return matchesWords(lines)
    ? lines.split("\n").filter((line) => line !== "" && matchesWords(line)).map((line) => parseInt(line)).reverse()
    : [];
}
