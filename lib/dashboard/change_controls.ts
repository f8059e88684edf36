/** Decides which actions a page offers on an agent's changes, and performs them. */
import type { ChangeAction } from "../mail/commands/changes/settle_changes.ts";
import type { ChangeState } from "../mail/model/changes.ts";
import type { ChangeView } from "../mail/views/change_view.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { AppError, toAppError } from "../util/app_error.ts";

/** The checkouts of the machine that serves the dashboard. The command layer implements it. */
export interface LocalCheckouts {
  /** Returns the sentence that says why this process may not perform `action`. */
  findRestriction(action: ChangeAction): string | undefined;
  /** Returns the ids of the changes that this machine stores. */
  listChangeIds(): Promise<readonly string[]>;
  /** `isChanged` is false if the changes of reply `id` were already in the state that `action` leads to. */
  performAction(
    mailboxClient: MailboxClient,
    id: number,
    action: ChangeAction,
    expectedState: string,
  ): Promise<{ directory: string; isChanged: boolean }>;
}

interface ChangeContext {
  readonly mailboxClient: MailboxClient;
  readonly checkouts?: LocalCheckouts;
}

export interface ChangeControls extends ChangeView {
  readonly actions: readonly ChangeAction[];
  /** Why an action that the state allows is not in `actions`. */
  readonly reason?: string;
  /** The command that performs the missing action. */
  readonly command?: string;
}

const ACTIONS_BY_STATE: Readonly<Record<ChangeState, readonly ChangeAction[]>> = {
  pending: ["apply", "discard"],
  applied: ["revert"],
  discarded: ["apply"],
  none: [],
};
const RESULT_VERBS = { apply: "Applied", revert: "Reverted", discard: "Discarded" } as const;
const NOT_STORED_REASON = "These changes are on another machine, or are no longer stored.";

export async function buildChangeControls(
  { mailboxClient, checkouts }: ChangeContext,
  views: readonly ChangeView[],
): Promise<ChangeControls[]> {
  const storedIds = checkouts && views.length > 0 ? await checkouts.listChangeIds() : [];
  return await Promise.all(views.map(async (view): Promise<ChangeControls> => {
    const { id, changes, replaced_by } = view;
    if (replaced_by) return { ...view, actions: [], reason: `The changes of #${replaced_by} replace these.` };
    if (changes.state !== "applied" && (await mailboxClient.call(operations.findChanges, { id })).isRunning) {
      return { ...view, actions: [], reason: "The agent has resumed its work. Wait for its reply." };
    }
    const allowed = ACTIONS_BY_STATE[changes.state];
    const findReason = (action: ChangeAction): string | undefined =>
      storedIds.includes(changes.id) ? checkouts?.findRestriction(action) : NOT_STORED_REASON;
    const refused = allowed.find(findReason);
    const actions = allowed.filter((action) => !findReason(action));
    return { ...view, actions, ...refused && { reason: findReason(refused), command: `mcpmessage ${refused} ${id}` } };
  }));
}

/** Returns the controls for the changes that the messages `ids` of one thread report. */
export async function readChangeControls(context: ChangeContext, ids: readonly number[]): Promise<ChangeControls[]> {
  if (ids.length === 0) return [];
  return await buildChangeControls(context, await context.mailboxClient.call(operations.readChangeViews, { ids }));
}

/** Performs `requestedAction` on the changes of reply `id` if they are in `shownState`, and returns a status message. */
export async function submitChangeAction(
  { mailboxClient, checkouts }: ChangeContext,
  id: number,
  requestedAction: string | undefined,
  shownState: string = "",
): Promise<string> {
  const action = Object.entries(ACTIONS_BY_STATE).find(([state]) => state === shownState)?.[1]
    .find((action) => action === requestedAction);
  if (!action) throw new AppError("bad_arguments", `Nothing was changed: "operation" does not fit "state".`);
  const restriction = checkouts ? checkouts.findRestriction(action) : NOT_STORED_REASON;
  if (!checkouts || restriction) throw new AppError("forbidden", `Nothing was changed. ${restriction}`);
  const { directory, isChanged } = await checkouts.performAction(mailboxClient, id, action, shownState).catch(
    (error): never => {
      const { code, message } = toAppError(error);
      throw code === "bad_status" ? new AppError("request_changed", message) : error;
    },
  );
  const verb = RESULT_VERBS[action];
  if (!isChanged) return `The changes of #${id} had already been ${verb.toLowerCase()}.`;
  return `${verb} the changes of #${id}${action === "discard" ? "" : ` in ${directory}`}.`;
}
