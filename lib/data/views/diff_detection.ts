const DIFF_EXTENSION = /\.(diff|patch)$/i;
/** A commit message or a note may precede the first file header by this many characters. */
const SAMPLE_CHARS = 4_096;
const DIFF_START = /^(diff .*\n|Index: .*\n=+\r?\n)?--- .*\n\+\+\+ .*\n@@ -\d|^@@ -\d|(^|\n)diff --git /;

/** Returns whether the extension of `name`, or else the start of `text`, indicates a unified diff. */
export function isDiffFile(name: string | undefined, text = ""): boolean {
  return DIFF_EXTENSION.test(name ?? "") || DIFF_START.test(text.slice(0, SAMPLE_CHARS).replaceAll("\r", ""));
}
