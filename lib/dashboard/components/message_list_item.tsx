import type { PropsWithChildren } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { HUMAN } from "../../mail/model/users.ts";
import { LISTED_NAMES, type TrackedMessageView } from "../../mail/views/tracked_message_view.ts";
import { formatRunUsage } from "../../tools/text/usage.ts";
import type { ChangeControls } from "../change_controls.ts";
import { formatPageUrl, formatThreadUrl } from "../urls.ts";
import { ChangePanel } from "./change_panel.tsx";
import { AddressLink, Avatar, RelativeTime, StateBadge } from "./common.tsx";
import { getTextClass, MessageBody } from "./message_body.tsx";
import { DataPreview } from "./data_preview.tsx";
import { renderSearchSnippets } from "./excerpt.tsx";
import { AttachmentList } from "./attachment_list.tsx";
import { Icon } from "./icons.tsx";
import { RequestProgressBar } from "./request_progress.tsx";

interface MessageListItemProps {
  readonly message: TrackedMessageView;
  readonly now: number;
  /** Search terms. If set, snippets around their matches replace the text preview. */
  readonly terms?: readonly string[];
  /** Whether to render all of `message.text` instead of a preview. A text stored as a blob is still truncated. */
  readonly isExpanded?: boolean;
  /** The changes that `message` reports. Their panel replaces the links to their attachments. */
  readonly changeControls?: ChangeControls;
}

/** Renders a message as a list item, with previews of its text and data. */
export function MessageListItem(
  { message, now, terms, isExpanded, changeControls }: MessageListItemProps,
): JSX.Element {
  return (
    <MessageEnvelope
      message={message}
      now={now}
      maxRecipients={LISTED_NAMES}
      isExpanded={isExpanded}
      changeControls={changeControls}
    >
      {terms
        ? <p class={getTextClass(message.text)}>{renderSearchSnippets(message.text, terms)}</p>
        : <MessageBody message={message} isExpanded={isExpanded} />}
      <DataPreview message={message} />
    </MessageEnvelope>
  );
}

/** Renders a message's sender, time, request state and at most `maxRecipients` recipients around `children`. */
export function MessageEnvelope(
  { message, now, maxRecipients, isExpanded, changeControls, children }: PropsWithChildren<
    MessageListItemProps & { maxRecipients: number }
  >,
): JSX.Element {
  const { id, from, to, sent_at, reply_to, status, read_by } = message;
  const isNew = to.includes(HUMAN) && read_by?.includes(HUMAN) === false;
  const files = message.files?.filter(({ name }) => !changeControls?.attachments.includes(name)) ?? [];
  const classes = [
    "message item",
    isNew && "new",
    !isExpanded && "opens",
    isExpanded && reply_to === undefined && "first",
  ];
  return (
    <article id={`m${id}`} class={classes.filter(Boolean).join(" ")} tabindex={-1} aria-label={`#${id} from ${from}`}>
      <Avatar name={from} />
      <div>
        <header>
          <span class="route">
            <AddressLink name={from} />
            <span class="quiet">to</span>
            {to.slice(0, maxRecipients).map((name) => (
              <span key={name} class="recipient">
                <AddressLink name={name} />
                {read_by?.includes(name) && (
                  <span class="seen" role="img" aria-label="has read it" title="Has read it">
                    <Icon name="check" />
                  </span>
                )}
              </span>
            ))}
            {to.length > maxRecipients && (
              <a class="quiet" href={formatPageUrl("message", { id })}>and {to.length - maxRecipients} more</a>
            )}
            {status && <StateBadge state={message.stopped_by_user ? "stopped" : status} />}
            {message.notice && <span class="quiet">(noted by the mailbox)</span>}
            {isNew && <span class="state fresh">new</span>}
          </span>
          <span class="when">
            {reply_to !== undefined && (
              <a href={formatThreadUrl(reply_to)} aria-label={`In reply to #${reply_to}`}>re #{reply_to}</a>
            )}
            <a class="open" href={formatThreadUrl(id)} title="Open the thread and reply">
              #{id} · <RelativeTime time={sent_at} now={now} />
              <Icon name="reply" />
            </a>
          </span>
        </header>
        {children}
        {files.length > 0 && <AttachmentList id={id} files={files} />}
        {changeControls && <ChangePanel controls={changeControls} />}
        {message.run && <p class="progress">Ran {formatRunUsage(message.run)}</p>}
        {message.parts && <RequestProgressBar request={message} label />}
      </div>
    </article>
  );
}
