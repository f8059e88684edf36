import type { JSX } from "hono/jsx/jsx-runtime";
import { formatBlockedState } from "../../mail/model/chat_activity.ts";
import { getChatName } from "../../mail/model/ids.ts";
import { isSameName, isSameProject } from "../../mail/model/names.ts";
import { normalizeForSearch, parseSearchTerms } from "../../mail/model/search_terms.ts";
import type { CountedChat, RosterChat } from "../../mail/views/roster.ts";
import { operations } from "../../operations/operations.ts";
import { AppError } from "../../util/app_error.ts";
import { formatPageUrl } from "../urls.ts";
import {
  AddressLink,
  Avatar,
  EmptyState,
  formatLocalizedCount,
  PageHeading,
  Pagination,
  RelativeTime,
} from "../components/common.tsx";
import { MessageComposer } from "../components/composer.tsx";
import { Icon } from "../components/icons.tsx";
import { type DashboardPage, type PageContext, parseIntegerParameter } from "../page_context.ts";
import { renderMessageList } from "./message_lists.tsx";

const CHATS_PER_PAGE = 48;
const GROUP_ADDRESS = /(?<![^\s,])([^\s,/]*)\/#([^\s,]+),?/g;

export async function buildChatListPage({ mailboxClient, chats, query, now }: PageContext): Promise<DashboardPage> {
  const { filter = "" } = query;
  const from = parseIntegerParameter(query, "from") ?? 0;
  const matches = chats.filter(createChatFilter(filter));
  const ids = matches.slice(from, from + CHATS_PER_PAGE).map(({ id }) => id);
  const { chats: pageChats } = await mailboxClient.call(operations.readCountedChats, { ids });
  const content = (
    <>
      <PageHeading title="Chats">
        <p>{filter && `${matches.length} of `}{formatLocalizedCount(chats.length, "chat")}, running ones first.</p>
      </PageHeading>
      <form class="field" action={formatPageUrl("chats")}>
        <Icon name="search" />
        <input
          name="filter"
          value={filter}
          placeholder="Filter by @name, #group or any words"
          aria-label="Filter chats"
        />
      </form>
      <section id="chats" data-live>
        {matches.length === 0 && (
          <EmptyState icon="chats" title={filter ? "No chat matches" : "No chats yet"}>
            {filter
              ? (
                <>
                  Check the spelling, or <a href={formatPageUrl("chats")}>show all chats</a>.
                </>
              )
              : "A chat is listed once it sends or reads mail, or registers a name."}
          </EmptyState>
        )}
        {matches.length > 0 && pageChats.length === 0 && (
          <EmptyState icon="chats" title="No more chats">The list ends before this page.</EmptyState>
        )}
        <div class="grid" id="grid">
          {pageChats.map((chat) => <ChatProfile key={chat.name} chat={chat} now={now} />)}
        </div>
        <Pagination
          links={{
            Previous: from > 0 &&
              formatPageUrl("chats", { filter, from: Math.max(0, Math.min(from, matches.length) - CHATS_PER_PAGE) }),
            Next: from + CHATS_PER_PAGE < matches.length &&
              formatPageUrl("chats", { filter, from: from + CHATS_PER_PAGE }),
          }}
        />
      </section>
    </>
  );
  return { title: "Chats", content };
}

export async function buildChatPage(pageContext: PageContext): Promise<DashboardPage> {
  const ids = pageContext.chats.filter(({ name }) => isSameName(name, pageContext.query.name ?? "")).map(({ id }) =>
    id
  );
  const { chats: [chat] } = await pageContext.mailboxClient.call(operations.readCountedChats, { ids });
  if (!chat) throw new AppError("unknown_chat", "There is no chat of that name. The list of chats has them all.");
  const { name } = chat;
  const isOwedList = Boolean(pageContext.query.owed);
  const empty = isOwedList
    ? <EmptyState icon="check" title="Nothing owed">{name} has answered every request.</EmptyState>
    : <EmptyState icon="inbox" title="No mail yet">What {name} sends and receives appears here.</EmptyState>;
  const content = (
    <>
      <h1 class="visually-hidden">{name}</h1>
      <div id="profile" data-live>
        <ChatProfile chat={chat} now={pageContext.now} />
      </div>
      <MessageComposer {...pageContext} to={name} />
      <nav class="choices" aria-label="Mail">
        <a href={formatPageUrl("chat", { name })} aria-current={isOwedList ? undefined : "page"}>All mail</a>
        <a href={formatOwedListUrl(name)} aria-current={isOwedList ? "page" : undefined}>Requests it owes</a>
      </nav>
      {await renderMessageList(pageContext, "chat", { of: isOwedList ? "owed" : "chat", name: chat.id }, empty)}
    </>
  );
  return { title: name, content };
}

function formatOwedListUrl(name: string): string {
  return formatPageUrl("chat", { name, owed: 1 });
}

/** `project/#group`, or `/#group` for no project, matches exactly that group. Other words are search terms. */
function createChatFilter(filter: string): (chat: RosterChat) => boolean {
  const addresses = [...filter.normalize().matchAll(GROUP_ADDRESS)];
  const terms = parseSearchTerms(filter.replace(GROUP_ADDRESS, ""));
  return (chat) =>
    addresses.every(([, project, name]) =>
      isSameProject(chat.project, project) && chat.groups.some((group) => isSameName(group, name))
    ) && terms.every((term) => matchesSearchTerm(chat, term));
}

/** A `term` starting with `#` or `@` matches the prefix of a group or chat name. Any other term matches a substring. */
function matchesSearchTerm({ id, name, description, groups, cwd }: RosterChat, term: string): boolean {
  const names = [`@${name}`, `@${getChatName(id)}`, ...groups.map((group) => `#${group}`)].map(normalizeForSearch);
  if (/^[@#]/.test(term)) return names.some((name) => name.startsWith(term));
  return normalizeForSearch([...names, description, cwd].join(" ")).includes(term);
}

function ChatProfile({ chat, now }: { chat: CountedChat; now: number }): JSX.Element {
  const { name, description, status, activity, cwd, branch, calledAt, groups, wakes, unread, owed } = chat;
  return (
    <div class="profile card" id={`chat-${name}`}>
      <Avatar name={name} status={activity ? activity.state === "busy" ? "active" : "idle" : status} />
      <div>
        <h2>
          <AddressLink name={name} />
        </h2>
        <p class="quiet">
          {activity?.error ? formatBlockedState(activity.error) : activity?.state ?? status}
          {calledAt > 0 && (
            <>
              {" · seen "}
              <RelativeTime time={new Date(calledAt).toISOString()} now={now} />
            </>
          )}
          {chat.agent && ` · agent on demand, ${chat.agent.edits ? "may edit" : "read-only"}`}
          {wakes && " · mail wakes it"}
        </p>
        {description && <p dir="auto">{description}</p>}
        {cwd && <p class="directory" dir="auto">{cwd}</p>}
        {branch && <p class="directory" dir="auto">branch {branch}</p>}
        <p class="tags">
          {unread ? <span class="state fresh">{unread} unread</span> : null}
          {owed
            ? (
              <a class="state" data-state="open" href={formatOwedListUrl(name)}>
                owes {formatLocalizedCount(owed, "request")}
              </a>
            )
            : null}
          {groups.map((group) => (
            <a key={group} class="state" href={formatPageUrl("chats", { filter: `${chat.project ?? ""}/#${group}` })}>
              #{group}
            </a>
          ))}
        </p>
      </div>
    </div>
  );
}
