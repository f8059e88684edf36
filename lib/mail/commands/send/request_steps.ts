/** The send steps that apply only to a request or to a reply to a request. */
import { AppError } from "../../../util/app_error.ts";
import { isInteractiveOwner, isParticipant } from "../../model/access.ts";
import { hasContent } from "../../model/draft.ts";
import { isOwedBy } from "../../model/request_stage.ts";
import { type Envelope, isRequest, type RequestMessage } from "../../model/message.ts";
import {
  getAssigneesNeedingInput,
  getPendingAssignees,
  getRequestState,
  hasQueue,
  isClosingStatus,
  isHeldRequest,
  isOpenRequest,
  type RequestSummary,
} from "../../model/request_state.ts";
import { assessRequest } from "../../services/liveness/request_snapshots.ts";
import { applyStatus } from "../../services/requests/request_status.ts";
import { requireRequestVersion } from "../../services/requests/request_version.ts";
import { getChat } from "../../storage/chats.ts";
import { countReadyJobs } from "../../storage/queues.ts";
import { applyRequestEvent } from "../../storage/requests.ts";
import { acknowledgeUnstartedRequest } from "../../storage/watches.ts";
import { buildRequestView, readRequestViews, type RequestProgress } from "../../views/request_view.ts";
import type { AnsweredRequest, SendResult } from "./send_result.ts";
import type { AppliedReply, Route, SendState } from "./send_state.ts";

/**
 * Applies `draft.status` to `request`. A reply without a status answers the recipients that are in state `needs_input`,
 * if it comes from the requester or the user, or from a chat that `parent` asked.
 */
export async function applyReplyToRequest(
  send: SendState,
  request: RequestMessage,
  { recipients, parent }: Route,
): Promise<AppliedReply> {
  const { tx, mailbox, context, sender, draft: { status, requestVersion, isStoppedByUser } } = send;
  if (requestVersion !== undefined) await requireRequestVersion(tx, mailbox, request, requestVersion);
  requireAnswerContent(send, request);
  const [isOnOpenRequest, superseded] = [isOpenRequest(request) || status === "open", request.request];
  if (status) {
    const actor = {
      ...sender,
      isSystem: context.principal.kind === "system",
      isInteractiveOwner: isInteractiveOwner(context),
      isStoppedByUser,
    };
    return { request: await applyStatus(tx, mailbox, request, actor, status), isOnOpenRequest, superseded };
  }
  const askerId = parent?.status === "needs_input" && parent.to.includes(sender.id) ? parent.from : undefined;
  const answersAll = request.from === sender.id || isInteractiveOwner(context);
  const assignees = getAssigneesNeedingInput(request).filter((chatId) =>
    (answersAll || chatId === askerId) && recipients.some(({ id }) => id === chatId)
  );
  if (assignees.length === 0) return { request, isOnOpenRequest };
  const transition = await applyRequestEvent(tx, request, { type: "answer", assignees }, mailbox.now());
  return { request: transition.request, isOnOpenRequest, superseded };
}

/** Throws for a user's `done` without content, which the requester of a yes-or-no question would read as approval. */
function requireAnswerContent({ context, sender, draft }: SendState, request: RequestMessage): void {
  if (context.session.user !== "interactive" || draft.status !== "done" || hasContent(draft)) return;
  if (!isOwedBy(request, sender.id)) return;
  throw new AppError(
    "bad_arguments",
    `Nothing was sent: #${request.id} needs an answer. Write one, such as yes or no.`,
  );
}

/** Returns the fields of the send's result that describe the new request and the answered one. */
export async function reportRequestProgress(
  send: SendState,
  message: Envelope,
  reply: AppliedReply | undefined,
): Promise<Partial<SendResult>> {
  const { tx, sender, draft: { status } } = send;
  const closesJob = reply && hasQueue(reply.request) && isClosingStatus(status);
  return {
    answers: reply && await describeAnsweredRequest(send, reply),
    jobs: closesJob ? await countReadyJobs(tx, await getChat(tx, sender.id)) : undefined,
    ...isRequest(message) && await describeNewRequest(send, message),
  };
}

async function describeNewRequest(send: SendState, request: RequestSummary): Promise<Partial<SendResult>> {
  const { queued, held_by, blocked_by } = await readOfferedProgress(send, request);
  return { queued, held_by, blocked_by };
}

async function describeAnsweredRequest(
  send: SendState,
  { request, isOnOpenRequest }: AppliedReply,
): Promise<AnsweredRequest | undefined> {
  const { tx, mailbox, context, sender, draft: { status } } = send;
  if (!(isParticipant(request, sender.id) || isInteractiveOwner(context)) || !(isOnOpenRequest || status)) {
    return undefined;
  }
  const answered = {
    id: request.id,
    state: getRequestState(request),
    still_owed: getPendingAssignees(request).includes(sender.id),
  };
  if (!isOpenRequest(request) || !(isClosingStatus(status) || status === "open" || isHeldRequest(request))) {
    return answered;
  }
  const { owed_by, queued, held_by, blocked_by } = status === "open"
    ? await readOfferedProgress(send, request)
    : (await readRequestViews(tx, mailbox, sender.formatter, [request]))[0].progress;
  return { ...answered, owed_by, queued, held_by, blocked_by };
}

/**
 * Returns the progress of the new or reopened `request`. The send result reports any `startProblem` of a request that
 * is not held, so that problem is acknowledged here and causes no system message.
 */
async function readOfferedProgress(
  { tx, mailbox, sender }: SendState,
  request: RequestSummary,
): Promise<RequestProgress> {
  const assessed = await assessRequest(tx, mailbox, request);
  if (assessed.health.startProblem && !isHeldRequest(request)) {
    await acknowledgeUnstartedRequest(tx, request, mailbox.now());
  }
  return (await buildRequestView(assessed, sender.formatter, mailbox.now())).progress;
}
