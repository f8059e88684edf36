/** The page for one complete message, with a viewer for its data or one of its files. */
import type { Child } from "hono/jsx";
import { MAX_RECIPIENTS } from "../../limits.ts";
import { operations } from "../../operations/operations.ts";
import { readChangeControls } from "../change_controls.ts";
import { formatFrameUrl, formatPageUrl, formatThreadUrl } from "../urls.ts";
import { ChangePanel } from "../components/change_panel.tsx";
import { PageHeading } from "../components/common.tsx";
import { getTextClass, MessageBody } from "../components/message_body.tsx";
import { MessageEnvelope } from "../components/message_list_item.tsx";
import { type DashboardPage, type PageContext, parseIntegerParameter } from "../page_context.ts";
import { renderDataSection } from "../viewers/data_section.tsx";
import { revealBidiOverrides } from "../visible_text.ts";

export async function buildMessagePage(pageContext: PageContext): Promise<DashboardPage> {
  const { mailboxClient, query, now } = pageContext;
  const id = parseIntegerParameter(query, "id") ?? 0;
  const { view, text, data } = await mailboxClient.call(operations.readMessageDetails, { id, file: query.file });
  const title = `Message #${id}`;
  const report = view.changes ? id : undefined;
  const changePanel = await renderChangePanel(pageContext, report);
  const content = (
    <>
      <PageHeading title={title}>
        <a class="button" href={formatThreadUrl(id)}>Open the thread</a>
      </PageHeading>
      <section class="card">
        <MessageEnvelope message={view} now={now} maxRecipients={MAX_RECIPIENTS} isExpanded>
          {query.source
            ? (
              <>
                <pre class={getTextClass(text)}>{revealBidiOverrides(text)}</pre>
                <p class="more">
                  <a href={formatPageUrl("message", { id })}>Formatted</a>
                </p>
              </>
            )
            : <MessageBody message={{ id, text }} isExpanded />}
        </MessageEnvelope>
      </section>
      {data
        ? await renderDataSection(pageContext, {
          source: { id, file: data.file },
          kind: data.kind,
          header: changePanel,
        })
        : changePanel}
    </>
  );
  return { title, content, refreshUrl: formatFrameUrl(title, report) };
}

/** Builds the page at `formatFrameUrl`. */
export async function buildFramePage(pageContext: PageContext): Promise<DashboardPage> {
  const { query } = pageContext;
  return {
    title: query.title ?? "",
    content: await renderChangePanel(pageContext, parseIntegerParameter(query, "report")),
  };
}

async function renderChangePanel(pageContext: PageContext, report: number | undefined): Promise<Child> {
  const [controls] = await readChangeControls(pageContext, report === undefined ? [] : [report]);
  return controls && <ChangePanel controls={controls} />;
}
