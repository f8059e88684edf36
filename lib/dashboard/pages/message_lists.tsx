/** The pages that consist of one message list, newest first. */
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { MessageSelection, MessageSlice, SliceOptions } from "../../mail/commands/history/browse_messages.ts";
import { HUMAN } from "../../mail/model/users.ts";
import { operations } from "../../operations/operations.ts";
import { formatPageUrl } from "../urls.ts";
import { EmptyState, PageHeading, Pagination } from "../components/common.tsx";
import { ActionForm } from "../components/action_form.tsx";
import { MessageComposer } from "../components/composer.tsx";
import { MessageListItem } from "../components/message_list_item.tsx";
import { type DashboardPage, type PageContext, parseIntegerParameter } from "../page_context.ts";

export const MESSAGES_PER_PAGE = 30;

/** Returns the range of one page. On a refresh, `keep` is the oldest visible message, which the range must include. */
export function parsePageRange(query: PageContext["query"], before: number | undefined): SliceOptions {
  return { limit: MESSAGES_PER_PAGE, before, keep: parseIntegerParameter(query, "keep") };
}

/** Reads one page of `selection`. A chat's page has all of that chat's mail, whichever project is selected. */
function readMessagePage(
  { mailboxClient, query, project }: PageContext,
  selection: MessageSelection,
): Promise<MessageSlice> {
  return mailboxClient.call(operations.readMessageSlice, {
    selection,
    project: selection.of === "chat" || selection.of === "owed" ? undefined : project,
    ...parsePageRange(query, parseIntegerParameter(query, "before")),
  });
}

export async function renderMessageList(
  pageContext: PageContext,
  page: string,
  selection: MessageSelection,
  empty: Child,
): Promise<JSX.Element> {
  return renderSlice(pageContext, page, await readMessagePage(pageContext, selection), empty);
}

function renderSlice(
  { query, now }: PageContext,
  page: string,
  { messages, older }: MessageSlice,
  empty: Child,
): JSX.Element {
  const before = parseIntegerParameter(query, "before");
  const { name, owed } = query;
  const emptyState = older !== undefined
    ? <EmptyState icon="search" title="Nothing this recent">The project has no mail after #{older}.</EmptyState>
    : before === undefined
    ? empty
    : <EmptyState icon="check" title="Nothing older">This list has nothing before #{before}.</EmptyState>;
  return (
    <section id="messages" data-live>
      {messages.length === 0 ? emptyState : (
        <div class="card" id="list">
          {messages.map((message) => <MessageListItem key={message.id} message={message} now={now} />)}
        </div>
      )}
      <Pagination
        links={{
          Newest: before !== undefined && formatPageUrl(page, { name, owed }),
          Older: older !== undefined && formatPageUrl(page, { name, owed, before: older }),
        }}
      />
    </section>
  );
}

export function WelcomePanel(): JSX.Element {
  return (
    <EmptyState icon="chats" title="Bring your chats here">
      Run <code>mcpmessage setup</code>, restart your AI client and tell a chat{" "}
      <q>register as backend</q>. It appears here at once, and so does all that your chats send.
    </EmptyState>
  );
}

export async function buildTimelinePage(pageContext: PageContext): Promise<DashboardPage> {
  const empty = pageContext.chats.length === 0 ? <WelcomePanel /> : (
    <EmptyState icon="timeline" title="No mail yet">
      Write to a chat above, or tell one <q>ask {pageContext.chats[0].name} what it is working on</q>.
    </EmptyState>
  );
  const content = (
    <>
      <PageHeading title="Timeline">
        <p>All that your chats send, as it happens.</p>
      </PageHeading>
      <MessageComposer {...pageContext} />
      {await renderMessageList(pageContext, "timeline", { of: "everyone" }, empty)}
    </>
  );
  return { title: "Timeline", content };
}

export async function buildInboxPage(pageContext: PageContext): Promise<DashboardPage> {
  const { unreadCount, project } = pageContext;
  const slice = await readMessagePage(pageContext, { of: "inbox", name: HUMAN });
  const unreadIds = slice.messages.filter(({ read_by }) => !read_by?.includes(HUMAN)).map(({ id }) => id);
  const empty = (
    <EmptyState icon="inbox" title="Nothing for you">
      Chats reach you at the name <code>human</code>. Tell one <q>message human when you are done</q>.
    </EmptyState>
  );
  const content = (
    <>
      <PageHeading title="For you">
        <p>Mail to human{project && ` in ${project}`}.</p>
        <div class="buttons">
          {unreadIds.length > 0 && (
            <ActionForm name="read" fields={{ ids: unreadIds.join(",") }}>Mark {unreadIds.length} as read</ActionForm>
          )}
          {unreadCount > unreadIds.length && !project && (
            <ActionForm name="read" fields={{ count: unreadCount }}>Mark all {unreadCount} as read</ActionForm>
          )}
        </div>
      </PageHeading>
      {renderSlice(pageContext, "inbox", slice, empty)}
    </>
  );
  return { title: "For you", content };
}
