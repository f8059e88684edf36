/** The routes that require a login. */
import { type Context, Hono } from "hono";
import { timingSafeEqual } from "hono/utils/buffer";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { createLocalMailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { AppError, toAppError } from "../util/app_error.ts";
import type { LocalCheckouts } from "./change_controls.ts";
import { handleChangesForm, handleMarkReadForm, handleSendForm, handleStopForm } from "./form_handlers.ts";
import { deleteLoginCookie, getRequestLogin } from "./cookie.ts";
import { handleDownload } from "./downloads.ts";
import { streamChangeEvents } from "./events.ts";
import { getErrorHttpStatus } from "./error_handler.tsx";
import { computeCsrfToken, type LoginStore } from "./login_store.ts";
import { EmptyState, MAX_BADGE_COUNT } from "./components/common.tsx";
import { MAX_SIDEBAR_CHATS, PageLayout } from "./components/page_layout.tsx";
import { buildChatListPage, buildChatPage } from "./pages/chats.tsx";
import { buildInboxPage, buildTimelinePage } from "./pages/message_lists.tsx";
import { buildFramePage, buildMessagePage } from "./pages/message.tsx";
import { buildOverviewPage, buildRequestsPage } from "./pages/overview.tsx";
import { buildRunsPage } from "./pages/runs.tsx";
import { buildSearchPage } from "./pages/search.tsx";
import { buildThreadPage } from "./pages/thread.tsx";
import { DASHBOARD_CALL_CONTEXT, type DashboardPage, type PageBuilder, type PageContext } from "./page_context.ts";
import { filterChatsByProject, listProjects, resolveSelectedProject, withProject } from "./project_selection.ts";
import type { MailboxSummary } from "../operations/browse_handlers.ts";

const PAGE_BUILDERS: Readonly<Record<string, PageBuilder>> = {
  "": buildOverviewPage,
  timeline: buildTimelinePage,
  inbox: buildInboxPage,
  requests: buildRequestsPage,
  runs: buildRunsPage,
  chats: buildChatListPage,
  chat: buildChatPage,
  thread: buildThreadPage,
  message: buildMessagePage,
  search: buildSearchPage,
  frame: buildFramePage,
};

const FORM_HANDLERS = {
  send: handleSendForm,
  read: handleMarkReadForm,
  stop: handleStopForm,
  changes: handleChangesForm,
} as const;

export function createAuthenticatedRoutes(mailbox: Mailbox, logins: LoginStore, checkouts?: LocalCheckouts): Hono {
  const mailboxClient = createLocalMailboxClient(mailbox, DASHBOARD_CALL_CONTEXT);
  const app = new Hono();
  app.use("*", async (c, next) => {
    const login = getRequestLogin(c);
    if (!await logins.hasLogin(login)) {
      throw new AppError("unauthorized", "You are not logged in, or your login has ended.");
    }
    const isMutation = c.req.method !== "GET" && c.req.method !== "HEAD";
    if (isMutation && !await timingSafeEqual(computeCsrfToken(login), c.req.header("x-csrf-token") ?? "")) {
      throw new AppError("forbidden", "That did not come from the dashboard's own page. Reload it and try again.");
    }
    await next();
  });

  for (const [name, buildPage] of Object.entries(PAGE_BUILDERS)) {
    app.get(`/${name}`, (c) => renderPage(c, { mailboxClient, checkouts }, name, buildPage));
  }
  for (const [name, handleForm] of Object.entries(FORM_HANDLERS)) {
    app.post(`/${name}`, async (c) => {
      return c.json(await handleForm(mailboxClient, await parseFormBody(c), checkouts));
    });
  }
  app.get("/events", (c) => {
    // Read the credentials now: the request is not readable after this handler returns, while the stream continues.
    const login = getRequestLogin(c);
    return streamChangeEvents(c, mailbox, () => logins.hasLogin(login));
  });
  app.get("/download", (c) => handleDownload(c, mailboxClient, false));
  app.get("/file", (c) => handleDownload(c, mailboxClient, true));
  app.post("/logout", async (c) => {
    await ((await parseFormBody(c)).everywhere ? logins.revokeAllLogins() : logins.revokeLogin(getRequestLogin(c)));
    deleteLoginCookie(c);
    return c.json({ leave: true });
  });
  app.get("*", (c) =>
    renderPage(c, { mailboxClient }, "missing", () => {
      throw new AppError("not_found", "There is no such page.");
    }));
  return app;
}

async function parseFormBody(c: Context): Promise<PageContext["query"]> {
  return Object.fromEntries(new URLSearchParams(await c.req.text()));
}

async function renderPage(
  c: Context,
  { mailboxClient, checkouts }: Pick<PageContext, "mailboxClient" | "checkouts">,
  name: string,
  buildPage: PageBuilder,
): Promise<Response> {
  const summary = await mailboxClient.call(operations.readMailboxSummary, {
    openRequestLimit: MAX_BADGE_COUNT + 1,
    countedChatLimit: MAX_SIDEBAR_CHATS,
  });
  const [query, projects] = [c.req.query(), listProjects(summary.chats)];
  const project = resolveSelectedProject(c, projects);
  const pageContext: PageContext = {
    mailboxClient: withProject(mailboxClient, project),
    checkouts,
    project,
    projects,
    query,
    chats: filterChatsByProject(summary.chats, project, query.name),
    unreadCount: summary.unreadCount,
    now: summary.now,
  };
  let page: DashboardPage;
  try {
    page = await buildPage(pageContext);
  } catch (error) {
    const appError = toAppError(error);
    c.status(getErrorHttpStatus(appError));
    page = {
      title: "Not shown",
      content: <EmptyState icon="alert" title="This cannot be shown">{appError.message}</EmptyState>,
    };
  }
  const { openRequestCount, countedChats } = projects.includes(project ?? "")
    ? await readProjectCounts(pageContext, page)
    : summary;
  return c.html(
    <PageLayout
      pageContext={pageContext}
      pageName={name}
      page={page}
      openRequestCount={openRequestCount}
      sidebarChats={countedChats}
      showsProjects={new Set(summary.chats.map(({ project }) => project)).size > 1 || project !== undefined}
      urgentMessage={summary.urgentMessage}
      csrfToken={computeCsrfToken(getRequestLogin(c))}
    />,
  );
}

/** Returns the layout's counts for the selected project. */
async function readProjectCounts(
  { mailboxClient, chats }: PageContext,
  page: DashboardPage,
): Promise<Pick<MailboxSummary, "openRequestCount" | "countedChats">> {
  const [counted, openRequestCount] = await Promise.all([
    mailboxClient.call(operations.readCountedChats, { ids: chats.slice(0, MAX_SIDEBAR_CHATS).map(({ id }) => id) }),
    page.openRequestCount ??
      mailboxClient.call(operations.readOverview, { state: "open", limit: 1 }).then(({ counts }) => counts.open),
  ]);
  return { countedChats: counted.chats, openRequestCount };
}
