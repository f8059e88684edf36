/** Finds the diffs in a Markdown text that lack a code fence. Markdown would render their `+` and `-` as bullets. */
import { getFenceLength } from "../util/format.ts";

const HUNK_HEADER = /^@@ -\d+(?:,(\d+))?(?: \+\d+(?:,(\d+))?)?/;
const FILE_HEADER_LINE =
  /^(diff --git |index \w+\.\.|(old|new|new file|deleted file) mode \d|(dis)?similarity index \d|(rename|copy) (from|to) |Binary files )/;
const CHANGE_LINE = /^[-+ \\]/;
const FENCE = /^\s*(`{3,}(?!.*`)|~{3,})/;

/** Returns whether `text` contains a hunk header or a git file header, in a fence or not. */
export function containsDiff(text: string): boolean {
  return /^(@@ -\d|diff --git )/m.test(text);
}

/** Wraps each unfenced diff of `text` in a code fence. The text before and after a diff is unchanged. */
export function fenceBareDiffs(text: string): string {
  if (!containsDiff(text)) return text;
  const lines = text.split(/\r?\n/);
  const blocks: string[] = [];
  for (let start = 0, end; start < lines.length; start = end) {
    const isDiff = isDiffStart(lines, start);
    end = isDiff ? findDiffEnd(lines, start) : findFencedBlockEnd(lines, start) ?? start + 1;
    const block = lines.slice(start, end).join("\n");
    const fence = isDiff && "`".repeat(getFenceLength(block));
    blocks.push(fence ? `${fence}diff\n${block}\n${fence}` : block);
  }
  return blocks.join("\n");
}

function isDiffStart(lines: readonly string[], index: number): boolean {
  return lines[index].startsWith("diff --git ") || HUNK_HEADER.test(lines[index]) ||
    (lines[index].startsWith("--- ") && lines[index + 1]?.startsWith("+++ "));
}

/** Returns the index after the fenced block that opens at `start`, or `undefined` if no block opens there. */
function findFencedBlockEnd(lines: readonly string[], start: number): number | undefined {
  const fence = lines[start].match(FENCE)?.[1];
  if (!fence) return undefined;
  let index = start + 1;
  while (index < lines.length && !(lines[index].trim().startsWith(fence) && /^\s*[`~]+\s*$/.test(lines[index]))) {
    index++;
  }
  return index + 1;
}

/**
 * Returns the index after the last line of the diff that starts at `start`. Models often miscount a hunk's lines, so
 * the counts decide only whether a blank line is a context line or the end of the diff.
 */
function findDiffEnd(lines: readonly string[], start: number): number {
  let [end, oldRemaining, newRemaining] = [start, 0, 0];
  for (let index = start; index < lines.length; index++) {
    const line = lines[index];
    const hunk = line.match(HUNK_HEADER);
    if (hunk) [oldRemaining, newRemaining] = [Number(hunk[1] ?? 1), Number(hunk[2] ?? 1)];
    else if (line === "" ? oldRemaining > 0 && newRemaining > 0 : CHANGE_LINE.test(line)) {
      if (!/^[+\\]/.test(line)) oldRemaining--;
      if (!/^[-\\]/.test(line)) newRemaining--;
    } else if (!FILE_HEADER_LINE.test(line)) break;
    if (line !== "") end = index + 1;
  }
  return end;
}
