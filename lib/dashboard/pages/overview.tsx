/** The overview page, and the request list for each of its stages. */
import type { JSX } from "hono/jsx/jsx-runtime";
import { OVERVIEW_HISTORY_DAYS } from "../../limits.ts";
import type { Overview } from "../../mail/commands/read_overview.ts";
import { EVERY_PROJECT } from "../../mail/model/addresses.ts";
import { REQUEST_LIST_NAMES, type Stage, STAGES } from "../../mail/model/request_stage.ts";
import type { OverviewRow } from "../../mail/views/overview/rows.ts";
import { formatStageCount, STAGE_TITLES } from "../../tools/text/overview.ts";
import { operations } from "../../operations/operations.ts";
import { AppError } from "../../util/app_error.ts";
import { buildChangeControls } from "../change_controls.ts";
import { readWithChatFilter } from "../filter_errors.ts";
import { formatPageUrl } from "../urls.ts";
import { EmptyState, PageHeading, Pagination } from "../components/common.tsx";
import { OverviewListItem } from "../components/overview_list_item.tsx";
import { PauseNotices } from "../components/pause_notices.tsx";
import { type DashboardPage, type PageContext, parseIntegerParameter } from "../page_context.ts";
import { withProject } from "../project_selection.ts";
import { MESSAGES_PER_PAGE, WelcomePanel } from "./message_lists.tsx";

const MAX_SUGGESTIONS = 200;
const RECENT_PERIOD_LABEL = `Last ${OVERVIEW_HISTORY_DAYS} days`;

/** Returns the number of items that need the user outside the selected project. */
async function countHiddenItems({ mailboxClient }: PageContext, { project, counts }: Overview): Promise<number> {
  if (project === undefined) return 0;
  const all = await withProject(mailboxClient, undefined).call(operations.readOverview, {
    state: "needs_you",
    limit: 1,
  });
  return all.counts.needs_you - counts.needs_you;
}

/** Returns a function that renders one of `rows` with the controls for its changes. */
async function createRowRenderer(
  pageContext: PageContext,
  rows: readonly OverviewRow[],
): Promise<(row: OverviewRow) => JSX.Element> {
  const controls = await buildChangeControls(pageContext, rows.flatMap((row) => row.reports ?? []));
  const controlsById = new Map(controls.map((control) => [control.id, control]));
  return (row) => (
    <OverviewListItem
      key={row.id}
      row={row}
      now={pageContext.now}
      changeControls={row.reports?.map(({ id }) => controlsById.get(id)!) ?? []}
    />
  );
}

export async function buildOverviewPage(pageContext: PageContext): Promise<DashboardPage> {
  const overview = await pageContext.mailboxClient.call(operations.readOverview, {});
  const hiddenCount = await countHiddenItems(pageContext, overview);
  const { project, counts, rows, pauses } = overview;
  const renderRow = await createRowRenderer(pageContext, rows);
  const formatListUrl = (state: Stage): string => formatPageUrl("requests", { state });
  const content = (
    <>
      <PageHeading title="Overview">
        {hiddenCount > 0 && (
          <a class="elsewhere" href={formatPageUrl("", { project: EVERY_PROJECT })}>
            {hiddenCount} {hiddenCount === 1 ? "needs" : "need"} you outside {project}
          </a>
        )}
      </PageHeading>
      <div id="overview" data-live>
        <nav id="counts" class="counts" aria-label="Counts">
          {STAGES.map((stage) => (
            <a key={stage} class={counts[stage] ? "card" : "card none"} data-stage={stage} href={formatListUrl(stage)}>
              <b>{formatStageCount(overview, stage)}</b> {STAGE_TITLES[stage]}
            </a>
          ))}
        </nav>
        {pauses && <PauseNotices pauses={pauses} now={pageContext.now} />}
        {rows.length === 0 &&
          (pageContext.chats.length === 0
            ? <WelcomePanel />
            : (
              <EmptyState icon="check" title={project ? `Nothing needs you in ${project}` : "Nothing needs you"}>
                Requests appear here as your chats make them. The <a href={formatPageUrl("timeline")}>timeline</a>{" "}
                has all mail.
              </EmptyState>
            ))}
        {STAGES.filter((stage) => counts[stage] > 0).map((stage) => {
          const stageRows = rows.filter((row) => row.stage === stage);
          return (
            <section key={stage} id={stage} class="stage" data-stage={stage}>
              <header>
                <h2>{STAGE_TITLES[stage]}</h2>
                {(stage === "failed" || stage === "finished") && <span class="quiet">{RECENT_PERIOD_LABEL}</span>}
                {stageRows.length < counts[stage] && (
                  <a class="more" href={formatListUrl(stage)}>All {formatStageCount(overview, stage)}</a>
                )}
              </header>
              <div class="card" id={`${stage}-rows`}>
                {stageRows.map(renderRow)}
              </div>
            </section>
          );
        })}
      </div>
    </>
  );
  return { title: "Overview", content, openRequestCount: counts.open };
}

