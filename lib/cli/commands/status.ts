import { OVERVIEW_HISTORY_DAYS } from "../../limits.ts";
import type { Overview } from "../../mail/commands/read_overview.ts";
import { formatPause } from "../../mail/model/agent_pause.ts";
import { CHANGES_DIFF_NAME } from "../../mail/model/changes.ts";
import { type ListName, REQUEST_LIST_NAMES, STAGES } from "../../mail/model/request_stage.ts";
import { HUMAN } from "../../mail/model/users.ts";
import type { ChangeView } from "../../mail/views/change_view.ts";
import type { OverviewRow } from "../../mail/views/overview/rows.ts";
import type { AssignmentGroupView } from "../../mail/views/request_view.ts";
import { operations } from "../../operations/operations.ts";
import { formatChangeSummary } from "../../tools/text/changes.ts";
import { formatNameList, formatStopCause } from "../../tools/text/common.ts";
import {
  findBlockingReason,
  formatRunSummary,
  formatStageCount,
  getAssigneePrefix,
  STAGE_TITLES,
  stripSubjectLine,
} from "../../tools/text/overview.ts";
import { formatDuration } from "../../util/format.ts";
import { printPeriodTotals } from "../agents/run_totals.ts";
import {
  assertMaxArguments,
  type CliCommand,
  createUsageError,
  parseIntegerOption,
  parsePositiveIntegerOption,
  rejectOptions,
} from "../command.ts";
import {
  connectAnonymously,
  MAIL_HELP,
  MAIL_OPTIONS,
  PROJECT_FILTER_HELP,
  PROJECT_OPTIONS,
} from "../mailbox_connection.ts";
import { formatBlockquote, printJsonIfRequested, printToStderr } from "../output/print.ts";
import { colorizeText, escapeControlCharacters, printLine } from "../output/terminal.ts";

const STAGE_COLORS = { needs_you: "yellow", stalled: "red", failed: "red", finished: "green" } as const;

export const command: CliCommand = {
  help: `Usage: mcpmessage status [options]

Shows what needs you, what is stalled, running, queued or held, and what has failed or finished in the last
${OVERVIEW_HISTORY_DAYS} days. It marks nothing read.

  --state STATE     List one of: ${REQUEST_LIST_NAMES.join(", ")}
  --chat NAME       Only what this chat has sent or been sent
  --limit N         At most this many rows of each state
  --after N         With --state: go on where the last page ended
  --since AGE       Instead, total the agents' runs of the last 90m, 12h or 7d: outcomes, files, time, tokens and cost
${PROJECT_FILTER_HELP}
${MAIL_HELP}

Example: mcpmessage status --state failed --project shop`,
  options: {
    ...MAIL_OPTIONS,
    ...PROJECT_OPTIONS,
    state: { type: "string" },
    chat: { type: "string" },
    limit: { type: "string" },
    after: { type: "string" },
    since: { type: "string" },
  },
  async run(invocation): Promise<void> {
    assertMaxArguments(invocation, 0);
    if (invocation.values.since !== undefined) return await printPeriodTotals(invocation);
    const { state: input, chat } = invocation.values;
    const state = REQUEST_LIST_NAMES.find((state) => state === input);
    if (input !== state) throw createUsageError(`--state takes one of ${REQUEST_LIST_NAMES.join(", ")}.`);
    if (!state) rejectOptions(invocation, ["after"], "without --state");
    const [after, limit] = [parseIntegerOption(invocation, "after"), parsePositiveIntegerOption(invocation, "limit")];
    const overview = await (await connectAnonymously(invocation)).call(operations.readOverview, {
      state,
      chat,
      after,
      limit,
    });
    if (printJsonIfRequested(invocation, overview)) return;
    for (const pause of overview.pauses ?? []) {
      printLine(
        colorizeText("yellow", `${escapeControlCharacters(pause.agent)} is ${formatPause(pause, Date.now())}.`),
      );
    }
    if (overview.pauses) printLine("");
    for (const stage of state ? [state] : STAGES) printStage(overview, stage, state !== undefined);
    if (overview.rows.length === 0) {
      printLine(state ? "Nothing is listed here." : "Nothing needs you, and no work is open.");
    }
    printToStderr(overview.next !== undefined && `There is more: --after ${overview.next}`);
  },
};

