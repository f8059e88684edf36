import type { DispatchContext } from "../../model/agent.ts";
import { findRunIdentity, findToken } from "../../model/call_context.ts";
import type { Content, Envelope } from "../../model/message.ts";
import { createRequestRecord } from "../../model/request_state.ts";
import { isUserId } from "../../model/users.ts";
import { findUserAnswer } from "../../services/identity/users.ts";
import { chargeMessage } from "../../services/tokens/quotas.ts";
import { insertMessage } from "../../storage/insert_message.ts";
import { ensureProject } from "../../storage/projects.ts";
import type { Route, SendState } from "./send_state.ts";

/** Allocates the next message id, and returns the envelope of the draft. */
export async function createEnvelope(
  { tx, mailbox, context, sender, draft }: SendState,
  route: Route,
  dispatch: DispatchContext | undefined,
): Promise<Envelope> {
  const { recipients, groups, parent, answered, isRequest, dependencies } = route;
  const id = tx.allocateId();

  return {
    id,
    from: sender.id,
    to: recipients.map(({ id }) => id),
    groups,
    at: mailbox.now(),
    thread: parent?.thread ?? id,
    replyTo: parent?.id,
    status: draft.statusLabel ?? draft.status,
    answers: answered?.id,
    run: draft.usage,
    changes: draft.changes,
    stopped: draft.isStoppedByUser || undefined,
    askedFor: parent ? undefined : findRunIdentity(context)?.thread,
    personsAnswer: parent && await findUserAnswer(tx, context, sender.id, [parent, answered]),
    request: isRequest
      ? { ...createRequestRecord(recipients.length, groups !== undefined, dependencies), handoff: draft.handoff }
      : undefined,
    dispatch,
  };
}

/** Saves the message, and charges it to the caller's token. */
export async function storeMessage(
  { tx, context, sender }: SendState,
  envelope: Envelope,
  content: Content,
): Promise<Envelope> {
  await insertMessage(tx, envelope, content);
  const token = findToken(context);
  if (token) await chargeMessage(tx, token, envelope.id);
  // A user's job can be sent before its project has any chat. Create the project now, so that another repository cannot
  // acquire its name.
  const project = envelope.groups && isUserId(sender.id) && await sender.formatter.getViewerProject();
  if (project) await ensureProject(tx, project, context.workspace.repository);
  return envelope;
}
