import type { JSX } from "hono/jsx/jsx-runtime";
import type { CountedChat, RosterChat } from "../../mail/views/roster.ts";
import { EVERY_PROJECT } from "../../mail/model/addresses.ts";
import { getSubject } from "../../mail/model/subject.ts";
import type { MessageView } from "../../mail/views/message_view.ts";
import { formatPageUrl, formatThreadUrl } from "../urls.ts";
import type { DashboardPage, PageContext } from "../page_context.ts";
import { Avatar, CountBadge, formatLocalizedCount } from "./common.tsx";
import { ProjectLinks } from "./project_links.tsx";
import { HtmlDocument, Logo } from "./html_document.tsx";
import { Icon, type IconName } from "./icons.tsx";

export const MAX_SIDEBAR_CHATS = 25;

interface PageLayoutProps {
  readonly pageContext: PageContext;
  /** The route name of `page`. */
  readonly pageName: string;
  readonly page: DashboardPage;
  readonly openRequestCount: number;
  readonly sidebarChats: readonly CountedChat[];
  readonly showsProjects: boolean;
  /** The newest unread urgent message, for the browser notification. */
  readonly urgentMessage: MessageView | undefined;
  readonly csrfToken: string;
}

/** The layout of every page. `assets/live.js` refreshes the elements that have `data-live`. */
export function PageLayout(
  {
    pageContext,
    pageName,
    page,
    openRequestCount,
    sidebarChats,
    showsProjects,
    urgentMessage,
    csrfToken,
  }: PageLayoutProps,
): JSX.Element {
  const { chats, unreadCount, query, project } = pageContext;
  const renderTab = (target: string, icon: IconName, label: string, count?: JSX.Element): JSX.Element => (
    <a
      href={formatPageUrl(target)}
      aria-current={target === pageName ? "page" : undefined}
    >
      <Icon name={icon} />
      <span class="label">{label}</span>
      {count}
    </a>
  );
  const refreshUrl = page.refreshUrl ?? formatPageUrl(pageName, query);
  return (
    <HtmlDocument title={unreadCount > 0 ? `(${unreadCount}) ${page.title}` : page.title}>
      <div id="app" data-csrf={csrfToken} data-source={refreshUrl} data-project={project ?? EVERY_PROJECT}>
        <a class="skip button" href="#main">Skip to the content</a>
        <aside class="side">
          <a class="brand" href={formatPageUrl("")}>
            <Logo />
            mcpmessage
          </a>
          <nav id="tabs" aria-label="Pages" data-live>
            {renderTab("", "overview", "Overview")}
            {renderTab("timeline", "timeline", "Timeline")}
            {renderTab("inbox", "inbox", "For you", <CountBadge of={unreadCount} label="unread" />)}
            {renderTab("requests", "request", "Requests", <CountBadge of={openRequestCount} label="open" />)}
            {renderTab("runs", "runs", "Runs")}
            {renderTab("chats", "chats", "Chats")}
          </nav>
          <SidebarChatList
            chats={chats}
            sidebarChats={sidebarChats}
            current={pageName === "chat" ? query.name : undefined}
          />
          <p class="keys quiet">
            <kbd>/</kbd> search <kbd>c</kbd> write <kbd>j</kbd>
            <kbd>k</kbd> move
          </p>
        </aside>
        <header class="top">
          <Logo />
          <form class="field" role="search" action={formatPageUrl("search")}>
            <Icon name="search" />
            <input
              id="search"
              type="search"
              name="q"
              value={pageName === "search" ? query.q : undefined}
              placeholder="Search all mail"
              aria-label="Search all mail"
              required
            />
          </form>
          <span id="connection" role="status" />
          <button id="bell" class="plain" type="button" aria-label="Notifications" title="Notify me of mail" hidden>
            <Icon name="bell" />
          </button>
          <details class="menu">
            <summary class="plain" aria-label="Leave" title="Log out">
              <Icon name="leave" />
            </summary>
            <form class="card" method="post" action={formatPageUrl("logout")}>
              <button type="submit">Log out</button>
              <button type="submit" name="everywhere" value="yes">Log out everywhere</button>
            </form>
          </details>
        </header>
        <main id="main" tabindex={-1}>
          <nav
            id="projects"
            class="choices projects"
            aria-label="Projects"
            data-live={pageName === "frame" ? undefined : true}
          >
            {showsProjects && <ProjectLinks pageContext={pageContext} pageName={pageName} />}
          </nav>
          {page.content}
        </main>
        <button id="arrived" class="button primary" type="button" hidden>New mail</button>
        <p id="toast" role="status" />
        <NotificationData message={urgentMessage} />
      </div>
    </HtmlDocument>
  );
}

/** A hidden element from whose attributes `assets/notifications.js` builds a notification. */
function NotificationData({ message }: { message: MessageView | undefined }): JSX.Element {
  const data = message && {
    "data-id": message.id,
    "data-title": `${message.from}: ${message.status?.replace("_", " ") ?? (message.request ? "request" : "message")}`,
    "data-body": getSubject(message.text),
    "data-href": formatThreadUrl(message.id),
  };
  return <span id="notification-data" hidden data-live {...data} />;
}

function SidebarChatList(
  { chats, sidebarChats, current }: {
    chats: readonly RosterChat[];
    sidebarChats: readonly CountedChat[];
    current: string | undefined;
  },
): JSX.Element {
  const runningCount = chats.filter(({ status }) => status !== "inactive").length;
  return (
    <nav id="roster" aria-label="Chats" data-live>
      <h2>
        {chats.length > 0 ? `${runningCount} of ${formatLocalizedCount(chats.length, "chat")} running` : "No chats yet"}
      </h2>
      {sidebarChats.map(({ name, description, status, unread }) => (
        <a
          key={name}
          id={`roster-${name}`}
          class={status}
          href={formatPageUrl("chat", { name })}
          aria-current={name === current ? "page" : undefined}
        >
          <Avatar name={name} status={status} />
          <span class="label">
            <bdi>{name}</bdi>
            <small dir="auto">{description}</small>
          </span>
          <CountBadge of={unread} label="unread" />
        </a>
      ))}
      {chats.length > sidebarChats.length && (
        <a class="quiet" href={formatPageUrl("chats")}>All {formatLocalizedCount(chats.length, "chat")}</a>
      )}
    </nav>
  );
}
