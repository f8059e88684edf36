import type { PropsWithChildren } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { CHANGES_DIFF_NAME, CHECK_LOG_NAME, REVIEW_NAME } from "../../mail/model/changes.ts";
import { CHECK_LABELS, REVIEW_LABELS } from "../../tools/text/changes.ts";
import type { ChangeControls } from "../change_controls.ts";
import { formatPageUrl } from "../urls.ts";
import { LineCounts } from "../viewers/diff_viewer.tsx";
import { formatValueUrl } from "../viewers/viewer_urls.ts";
import { formatLocalizedCount, StateBadge } from "./common.tsx";

const ACTION_LABELS = { apply: "Apply", discard: "Discard", revert: "Revert" } as const;

interface ChangePanelProps {
  readonly controls: ChangeControls;
  /** The id of the row that contains the panel. Two rows of a page can show the same changes. */
  readonly rowId?: number;
}

/** Renders the state of an agent's changes, links to their diff, check log and review, and the user's actions. */
export function ChangePanel({ controls, rowId }: ChangePanelProps): JSX.Element {
  const { id, changes, actions, reason, command } = controls;
  const { state, files, insertions, deletions, check, review, draft } = changes;
  const isDisapproved = (check !== undefined && check !== "passed") || review === "rejected";
  const formId = `changes-${id}${rowId ? `-${rowId}` : ""}`;
  // With the state in its id, an element is replaced when the state changes, and so loses its focus or its error.
  const stateId = `${formId}-${state}`;
  return (
    <form id={formId} class="change-panel" method="post" action={formatPageUrl("changes")} data-live>
      <input type="hidden" name="report" value={id} />
      <input type="hidden" name="state" value={state} />
      <p class="facts">
        <StateBadge state={state} />
        <ReportLink controls={controls} file={CHANGES_DIFF_NAME}>
          {formatLocalizedCount(files, "file")}
          <LineCounts addedCount={insertions} removedCount={deletions} />
        </ReportLink>
        {draft && <span class="quiet">unfinished</span>}
        {check && (
          <ReportLink controls={controls} file={CHECK_LOG_NAME} outcome={check}>{CHECK_LABELS[check]}</ReportLink>
        )}
        {review && (
          <ReportLink controls={controls} file={REVIEW_NAME} outcome={review}>{REVIEW_LABELS[review]}</ReportLink>
        )}
      </p>
      <div class="buttons">
        {actions.map((action) => (
          <button
            key={action}
            id={`${stateId}-${action}`}
            class={action === "apply" && state === "pending" && !draft ? "button primary" : "button"}
            type="submit"
            name="operation"
            value={action}
          >
            {action === "apply" && isDisapproved ? "Apply anyway" : ACTION_LABELS[action]}
          </button>
        ))}
      </div>
      {reason && (
        <p class="reason quiet">
          {reason} {command && (
            <>
              In a terminal on the agent's machine: <code>{command}</code>
            </>
          )}
        </p>
      )}
      <p class="problem" role="alert" id={`${stateId}-problem`} />
    </form>
  );
}

/** Renders `children` as a link to the attachment `file`, or as text if the report does not have it. */
function ReportLink(
  { controls: { id, attachments }, file, outcome, children }: PropsWithChildren<
    { controls: ChangeControls; file: string; outcome?: string }
  >,
): JSX.Element {
  return attachments.includes(file)
    ? <a href={formatValueUrl({ id, file })} title={file} data-outcome={outcome}>{children}</a>
    : <span data-outcome={outcome}>{children}</span>;
}
