/**
 * The forms that send mail. `assets/drafts.js` fills their fields from the draft, or else from their `data-`
 * attributes.
 */
import type { PropsWithChildren } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { ReplyTarget } from "../../mail/commands/history/list_reply_targets.ts";
import { isPendingState, type RequestState } from "../../mail/model/request_state.ts";
import { HUMAN } from "../../mail/model/users.ts";
import type { MessageExcerpt, OverviewRow } from "../../mail/views/overview/rows.ts";
import { formatGroupAddresses, type RosterChat } from "../../mail/views/roster.ts";
import type { PageContext } from "../page_context.ts";
import { formatPageUrl } from "../urls.ts";

const MAX_ADDRESS_SUGGESTIONS = 200;

const STATUS_LABELS: Readonly<Partial<Record<RequestState, string>>> = {
  done: "Done",
  working: "Working on it",
  needs_input: "Needs input",
  failed: "Failed",
  rejected: "Rejected",
  cancelled: "Cancel the request",
  open: "Offer it again",
};

interface MessageComposerProps extends Pick<PageContext, "chats" | "projects" | "project"> {
  readonly to?: string;
}

/** The form that starts a new thread. */
export function MessageComposer({ chats, projects, project, to = "" }: MessageComposerProps): JSX.Element {
  const hasChatWithoutProject = chats.some((chat) => !chat.project && !chat.agent);
  const defaultProject = project ?? (projects.length === 1 && !hasChatWithoutProject ? projects[0] : "");
  return (
    <ComposerForm id="composer" class="card" data-draft={`to ${to}`} data-to={to} data-project={defaultProject}>
      <MessageTextArea placeholder={`Write to ${to || "your chats"} as human…`} />
      <ComposerControls chats={chats}>
        {projects.length > 0 && (
          <select name="project" aria-label="Project" title="The project for names, groups and an agent's directory">
            <option value="">Any project</option>
            {projects.slice(0, MAX_ADDRESS_SUGGESTIONS).map((name) => <option key={name} value={name}>{name}</option>)}
          </select>
        )}
      </ComposerControls>
    </ComposerForm>
  );
}

interface ThreadComposerProps {
  readonly chats: readonly RosterChat[];
  /** The id of the message at which the thread was opened. */
  readonly openedId: number;
  readonly project?: string;
  readonly targets: readonly ReplyTarget[];
  /** The id of the reply target until the user selects one or starts typing. */
  readonly defaultTarget: number;
}

/** The form that replies to one of `targets`. It is docked at the bottom of the viewport. */
export function ThreadComposer({ chats, openedId, project, targets, defaultTarget }: ThreadComposerProps): JSX.Element {
  const pendingCount = targets.filter(({ waits }) => waits).length;
  return (
    <ComposerForm
      id="composer"
      class="card docked"
      data-opened={openedId}
      data-project={project}
      data-target={defaultTarget}
    >
      <div class="target">
        <label for="reply-to">Answering</label>
        <select id="reply-to" name="reply_to" required>
          {targets.map((target) => (
            <option key={target.id} id={`target-${target.id}`} value={target.id} {...getTargetAttributes(target)}>
              {`#${target.id} from ${target.from === HUMAN ? "you" : target.from}`}
              {`${target.waits ? ", waits for you" : ""}: ${target.subject}`}
            </option>
          ))}
        </select>
        {pendingCount > 1 && <span class="state" data-state="open">{pendingCount} wait for you</span>}
      </div>
      <input type="hidden" name="usual_to" />
      <input type="hidden" name="version" />
      <input type="hidden" name="project" />
      <MessageTextArea placeholder="Reply as human…" />
      <ComposerControls chats={chats}>
        <StatusSelect />
      </ComposerControls>
    </ComposerForm>
  );
}

/** The form that replies to the question of `row`. It shares its draft with the thread's composer. */
export function InlineReplyForm({ row, question }: { row: OverviewRow; question: MessageExcerpt }): JSX.Element {
  const { id, from } = question;
  const statuses = row.parts && id === row.id ? row.statuses : undefined;
  return (
    <ComposerForm
      id={`answer-${id}`}
      class="answer"
      data-target={id}
      data-statuses={statuses?.join(",")}
      data-version={row.version}
      data-waits={row.blocking ? "" : undefined}
      data-shown={row.unread.join(",")}
    >
      <input type="hidden" name="reply_to" />
      <input type="hidden" name="version" />
      <input type="hidden" name="shown" />
      <MessageTextArea placeholder={`Answer ${from}…`} label={`Answer #${id}`} />
      {statuses && <StatusSelect />}
      <SendButton />
    </ComposerForm>
  );
}

function getTargetAttributes(target: ReplyTarget): Record<string, string | undefined> {
  const { to, groups, statuses, version, waits } = target;
  return {
    "data-to": to.join(", "),
    "data-job-to": groups.join(", "),
    "data-statuses": statuses.join(","),
    "data-version": version,
    "data-waits": waits ? "" : undefined,
  };
}

function ComposerForm({ children, ...attributes }: PropsWithChildren<Record<string, unknown>>): JSX.Element {
  return (
    <form
      {...attributes}
      class={`composer ${attributes.class}`}
      method="post"
      action={formatPageUrl("send")}
      autocomplete="off"
      data-live
    >
      <input type="hidden" name="draft" />
      {children}
      <p class="problem" role="alert" id={`${attributes.id}-problem`} />
    </form>
  );
}

function MessageTextArea({ placeholder, label = "Message" }: { placeholder: string; label?: string }): JSX.Element {
  return <textarea name="text" rows={1} dir="auto" aria-label={label} placeholder={placeholder} />;
}

function StatusSelect(): JSX.Element {
  return (
    <select name="status" aria-label="Status">
      <option value="">No status</option>
      {Object.entries(STATUS_LABELS).map(([status, label]) => (
        <option key={status} value={status} data-closes={isPendingState(status as RequestState) ? undefined : ""}>
          {label}
        </option>
      ))}
    </select>
  );
}

function SendButton(): JSX.Element {
  return (
    <button class="button primary" type="submit" title="Ctrl+Enter">
      Send<span class="closing">&nbsp;and close</span>
    </button>
  );
}

function ComposerControls({ chats, children }: PropsWithChildren<{ chats: readonly RosterChat[] }>): JSX.Element {
  const groups = [...new Set(chats.flatMap(formatGroupAddresses))];
  const addresses = [
    ...chats.slice(0, MAX_ADDRESS_SUGGESTIONS).map(({ name }) => name),
    ...groups.slice(0, MAX_ADDRESS_SUGGESTIONS),
    "*",
  ];
  return (
    <div class="controls">
      <label class="to">
        To
        <input name="to" list="addresses" placeholder="name, #group or *" autocapitalize="off" />
      </label>
      {children}
      <label title="Track it until it is answered with a status. To a #group, it is a job for one member.">
        <input type="checkbox" name="request" /> Request
      </label>
      <SendButton />
      <datalist id="addresses">{addresses.map((address) => <option key={address} value={address} />)}</datalist>
    </div>
  );
}
