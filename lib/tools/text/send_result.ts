import type { AnsweredRequest } from "../../mail/commands/send/send_result.ts";
import { isUserId } from "../../mail/model/users.ts";
import type { DispatchOutcome } from "../../mail/services/dispatch/enqueue_runs.ts";
import type { RequestProgress } from "../../mail/views/request_view.ts";
import type { NextJobResult, SendAndWaitResult } from "../../operations/long_poll.ts";
import { formatFileNotes } from "./attachments.ts";
import { formatNameList, formatPendingRequestCount } from "./common.ts";
import { formatHeldJobCount, formatHeldState, formatProgressLine } from "./progress.ts";

export function formatSendResult(sent: SendAndWaitResult): string {
  const { id, to, woken, inactive, over_budget, answers, repeated, reply, notified, files, queued, held_by } = sent;
  if (repeated) return `Already sent as #${id}.`;
  const { agents = [], blocked = [] } = sent;
  const unwokenNames = listUnwokenRecipients(sent).filter((name) =>
    !inactive.includes(name) && !over_budget.includes(name)
  );
  const notificationText = notified ? ", who was notified" : ", who was not notified from here";
  const outcomes: [readonly string[], string][] = [
    [to.filter(isUserId), `the user${notified === undefined ? "" : notificationText}`],
    [
      to.filter(isGroupAddress),
      queued
        ? agents.length > 0 ? "queued" : formatQueueState(queued)
        : answers?.state === "open"
        ? "shown with the job"
        : "nobody had claimed it",
    ],
    ...agents.map((agent): [string[], string] => [[agent.name], formatDispatchOutcome(agent, sent)]),
    [woken, "will be woken"],
    [unwokenNames, "will not be woken"],
    [over_budget, "will not be woken: its wake budget is used up"],
    [blocked, "blocked by an API error such as a usage limit; the mail waits"],
    [inactive, "inactive; the mail waits"],
  ];
  // Omit the delivery outcomes if the result has a reply, a held request or a claim.
  const recipients = reply || held_by || sent.owed !== undefined
    ? formatNameList(to)
    : outcomes.filter(([names]) => names.length > 0).map(([names, outcome]) =>
      `${formatNameList(names)} (${names.length > 1 ? "each: " : ""}${outcome})`
    ).join("; ");
  const held = held_by ? ` It is ${formatHeldState(sent)}.` : "";
  return `Sent #${id}${recipients && ` to ${recipients}`}.${held}${answers ? formatAnsweredRequest(answers) : ""}${
    formatFileNotes(files)
  }`;
}

function isGroupAddress(address: string): boolean {
  return address.includes("#");
}

/** Returns the recipient chats that the message does not wake, except the blocked ones. */
function listUnwokenRecipients({ to, woken, blocked, agents = [] }: SendAndWaitResult): string[] {
  return to.filter((address) =>
    !isUserId(address) && !isGroupAddress(address) && !woken.includes(address) && !blocked?.includes(address) &&
    !agents.some(({ name }) => name === address)
  );
}

function formatDispatchOutcome(
  { name, fate: outcome, reason }: DispatchOutcome,
  { to, queued }: SendAndWaitResult,
): string {
  if (outcome === "not_started") return `an agent, not started${reason ? `: ${reason}` : ""}`;
  if (outcome === "waits") return `an agent, queued: ${reason}`;
  return `an agent, which starts ${!to.includes(name) && queued?.running ? "if no member takes it" : "now"}`;
}

function formatQueueState({ members, running }: NonNullable<RequestProgress["queued"]>): string {
  if (running > 0) return "queued";
  return `queued, but ${members > 0 ? "no member is running" : "this project's group has no member yet"}`;
}

function formatAnsweredRequest({ id, state, still_owed, owed_by, queued, ...dependencies }: AnsweredRequest): string {
  if (dependencies.held_by) return ` Request #${id} is ${formatHeldState(dependencies)}.`;
  if (queued) return ` Job #${id} is offered again (${formatQueueState(queued)}).`;
  if (owed_by && !still_owed) return ` Request #${id} is now owed by ${formatNameList(owed_by)}.`;
  return ` Request #${id} is ${state}${still_owed ? "; close it with a status" : ""}.`;
}

export function formatWaitResult(sent: SendAndWaitResult): string {
  const { reply, request, interrupted_by, cancelled, timed_out, wait_failed, wakes, claim_failed, next, owed } = sent;
  if (claim_failed) return ` The claim failed (${claim_failed}). Do not send it again; claim with inbox.`;
  if (owed !== undefined) return formatClaimResult(next !== undefined, { ...sent, owed });
  const progressText = request && shouldShowProgress(request, sent.to.length) ? ` ${formatProgressLine(request)}.` : "";
  if (reply) return progressText;
  if (interrupted_by) return ` No reply yet, but #${interrupted_by} asks something of you: read your inbox.`;
  if (cancelled) return " It has been cancelled meanwhile.";
  if (request?.blocked_by) return sent.blocked_by ? "" : ` ${formatProgressLine(request)}.`;
  if (wait_failed) return ` The wait failed (${wait_failed}). Do not send it again; check your inbox.`;
  if (!timed_out) return "";
  const nextStep = wakes ? "end your turn, and the reply will wake you" : "wait again with inbox";
  const unwokenNames = request?.state === "open" ? listUnwokenRecipients(sent) : [];
  const prompt = unwokenNames.length > 0
    ? ` Tell your user that ${formatNameList(unwokenNames)} may need a prompt to start on it.`
    : "";
  return ` No reply yet.${progressText} Do not send it again; ${nextStep}.${prompt}`;
}

function shouldShowProgress({ owed_by, queued, paused }: RequestProgress, recipients: number): boolean {
  return queued !== undefined || paused !== undefined || (owed_by !== undefined && recipients > 1);
}

/** Formats the outcome of a claim. `owed` includes the job just claimed, so a count of 1 is omitted. */
export function formatClaimResult(
  isClaimed: boolean,
  { owed, held_jobs, interrupted_by, wakes }: NextJobResult,
): string {
  if (isClaimed) return owed > 1 ? formatPendingRequestCount(owed) : "";
  const interruptionText = interrupted_by ? `, but #${interrupted_by} needs you: read your inbox` : "";
  const nextStep = wakes ? " End your turn: the next will wake you." : " Stop, or claim with wait if more are to come.";
  return ` No job is ready${interruptionText}.${formatHeldJobCount(held_jobs)}${formatPendingRequestCount(owed)}${
    interrupted_by || owed ? "" : nextStep
  }`;
}
