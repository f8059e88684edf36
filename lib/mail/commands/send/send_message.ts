import { type Address, parseAddresses } from "../../model/addresses.ts";
import { type CallContext, findToken } from "../../model/call_context.ts";
import { checkDraft, type Draft } from "../../model/draft.ts";
import type { Content } from "../../model/message.ts";
import { isUserId } from "../../model/users.ts";
import { enqueueRuns } from "../../services/dispatch/enqueue_runs.ts";
import { transactAsActor } from "../../services/identity/actor.ts";
import { listRunningChats } from "../../services/identity/sessions.ts";
import { reportClosingReply } from "../../services/requests/awaited_requests.ts";
import { resolveDependencyBatch } from "../../services/requests/dependencies.ts";
import { UnknownAddressError } from "../../services/routing/unknown_address.ts";
import { indexInBackground } from "../../storage/bulk_indexes.ts";
import { discardContent, storeContent } from "../../storage/content.ts";
import { getCounters } from "../../storage/counters.ts";
import { listDependencyResolutions } from "../../storage/dependency_resolutions.ts";
import { createIdempotencyCheck } from "../../storage/idempotency.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { buildFileView } from "../../views/message_view.ts";
import { deliverToRecipients } from "./deliver_message.ts";
import { applyReplyToRequest, reportRequestProgress } from "./request_steps.ts";
import { findReopenedOrigin, resolveDispatchContext } from "./resolve_dispatch.ts";
import { resolveRoute } from "./resolve_route.ts";
import { buildRepeatedResult, buildSendResult, type SendResult } from "./send_result.ts";
import type { SendState } from "./send_state.ts";
import { createEnvelope, storeMessage } from "./store_message.ts";

/** Stores `draft` for all of its recipients in one transaction, or throws and stores nothing. */
export async function sendMessage(mailbox: Mailbox, context: CallContext, draft: Draft): Promise<SendResult> {
  checkDraft(draft);
  const addresses = draft.to?.length ? parseAddresses(draft.to) : undefined;
  const idempotency = createIdempotencyCheck(mailbox, draft, addresses);
  // Run the operations whose cost depends on input size before acquiring the write lock.
  const isBroadcast = addresses?.some(({ kind }) => kind === "all");
  const running = isBroadcast ? await mailbox.store.read((reader) => listRunningChats(reader, mailbox)) : [];
  const content = await storeContent(mailbox, draft, { token: findToken(context)?.hash });
  try {
    const outcome = await transactAsActor(mailbox, context, draft.chat, async (tx, actorId) => {
      const formatter = new AddressFormatter(tx, context, actorId);
      const reachesAnywhere = draft.anyProject || (isUserId(actorId) && context.workspace.project === undefined);
      const sender = { id: actorId, formatter, reachesAnywhere, running };
      const send = { tx, mailbox, context, sender, draft };
      const [earlierId] = idempotency
        ? await Promise.all([idempotency.findMessageId(tx, actorId), getCounters(tx, actorId)])
        : [];
      if (earlierId) {
        return { result: await buildRepeatedResult(send, earlierId), needsSupervisor: true, hasDependents: true };
      }
      const stored = await runSendSteps(send, addresses, content);
      idempotency?.saveMessageId(tx, actorId, stored.result.id);
      return stored;
    });
    return await finishSend(mailbox, outcome, content);
  } catch (error) {
    discardContent(mailbox, content);
    throw error instanceof UnknownAddressError ? await error.withSuggestion(mailbox) : error;
  }
}

interface SendTransactionResult {
  readonly result: SendResult;
  readonly needsSupervisor?: boolean;
  /** Whether dependency resolution may be pending for the dependents of a closed request. */
  readonly hasDependents?: boolean;
}

/**
 * Routes, stores and delivers the message. Runs the dispatch and request steps only if the message is a request,
 * replies to a request or has an agent recipient.
 */
async function runSendSteps(
  send: SendState,
  addresses: Address[] | undefined,
  content: Content,
): Promise<SendTransactionResult> {
  const { tx, mailbox, context, sender, draft } = send;
  const route = await resolveRoute(send, addresses);
  const { recipients } = route;
  const isForAgent = recipients.some(({ chat }) => chat?.agent);
  const envelope = await createEnvelope(send, route, await resolveDispatchContext(send, route, addresses));
  const reply = route.answered && await applyReplyToRequest(send, route.answered, route);
  const message = await storeMessage(send, { ...envelope, supersedes: reply?.superseded }, content);
  const delivery = await deliverToRecipients(send, message, route, reply);
  const result = await buildSendResult(send, message, route, delivery);
  if (!route.isRequest && !reply && !isForAgent) return { result };

  const origin = await findReopenedOrigin(send, route);
  const dispatchInput = { ...draft, origin, message, recipients, urgent: delivery.urgent, answered: reply?.request };
  const { outcomes, needsSupervisor } = await enqueueRuns(tx, mailbox, context, sender.formatter, dispatchInput);
  if (reply) await reportClosingReply(tx, mailbox, reply.request, message, draft.status);
  return {
    result: { ...result, agents: outcomes, ...await reportRequestProgress(send, message, reply) },
    needsSupervisor,
    hasDependents: draft.status && (await listDependencyResolutions(tx)).length > 0,
  };
}

/** Runs the post-commit steps. A failure in these steps does not roll back the stored message. */
async function finishSend(mailbox: Mailbox, outcome: SendTransactionResult, content: Content): Promise<SendResult> {
  const { result, needsSupervisor, hasDependents } = outcome;
  if (result.repeated) await discardContent(mailbox, content);
  else indexInBackground(mailbox, result.id);
  if (needsSupervisor) await mailbox.ensureSupervisor?.();
  // If a batch fails, any process that awaits the dependents resumes dependency resolution.
  while (hasDependents && await resolveDependencyBatch(mailbox).catch(() => false));
  return content.files ? { ...result, files: content.files.map(buildFileView) } : result;
}
