import { parseSearchTerms } from "../../mail/model/search_terms.ts";
import { operations } from "../../operations/operations.ts";
import { formatFrameUrl, formatPageUrl } from "../urls.ts";
import { EmptyState, PageHeading, Pagination } from "../components/common.tsx";
import { MessageListItem } from "../components/message_list_item.tsx";
import { type DashboardPage, type PageContext, parseIntegerParameter } from "../page_context.ts";

export async function buildSearchPage({ mailboxClient, query, now }: PageContext): Promise<DashboardPage> {
  const { q = "" } = query;
  const { messages, next, stopped_early } = await mailboxClient.call(operations.searchTrackedMessages, {
    search: q,
    after: parseIntegerParameter(query, "after"),
  });
  const terms = parseSearchTerms(q);
  const nextPageUrl = next !== undefined && formatPageUrl("search", { q, after: next });
  const content = (
    <>
      <PageHeading title="Search">
        <p>
          Messages with <q dir="auto">{q}</q>, newest first.
          {stopped_early && ` The search ran out of time at #${next}; older mail has not been searched yet.`}
        </p>
      </PageHeading>
      {messages.length > 0 && (
        <section class="card">
          {messages.map((message) => <MessageListItem key={message.id} message={message} now={now} terms={terms} />)}
        </section>
      )}
      {messages.length === 0 && !stopped_early && (
        <EmptyState icon="search" title="Nothing found">
          A message's text or file names must hold every word and quoted phrase, in any case and with any accents. Try
          fewer or shorter words.
        </EmptyState>
      )}
      <Pagination links={stopped_early ? { "Search on": nextPageUrl } : { Older: nextPageUrl }} />
    </>
  );
  return { title: "Search", content, refreshUrl: formatFrameUrl("Search") };
}
