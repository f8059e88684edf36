/** Optimistic concurrency control for the dashboard: an action applies only to the state that its page showed. */
import type { StoreReader } from "../../../kv/types.ts";
import { AppError } from "../../../util/app_error.ts";
import { hashSha256 } from "../../../util/hash.ts";
import type { RequestMessage } from "../../model/message.ts";
import { getRequestState } from "../../model/request_state.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { listRequestReplies } from "../../storage/request_replies.ts";
import { assessRequest } from "../liveness/request_snapshots.ts";

const MAX_SCANNED_REPLIES = 30;
const VERSION_CHARS = 16;

/**
 * Returns a value that changes with the request's record, with the liveness of its workers, and with each reopening or
 * question, after which the record can equal an earlier one. A progress note does not change it.
 */
export async function getRequestVersion(
  reader: StoreReader,
  mailbox: Mailbox,
  request: RequestMessage,
): Promise<string> {
  const [{ health }, replies] = await Promise.all([
    assessRequest(reader, mailbox, request),
    listRequestReplies(reader, request, MAX_SCANNED_REPLIES),
  ]);
  const { states, claimer, job, heldBy } = request.request;
  const lastChange = replies.findLast(({ status, notice }) =>
    !notice && (status === "open" || status === "needs_input")
  );
  const stoppedIds = health.stoppedWorkers.map(({ chatId }) => chatId);
  return hashSha256(JSON.stringify([states, claimer, job, heldBy, stoppedIds, lastChange?.id])).slice(0, VERSION_CHARS);
}

export async function requireRequestVersion(
  reader: StoreReader,
  mailbox: Mailbox,
  request: RequestMessage,
  expectedVersion: string,
): Promise<void> {
  if (await getRequestVersion(reader, mailbox, request) === expectedVersion) return;
  throw new AppError(
    "request_changed",
    `Nothing was sent: #${request.id} has changed since the page showed it, and is now ` +
      `${getRequestState(request).replace("_", " ")}. Check it before you try again.`,
  );
}
