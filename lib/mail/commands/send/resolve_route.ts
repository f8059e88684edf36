import type { StoreReader } from "../../../kv/types.ts";
import { AppError } from "../../../util/app_error.ts";
import { findRestrictedRun, isInteractiveOwner } from "../../model/access.ts";
import type { Address } from "../../model/addresses.ts";
import { isRequest, type Message, type RequestMessage } from "../../model/message.ts";
import { getDependencyState, type RequestState } from "../../model/request_state.ts";
import { HUMAN } from "../../model/users.ts";
import { requireMessage } from "../../services/message_access.ts";
import { resolveDependencies } from "../../services/requests/dependencies.ts";
import { routeMessage } from "../../services/routing/route_message.ts";
import { routeRunMessage } from "../../services/routing/route_run_message.ts";
import { getCounters } from "../../storage/counters.ts";
import { getMessage } from "../../storage/messages.ts";
import type { Route, SendState } from "./send_state.ts";

/** Finds the message that the draft replies to, its recipients and its dependencies. */
export async function resolveRoute(send: SendState, addresses: Address[] | undefined): Promise<Route> {
  const { tx, mailbox, context, sender, draft: { replyTo, status, needs, request, copiesUser } } = send;
  const parent = replyTo === undefined ? undefined : await requireMessage(tx, context, replyTo);
  const answered = parent && await findAnsweredRequest(tx, parent, status);
  const isRequest = request || Boolean(needs?.length);
  const overridesRequester = isInteractiveOwner(context) && answered !== undefined && answered.from !== sender.id &&
    (status === "open" || status === "cancelled");
  const input = { addresses, parent, answered, request: isRequest, status, overridesRequester };
  const run = findRestrictedRun(context);
  const [resolved, dependencies, { unread }] = await Promise.all([
    run ? routeRunMessage(tx, mailbox, run, sender, input) : routeMessage(tx, mailbox, sender, input),
    needs ? resolveDependencies(tx, context, needs) : [],
    getCounters(tx, sender.id),
  ]);
  if (copiesUser && !resolved.recipients.some(({ id }) => id === HUMAN)) {
    resolved.recipients.push({ id: HUMAN, by: "chat" });
  }
  return { ...resolved, parent, answered, isRequest, overridesRequester, dependencies, unreadCount: unread };
}

/** Returns the request that a reply to `parent` belongs to. Throws if `status` cannot apply to it. */
async function findAnsweredRequest(
  reader: StoreReader,
  parent: Message,
  status: RequestState | undefined,
): Promise<RequestMessage | undefined> {
  const found = parent.request || parent.answers === undefined ? parent : await getMessage(reader, parent.answers);
  if (isRequest(found)) {
    // The worker may have resumed and completed the request after the system message `parent` was posted.
    if (!parent.notice || status !== "open" || getDependencyState(found) !== "done") return found;
    throw new AppError(
      "request_closed",
      `Nothing was sent: #${found.id} has been done since that notice. To have it done again, reply to it directly.`,
    );
  }
  if (!found && status) {
    throw new AppError(
      "unknown_message",
      `Nothing was sent: request #${parent.answers} has been pruned. Send a new request, or reply without a status.`,
    );
  }
  if (status === "open" || status === "cancelled") {
    throw new AppError(
      "bad_status",
      `Nothing was sent: "${status}" needs a request, and #${parent.id} belongs to none.`,
    );
  }
}
