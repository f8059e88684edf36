import type { ReplyTarget } from "../../mail/commands/history/list_reply_targets.ts";
import { getSubject } from "../../mail/model/subject.ts";
import { operations } from "../../operations/operations.ts";
import { readChangeControls } from "../change_controls.ts";
import { formatPageUrl, formatThreadUrl } from "../urls.ts";
import { ActiveRuns } from "../components/active_runs.tsx";
import { PageHeading, Pagination } from "../components/common.tsx";
import { ThreadComposer } from "../components/composer.tsx";
import { MessageListItem } from "../components/message_list_item.tsx";
import { type DashboardPage, type PageContext, parseIntegerParameter } from "../page_context.ts";
import { MESSAGES_PER_PAGE, parsePageRange } from "./message_lists.tsx";

/** Builds the page for the thread of message `id`, oldest first, with a reply form. */
export async function buildThreadPage(pageContext: PageContext): Promise<DashboardPage> {
  const { mailboxClient, query, chats, project, now } = pageContext;
  const id = parseIntegerParameter(query, "id") ?? 0;
  const target = parseIntegerParameter(query, "target");
  const { thread, first, targets, activeRuns } = await mailboxClient.call(operations.readThreadSummary, { id, target });
  const readReplies = (before?: number) =>
    mailboxClient.call(operations.readMessageSlice, {
      selection: { of: "replies", thread },
      ...parsePageRange(query, before),
    });
  const latest = await readReplies();
  // On a refresh, `seen` is the id of the message that was newest when the page was opened.
  const seen = parseIntegerParameter(query, "seen");
  const isOnOlderPage = seen === undefined && id !== thread && id < (latest.older ?? 0);
  const before = parseIntegerParameter(query, "before") ?? (isOnOlderPage ? id + 1 : undefined);
  const { messages, older } = before === undefined ? latest : await readReplies(before);
  const nextCursor = before === undefined
    ? undefined
    : (await mailboxClient.call(operations.findNextReplyCursor, { thread, limit: MESSAGES_PER_PAGE, before })).cursor;
  const changeControls = await readChangeControls(
    pageContext,
    messages.filter(({ changes }) => changes).map(({ id }) => id),
  );
  const title = `Thread #${thread}`;
  const content = (
    <>
      <PageHeading title={title}>
        <p dir="auto">{getSubject(first?.text ?? "")}</p>
      </PageHeading>
      <section id="messages" class="card" data-live>
        {first && <MessageListItem message={first} now={now} isExpanded />}
        <Pagination
          links={{ "Earlier replies": older !== undefined && formatPageUrl("thread", { id, before: older }) }}
        />
        {messages.toReversed().map((reply) => (
          <MessageListItem
            key={reply.id}
            message={reply}
            now={now}
            changeControls={changeControls.find(({ id }) => id === reply.id)}
            isExpanded
          />
        ))}
        <Pagination
          links={{
            "Later replies": nextCursor !== undefined && formatPageUrl("thread", { id, before: nextCursor }),
            Latest: nextCursor !== undefined && formatThreadUrl(latest.messages[0].id),
          }}
        />
      </section>
      <section id="thread-runs" aria-label="Runs" data-live>
        {activeRuns.map((runs) => <ActiveRuns key={runs.id} {...runs} />)}
      </section>
      <ThreadComposer
        chats={chats}
        openedId={id}
        project={project}
        targets={targets}
        defaultTarget={selectDefaultTarget(targets, id, seen)}
      />
    </>
  );
  return { title, content, refreshUrl: formatPageUrl("thread", { id, before, seen: targets[0].id }) };
}

/**
 * Prefers a pending question newer than `seen` or equal to `openedId`, then the newest pending one, then `openedId`.
 */
function selectDefaultTarget(newestFirst: readonly ReplyTarget[], openedId: number, seen: number = Infinity): number {
  const pendingIds = newestFirst.filter(({ waits }) => waits).map(({ id }) => id);
  return pendingIds.find((id) => id > seen || id === openedId) ?? pendingIds.at(0) ?? openedId;
}