export async function buildRequestsPage(pageContext: PageContext): Promise<DashboardPage> {
  const { query, chats } = pageContext;
  const state = REQUEST_LIST_NAMES.find((state) => state === (query.state || "open"));
  if (!state) {
    throw new AppError(
      "bad_arguments",
      `This address is damaged: "state" must be one of ${REQUEST_LIST_NAMES.join(", ")}.`,
    );
  }
  const [chat, after] = [query.chat?.trim() || undefined, parseIntegerParameter(query, "before")];
  const { result: overview, filterError } = await readWithChatFilter(
    chat,
    (chat) => pageContext.mailboxClient.call(operations.readOverview, { state, chat, after, limit: MESSAGES_PER_PAGE }),
  );
  const { project, rows, next } = overview;
  const renderRow = await createRowRenderer(pageContext, rows);
  const filters = { state, chat };
  const content = (
    <>
      <PageHeading title="Requests" />
      <div class="filters">
        <nav id="states" class="choices" aria-label="States" data-live>
          {REQUEST_LIST_NAMES.map((other) => (
            <a
              key={other}
              href={formatPageUrl("requests", { ...filters, state: other })}
              aria-current={other === state ? "page" : undefined}
            >
              {STAGE_TITLES[other]} <span class="quiet">{formatStageCount(overview, other)}</span>
            </a>
          ))}
        </nav>
        <form class="field" action={formatPageUrl("requests")}>
          <input type="hidden" name="state" value={state} />
          <input name="chat" value={chat} list="names" placeholder="Any chat" aria-label="Chat" autocapitalize="off" />
          <datalist id="names">
            {chats.slice(0, MAX_SUGGESTIONS).map(({ name }) => <option key={name} value={name} />)}
          </datalist>
        </form>
      </div>
      <p id="filter-error" class="problem" role="alert" data-live>{filterError}</p>
      <section id="messages" data-live>
        {rows.length > 0
          ? <div class="card" id="list">{rows.map(renderRow)}</div>
          : after !== undefined
          ? <EmptyState icon="check" title="Nothing older">This list ends before this page.</EmptyState>
          : state === "open" && !chat && !project
          ? (
            <EmptyState icon="check" title="Nobody owes anything">
              A request is open until it is done, failed, rejected or cancelled. Tick <q>Request</q>{" "}
              when you write to make one.
            </EmptyState>
          )
          : <EmptyState icon="check" title="None like that">No request matches what you have chosen.</EmptyState>}
        <Pagination
          links={{
            Newest: after !== undefined && formatPageUrl("requests", filters),
            Older: next !== undefined && formatPageUrl("requests", { ...filters, before: next }),
          }}
        />
      </section>
    </>
  );
  return { title: "Requests", content, openRequestCount: chat ? undefined : overview.counts.open };
}
