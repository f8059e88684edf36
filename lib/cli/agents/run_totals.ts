/** `status --since`. */
import { MAX_TOTALLED_RUNS } from "../../limits.ts";
import type { RunTotals } from "../../mail/model/run_totals.ts";
import { operations } from "../../operations/operations.ts";
import { formatChangeTotals, formatOutcomeCounts, formatUsageTotals } from "../../tools/text/run_totals.ts";
import { type CommandInvocation, rejectOptions } from "../command.ts";
import { parseDurationOption } from "../duration_option.ts";
import { connectAnonymously } from "../mailbox_connection.ts";
import { formatLocalTime, printJsonIfRequested, printToStderr } from "../output/print.ts";
import { colorizeText, escapeControlCharacters, printLine } from "../output/terminal.ts";

export async function printPeriodTotals(invocation: CommandInvocation): Promise<void> {
  rejectOptions(invocation, ["state", "chat", "limit", "after"], "with --since");
  const seconds = parseDurationOption(invocation, "since", "12h") / 1000;
  const totals = await (await connectAnonymously(invocation)).call(operations.readRunTotals, { seconds });
  if (printJsonIfRequested(invocation, totals)) return;
  const { since, agents, total, incomplete } = totals;
  if (total.runs === 0) return printLine(`No agent has run since ${formatLocalTime(since)}.`);
  printLine(`Runs since ${formatLocalTime(since)}`);
  for (const { agent, ...agentTotals } of agents) printTotals(agent, agentTotals);
  printTotals("Total", total);
  printToStderr(incomplete && `Only the latest ${MAX_TOTALLED_RUNS} runs were read. Shorten --since.`);
}

function printTotals(title: string, totals: RunTotals): void {
  const lines = [formatOutcomeCounts(totals), formatChangeTotals(totals), formatUsageTotals(totals)].filter(Boolean);
  printLine(["", colorizeText("bold", escapeControlCharacters(title)), ...lines.map((line) => `  ${line}`)].join("\n"));
}
