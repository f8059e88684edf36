import type { JSX } from "hono/jsx/jsx-runtime";
import type { OverviewRow } from "../../mail/views/overview/rows.ts";
import type { AssignmentGroupView } from "../../mail/views/request_view.ts";
import { formatStopCause } from "../../tools/text/common.ts";
import { findBlockingReason, getAssigneePrefix } from "../../tools/text/overview.ts";
import { ParticipantLabel, StateBadge } from "./common.tsx";
import { Icon } from "./icons.tsx";

type ProgressFields = Pick<OverviewRow, "from" | "parts" | "claimed_by" | "held_by" | "blocked_by" | "queued">;

/**
 * Renders the state of `request` for each assignee. `label` adds a "Request" prefix, for lists that mix message kinds.
 */
export function RequestProgressBar({ request, label }: { request: ProgressFields; label?: boolean }): JSX.Element {
  const blockingReason = findBlockingReason(request);
  return (
    <p class="progress">
      {label && (
        <>
          <Icon name="request" />
          <span>Request</span>
        </>
      )}
      {request.parts?.map((part) => <AssigneeStatus key={part.state} part={part} request={request} />)}
      {blockingReason && (
        <span class={request.held_by && !request.blocked_by ? undefined : "gone"}>· {blockingReason}</span>
      )}
    </p>
  );
}

function AssigneeStatus({ part, request }: { part: AssignmentGroupView; request: ProgressFields }): JSX.Element {
  const { state, chats, count } = part;
  return (
    <span class="part">
      <StateBadge state={state} />
      {state === "needs_input" && (
        <span>
          waiting on {(part.waits_for ?? [request.from]).map((name) => (
            <span key={name}>
              <ParticipantLabel name={name} />,{" "}
            </span>
          ))}
        </span>
      )}
      <span>{getAssigneePrefix(part, request.claimed_by)}</span>
      {chats.map(({ name, stopped, blocked }) => (
        <span key={name} class="recipient">
          <ParticipantLabel name={name} />
          {stopped && <span class="gone">{formatStopCause(blocked)}</span>}
        </span>
      ))}
      {count > chats.length && <span>and {count - chats.length} more</span>}
    </span>
  );
}
