/** Prints results for a terminal. Bodies are indented behind a bar, so that a body cannot imitate a header. */
import type { MessageView } from "../../mail/views/message_view.ts";
import { quoteString } from "../../util/format.ts";
import { stringifyResult } from "../../tools/result_json.ts";
import { listAttachmentPreviews } from "../../tools/text/attachments.ts";
import { listMessageLabels } from "../../tools/text/messages.ts";
import { formatNameList } from "../../tools/text/common.ts";
import { listAssignmentSections } from "../../tools/text/progress.ts";
import { formatRunUsage } from "../../tools/text/usage.ts";
import type { CommandInvocation } from "../command.ts";
import { colorizeText, escapeControlCharacters, printLine } from "./terminal.ts";

/** Prints `result` as JSON if `--json` was passed. Returns true if it printed. */
export function printJsonIfRequested({ switches }: CommandInvocation, result: unknown): boolean {
  if (switches.has("json")) printLine(escapeControlCharacters(stringifyResult(result)));
  return switches.has("json");
}

/** Prints `text`, if any, to stderr, so that stdout contains only the result. */
export function printToStderr(text: string | false | undefined): void {
  if (text) console.error("%s", escapeControlCharacters(text));
}

export async function printMessages(messages: readonly MessageView[]): Promise<void> {
  for (const message of messages) {
    const { id, from, to, to_count, text, text_chars } = message;
    const header = [
      colorizeText("yellow", `#${id}`),
      `${colorizeText("bold", escapeControlCharacters(from))} → ${
        escapeControlCharacters(formatNameList(to, to_count))
      }`,
      ...listMessageLabels(message).map((label) => colorizeText("cyan", escapeControlCharacters(label))),
      colorizeText("dim", formatLocalTime(message.sent_at)),
      ...message.run ? [colorizeText("dim", formatRunUsage(message.run))] : [],
    ];
    const lines = [header.join("  "), formatBlockquote(text)];
    if (text_chars) lines.push(colorizeText("dim", `  ${text_chars} characters in all: mcpmessage read ${id}`));
    for (const { file, isOutline, body } of await listAttachmentPreviews(message, false)) {
      const outline = isOutline ? `, in outline (mcpmessage read ${id} ${file ? "--file NAME" : "--data"})` : "";
      lines.push(
        colorizeText(
          "dim",
          `  ${file ? `file ${escapeControlCharacters(quoteString(file.name))}` : "data"}${outline}:`,
        ),
        formatBlockquote(body),
      );
    }
    for (const { heading, body } of listAssignmentSections(message)) {
      lines.push(colorizeText("dim", `  ${heading}`), ...body ? [formatBlockquote(body)] : []);
    }
    printLine(`${lines.join("\n")}\n`);
  }
}

export function formatBlockquote(text: string): string {
  return escapeControlCharacters(text).split(/\r?\n|[\u2028\u2029]/).map((line) =>
    `  ${colorizeText("dim", "│")} ${line}`
  ).join("\n");
}

export function formatLocalTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}