function printStage(overview: Overview, stage: ListName, isList: boolean): void {
  const rows = overview.rows.filter((row) => isList || row.stage === stage);
  if (rows.length === 0) return;
  const title = `${STAGE_TITLES[stage]} (${formatStageCount(overview, stage)})`;
  const lines = [
    colorizeText(
      "bold",
      stage in STAGE_COLORS ? colorizeText(STAGE_COLORS[stage as keyof typeof STAGE_COLORS], title) : title,
    ),
    ...rows.flatMap(formatRowLines),
  ];
  if (!isList && rows.length < overview.counts[stage]) {
    lines.push(colorizeText("dim", `  All of them: --state ${stage}`));
  }
  printLine(`${lines.join("\n")}\n`);
}

function formatRowLines(row: OverviewRow): string[] {
  const { id, stage, subject, from, sent_at, parts = [], question, additions = [], outcome, reports = [] } = row;
  const details = [
    `from ${formatDisplayName(from)}, ${formatDuration(Date.now() - Date.parse(sent_at))} ago`,
    ...parts.map((part) => formatRowPart(part, row)),
    findBlockingReason(row),
    !row.parts && question?.status?.replace("_", " "),
    ...reports.map(({ changes }) => formatChangeSummary(changes)),
    formatRunSummary(row),
    row.directory && `in ${row.directory}`,
  ];
  const lines = [
    `  ${colorizeText("yellow", `#${id}`)} ${escapeControlCharacters(subject)}`,
    `    ${colorizeText("dim", escapeControlCharacters(details.filter(Boolean).join(" · ")))}`,
  ];
  for (const quoted of [question, ...additions, outcome]) {
    const text = stripSubjectLine(quoted?.text ?? "", subject);
    if (text) lines.push(formatBlockquote(text).replace(/^/gm, "  "));
  }
  if (!question || stage !== "needs_you") return lines;
  const pendingReports = reports.filter(({ changes }) => changes.state === "pending" && !changes.draft);
  if (pendingReports.length > 0) {
    lines.push(...pendingReports.flatMap(formatChangeCommands).map((line) => colorizeText("cyan", `    ${line}`)));
  } else {
    const status = row.statuses?.at(0) ? ` --status ${row.statuses[0]}` : "";
    const readCommand = question.text_chars || question.attached ? `mcpmessage read ${question.id}; ` : "";
    lines.push(colorizeText("cyan", `    ${readCommand}mcpmessage send --reply-to ${question.id}${status} "..."`));
  }
  return lines;
}

function formatChangeCommands({ id, attachments }: ChangeView): string[] {
  return [
    ...attachments.includes(CHANGES_DIFF_NAME)
      ? [`See the diff: mcpmessage read ${id} --file ${CHANGES_DIFF_NAME}`]
      : [],
    `Apply it: mcpmessage apply ${id}`,
    `Have it revised: mcpmessage send --reply-to ${id} "..."`,
  ];
}

function formatRowPart(part: AssignmentGroupView, { from, claimed_by }: OverviewRow): string {
  const names = formatNameList(
    part.chats.map(({ name, stopped, blocked }) =>
      formatDisplayName(name) + (stopped ? ` (${formatStopCause(blocked)})` : "")
    ),
    part.count,
  );
  if (part.state === "needs_input") {
    return `needs input: ${names} asked ${(part.waits_for ?? [from]).map(formatDisplayName).join(" and ")}`;
  }
  const assigneePrefix = getAssigneePrefix(part, claimed_by);
  return `${part.state}${assigneePrefix.includes(" ") ? "," : ""} ${assigneePrefix} ${names}`;
}

function formatDisplayName(name: string): string {
  return name === HUMAN ? "you" : name;
}
