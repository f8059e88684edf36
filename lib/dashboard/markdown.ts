/** Renders untrusted Markdown as HTML. Raw HTML is escaped, no resource is loaded, and each link shows its host. */
import MarkdownIt, { type RendererRule, type Token } from "markdown-it";
import { fenceBareDiffs } from "./bare_diffs.ts";
import { revealBidiOverrides, revealControlCharacters } from "./visible_text.ts";

/** Table rows are padded to the header's column count, so a short input could produce millions of cells. */
const MAX_CELLS = 100_000;
const DIFF_LINE_CLASSES: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" };
/** Word boundaries for emphasis. Chinese and Japanese have no spaces, so any of their characters is a boundary. */
const EMPHASIS_OPENING = {
  before: /(^|[\s([{"'“‘«—_~\u3000-\u9fff\uff00-\uffef])$/,
  /** Neither a glob nor a parameter such as `**kwargs)`. */
  after: /^(?!\/|\w+\))/,
} as const;
const EMPHASIS_CLOSING = {
  before: /[^/]$/,
  after: /^($|[\s—\u3000-\ud7af\uff00-\uffef]|[.,:;!?)\]}"”»_~]+(?![\w/*])|['’-]\p{L}|['’])/u,
} as const;
const LOOKAHEAD_CHARS = 20;
const TASK_MARKER = /^\[([ xX])\] /;

// `entity` and `escape` would drop characters from paths and patterns. `reference` can repeat a long URL without limit.
const markdown = new MarkdownIt({ breaks: true, linkify: true, highlight: highlightDiff }).disable([
  "entity",
  "escape",
  "reference",
]);
const { escapeHtml } = markdown.utils;
const { rules } = markdown.renderer;
const renderDefaultToken: RendererRule = (tokens, i, options, _env, renderer) =>
  renderer.renderToken(tokens, i, options);

markdown.validateLink = (url) => /^https?:\/\//i.test(url) && URL.canParse(url);
// With `fuzzyLink`, a file name such as "main.py" would be linked as a domain.
markdown.linkify.set({ fuzzyLink: false });

// Asterisks inside a word, a path or a formula, as in `src/**/*.ts` and `2*3*4`, are text.
markdown.inline.State = class extends markdown.inline.State {
  override scanDelims(start: number, canSplitWord: boolean) {
    const run = super.scanDelims(start, canSplitWord);
    if (this.src[start] !== "*") return run;
    const [before, after] = [
      this.src[start - 1] ?? "",
      this.src.slice(start + run.length, start + run.length + LOOKAHEAD_CHARS),
    ];
    return {
      length: run.length,
      can_open: run.can_open && EMPHASIS_OPENING.before.test(before) && EMPHASIS_OPENING.after.test(after),
      can_close: run.can_close && EMPHASIS_CLOSING.before.test(before) && EMPHASIS_CLOSING.after.test(after),
    };
  }
};
markdown.core.ruler.after("inline", "task_lists", ({ tokens }) => markTaskItems(tokens));

rules.task_checkbox = (tokens, i) => `<input type="checkbox" disabled${tokens[i].info === " " ? "" : " checked"}>`;
// Keep the delimiters, since `*cache*` may be a glob and `_name_` an identifier.
rules.em_open = (tokens, i) => `<em>${tokens[i].markup}`;
rules.em_close = (tokens, i) => `${tokens[i].markup}</em>`;
rules.link_open = (tokens, i) => formatAnchorTag(String(tokens[i].attrGet("href")), tokens[i].info !== "auto");
rules.image = (tokens, i) =>
  `${formatAnchorTag(String(tokens[i].attrGet("src")), true)}${escapeHtml(tokens[i].content || "image")}</a>`;
rules.softbreak = rules.hardbreak = () => "<br>";
// Keep `__` literal: it is more often part of an identifier such as `__init__.py` than emphasis.
rules.strong_open = rules.strong_close = (tokens, i, ...rest) =>
  tokens[i].markup === "__" ? "__" : renderDefaultToken(tokens, i, ...rest);
rules.table_open = () => '<div class="scroll" tabindex="0"><table>';
rules.table_close = () => "</table></div>";
// The Content Security Policy forbids inline styles, so column alignment becomes a class.
rules.th_open = rules.td_open = (tokens, i) =>
  `<${tokens[i].tag} class="${String(tokens[i].attrGet("style") ?? "").replace("text-align:", "")}">`;
rules.bullet_list_open = rules.ordered_list_open = rules.blockquote_open = (tokens, i, ...rest) => {
  // A `+` stays visible, since it may mark an added line or an advantage.
  if (tokens[i].markup === "+") tokens[i].attrSet("class", "plus-list");
  tokens[i].attrSet("dir", "auto");
  return renderDefaultToken(tokens, i, ...rest);
};

function formatAnchorTag(url: string, hasLabel: boolean): string {
  const host = hasLabel ? ` data-host="${escapeHtml(URL.parse(url)?.host ?? "")}"` : "";
  return `<a href="${escapeHtml(url)}"${host} target="_blank" rel="noopener noreferrer">`;
}

/** Replaces the `[ ]` or `[x]` at the start of a list item with a `task_checkbox` token. */
function markTaskItems(tokens: readonly Token[]): void {
  for (const [index, { type, children }] of tokens.entries()) {
    const first = type === "inline" && tokens[index - 2]?.type === "list_item_open" ? children?.at(0) : undefined;
    const marker = first?.type === "text" ? first.content.match(TASK_MARKER) : undefined;
    if (!first || !marker) continue;
    tokens[index - 2].attrSet("class", "task");
    first.content = first.content.slice(marker[0].length);
    children?.unshift(Object.assign(new MarkdownIt.Token("task_checkbox", "input", 0), { info: marker[1] }));
  }
}

/** Returns the lines of `diff` as escaped HTML, with a class on each added line, removed line and hunk header. */
export function formatDiffHtml(diff: string): string {
  return revealControlCharacters(diff.replaceAll("\r\n", "\n")).split(/(?<=\n)/).map((line) =>
    DIFF_LINE_CLASSES[line[0]]
      ? `<span class="${DIFF_LINE_CLASSES[line[0]]}">${escapeHtml(line)}</span>`
      : escapeHtml(line)
  ).join("");
}

/** Returns "" for a `language` other than a diff, so that markdown-it escapes the code itself. */
function highlightDiff(code: string, language: string): string {
  return language === "diff" || language === "patch" ? formatDiffHtml(code) : "";
}

function estimateMaxCellCount(text: string): number {
  let [columns, cells] = [0, 0];
  for (const line of text.split(/\r\n?|\n/)) {
    columns = line.trim() === "" ? 0 : Math.max(columns, line.split("|").length - 1);
    cells += columns;
  }
  return cells;
}

/** Returns `text` as HTML, or `undefined` if it has no formatting or could exceed `MAX_CELLS` table cells. */
export function renderMarkdown(text: string): string | undefined {
  if (estimateMaxCellCount(text) > MAX_CELLS) return undefined;
  const html = markdown.render(fenceBareDiffs(revealBidiOverrides(text))).trim();
  return /<(?!\/?p>|br>)/.test(html) ? html : undefined;
}
