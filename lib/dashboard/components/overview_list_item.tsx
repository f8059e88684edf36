import type { JSX } from "hono/jsx/jsx-runtime";
import type { RequestState } from "../../mail/model/request_state.ts";
import type { MessageExcerpt, OverviewRow } from "../../mail/views/overview/rows.ts";
import { formatRunSummary, stripSubjectLine } from "../../tools/text/overview.ts";
import type { ChangeControls } from "../change_controls.ts";
import { formatPageUrl, formatThreadUrl } from "../urls.ts";
import { ActionForm } from "./action_form.tsx";
import { ActiveRuns } from "./active_runs.tsx";
import { ChangePanel } from "./change_panel.tsx";
import { Avatar, formatLocalizedCount, ParticipantLabel, RelativeTime, StateBadge } from "./common.tsx";
import { MessageBody } from "./message_body.tsx";
import { InlineReplyForm } from "./composer.tsx";
import { RequestProgressBar } from "./request_progress.tsx";

interface OverviewListItemProps {
  readonly row: OverviewRow;
  readonly now: number;
  /** The controls for `row.reports`. */
  readonly changeControls: readonly ChangeControls[];
}

/** Renders an overview row for a request or thread: its subject, its state and the user's actions. */
export function OverviewListItem({ row, now, changeControls }: OverviewListItemProps): JSX.Element {
  const {
    id,
    stage,
    subject,
    from,
    sent_at,
    question,
    additions = [],
    omitted_additions,
    outcome,
    notes,
    unread,
    parts,
  } = row;
  // A stalled request's question has no running requester, so the user can answer it.
  const userQuestion = stage === "needs_you" || stage === "stalled" ? question : undefined;
  const isProgressRedundant = userQuestion?.id === id && parts?.length === 1 && parts[0].count === 1;
  const runSummary = formatRunSummary({ spent: row.spent });
  return (
    <article id={`m${id}`} class="row item opens" data-stage={stage} tabindex={-1} aria-label={`#${id} from ${from}`}>
      <Avatar name={userQuestion?.from ?? outcome?.from ?? row.run?.agent ?? row.claimed_by ?? from} />
      <div>
        <header>
          <h3>
            <a class="open" dir="auto" href={formatThreadUrl(userQuestion?.id ?? id)}>{subject || "No text"}</a>
          </h3>
          <span class="when">
            {unread.length > 0 && <span class="state fresh">new</span>}
            <span>
              from <ParticipantLabel name={from} />
            </span>
            <span>
              #{id} · <RelativeTime time={outcome?.sent_at ?? sent_at} now={now} />
            </span>
          </span>
        </header>
        {question && <QuotedMessage excerpt={question} row={row} />}
        {omitted_additions && (
          <p class="more">
            <a href={formatThreadUrl(additions[0].id)}>{formatLocalizedCount(omitted_additions, "more message")}</a>
          </p>
        )}
        {additions.map((addition) => <QuotedMessage key={addition.id} excerpt={addition} row={row} />)}
        {outcome?.text && <p class="outcome" dir="auto">{outcome.text}</p>}
        <div class="request-status">
          {parts && !isProgressRedundant && <RequestProgressBar request={row} />}
          {runSummary && <p class="progress runs">{runSummary}</p>}
          {row.directory && (
            <p class="progress">
              in <bdi class="directory">{row.directory}</bdi>
            </p>
          )}
          {(parts || !userQuestion) && <ActionButtons row={row} />}
        </div>
        {changeControls.map((controls) => <ChangePanel key={controls.id} controls={controls} rowId={id} />)}
        {row.run && <ActiveRuns id={id} version={row.version} runs={[row.run, ...row.other_runs ?? []]} />}
        {notes && <ProgressNotes notes={notes} now={now} />}
        {userQuestion && (
          <div class="answering">
            <InlineReplyForm row={row} question={userQuestion} />
            {!parts && <ActionButtons row={row} />}
          </div>
        )}
      </div>
    </article>
  );
}

function QuotedMessage({ excerpt, row }: { excerpt: MessageExcerpt; row: OverviewRow }): JSX.Element {
  const { id, status, text_chars, attached } = excerpt;
  const text = stripSubjectLine(excerpt.text, row.subject);
  return (
    <div class={id === row.id && text !== excerpt.text ? undefined : "question"}>
      {status && !(row.parts && row.blocking) && <StateBadge state={status} />}
      <MessageBody message={{ id, text, text_chars }} isExpanded />
      {attached && !row.reports?.some((report) => report.id === id) && (
        <p class="more">
          <a href={formatPageUrl("message", { id })}>See what is attached</a>
        </p>
      )}
    </div>
  );
}

function ProgressNotes({ notes, now }: { notes: readonly MessageExcerpt[]; now: number }): JSX.Element {
  return (
    <details class="notes">
      <summary>{notes.length === 1 ? "Latest note" : `Latest ${formatLocalizedCount(notes.length, "note")}`}</summary>
      {notes.map(({ id, from, text, sent_at }) => (
        <p key={id}>
          <ParticipantLabel name={from} />:{" "}
          <a href={formatThreadUrl(id)}>
            <bdi>{text}</bdi>
          </a>{" "}
          <span class="quiet">
            <RelativeTime time={sent_at} now={now} />
          </span>
        </p>
      ))}
    </details>
  );
}

function ActionButtons({ row }: { row: OverviewRow }): JSX.Element {
  const { id, stage, state, parts, statuses = [], held_by, unread, version, blocking, reports } = row;
  // Marking its report read would take a pending change off the overview.
  const canBeMarkedRead = unread.length > 0 && !blocking &&
    !reports?.some(({ changes }) => changes.state === "pending");
  const shown = unread.join(",");
  const renderStatusButton = (status: RequestState, label: string): JSX.Element | false =>
    statuses.includes(status) && (
      <ActionForm name="send" fields={{ reply_to: id, status, version, shown }}>{label}</ActionForm>
    );
  const canBeRetried = stage === "stalled" || stage === "failed" ||
    (state !== "cancelled" && parts?.some((part) => part.state === "stopped"));
  return (
    <div class="buttons">
      {canBeRetried && renderStatusButton("open", held_by ? "Release it" : "Offer it again")}
      {renderStatusButton("cancelled", "Cancel it")}
      {canBeMarkedRead && <ActionForm name="read" fields={{ ids: shown }}>Mark as read</ActionForm>}
    </div>
  );
}
