/** Handlers for the dashboard's forms. Each takes the form's fields and returns a status message. */
import { formatTruncatedList } from "../data/format.ts";
import { MAX_PAGE_SIZE } from "../limits.ts";
import { hashSha256 } from "../util/hash.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { AppError, toAppError } from "../util/app_error.ts";
import { type LocalCheckouts, submitChangeAction } from "./change_controls.ts";
import { type PageContext, parseIntegerParameter } from "./page_context.ts";
import { withProject } from "./project_selection.ts";

const MAX_RECIPIENT_LIST_CHARS = 120;

export interface FormActionResult {
  /** The status message that the page displays. */
  readonly note: string;
  /** The id of the sent message. */
  readonly id?: number;
}

export async function handleSendForm(
  mailboxClient: MailboxClient,
  form: PageContext["query"],
): Promise<FormActionResult> {
  // Omit `to` if it is unchanged: the reply then goes to the request's current assignee, and a reopened job to its
  // group.
  const usesDefaultRecipients = form.to === form.usual_to && form.request === undefined;
  const draft = {
    text: form.text ?? "",
    to: usesDefaultRecipients ? undefined : form.to?.split(/[\s,]+/).filter(Boolean),
    reply_to: parseIntegerParameter(form, "reply_to"),
    request: form.request !== undefined,
    status: form.status || undefined,
  };
  if (!draft.to?.length && draft.reply_to === undefined) {
    throw new AppError(
      "bad_arguments",
      "Nothing was sent: say who it is for, with a name, a #group or * for everyone.",
    );
  }
  // The idempotency key makes a retry after a lost response store the draft once. Changed text gives a new key.
  const key = form.draft ? hashSha256(JSON.stringify([form.draft, draft.text])) : undefined;
  const args = { ...draft, key, request_version: form.version || undefined };
  const sent = await withProject(mailboxClient, form.project || undefined).call(operations.send, args).catch(
    (error) => {
      // The first attempt may have closed the request, so the retry can carry a different `status` under the same key.
      if (toAppError(error).code !== "key_reused") throw error;
    },
  );
  await markMessagesRead(mailboxClient, form.shown);
  if (!sent || sent.repeated) return { note: "This had already been sent.", id: sent?.id };
  const notes: [string, readonly string[]][] = [
    [`Sent #${sent.id} to`, sent.to],
    ["Waking", sent.woken],
    ["Not running, so it waits for", sent.inactive],
    ["Out of wakes until you prompt it:", sent.over_budget],
    ["Blocked by an API error:", sent.blocked ?? []],
  ];
  const note = notes.filter(([, names]) => names.length > 0)
    .map(([label, names]) => `${label} ${formatTruncatedList(names, MAX_RECIPIENT_LIST_CHARS)}.`).join(" ");
  const agentNotes = sent.agents?.flatMap(({ name, fate, reason }) =>
    fate === "starts"
      ? `Starting ${name}.`
      : reason
      ? `${name} ${fate === "waits" ? "waits" : "was not started"}: ${reason}.`
      : []
  );
  return { note: [note, ...agentNotes ?? []].join(" "), id: sent.id };
}

export async function handleStopForm(
  mailboxClient: MailboxClient,
  form: PageContext["query"],
): Promise<FormActionResult> {
  // Default to 0, because `stopAgents` without `request` stops every run.
  const id = parseIntegerParameter(form, "id") ?? 0;
  if (form.version) await mailboxClient.call(operations.requireRequestVersion, { id, version: form.version });
  const { runs, waiting } = await mailboxClient.call(operations.stopAgents, { request: id });
  return { note: runs.length + waiting > 0 ? "The run is being stopped." : "That run had already ended." };
}

export async function handleChangesForm(
  mailboxClient: MailboxClient,
  form: PageContext["query"],
  checkouts: LocalCheckouts | undefined,
): Promise<FormActionResult> {
  const id = parseIntegerParameter(form, "report") ?? 0;
  return { note: await submitChangeAction({ mailboxClient, checkouts }, id, form.operation, form.state) };
}

/**
 * Marks read the messages in `ids`, or the user's oldest `count` messages, so that mail received since stays unread.
 */
export async function handleMarkReadForm(
  mailboxClient: MailboxClient,
  form: PageContext["query"],
): Promise<FormActionResult> {
  await markMessagesRead(mailboxClient, form.ids);
  for (let remainingCount = parseIntegerParameter(form, "count") ?? 0; remainingCount > 0;) {
    const { messages, more } = await mailboxClient.call(operations.inbox, {
      limit: Math.min(remainingCount, MAX_PAGE_SIZE),
    });
    remainingCount = more && messages.length > 0 ? remainingCount - messages.length : 0;
  }
  return { note: "Marked as read." };
}

/** `idList` holds message ids, separated by commas. */
async function markMessagesRead(mailboxClient: MailboxClient, idList: string | undefined): Promise<void> {
  if (!idList) return;
  const ids = idList.split(",").slice(0, MAX_PAGE_SIZE).map((id) => parseIntegerParameter({ id }, "id") ?? 0);
  await mailboxClient.call(operations.markRead, { ids });
}
