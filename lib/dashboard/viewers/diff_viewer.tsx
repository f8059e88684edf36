/** Renders a page of a diff: the list of changed files, then the changed lines of the page's files. */
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { FileChange } from "../../data/views/diff_parser.ts";
import type { DiffRow, DiffSection, DiffView } from "../../data/views/diff_view.ts";
import { formatLocalizedCount } from "../components/common.tsx";
import { FileName } from "../components/file_name.tsx";
import { revealControlCharacters } from "../visible_text.ts";
import { formatLineUrl } from "./line_viewer.tsx";
import { RangePagination, WholeLineLink } from "./viewer_parts.tsx";
import { formatViewerUrl, type SourceLocation } from "./viewer_urls.ts";

/** The element id of the first file on a page, to which the pagination links scroll. */
const PAGE_START_ID = "changes";
const SIGNS: Readonly<Partial<Record<DiffRow["kind"], string>>> = { added: "+", removed: "−", note: "\\" };
const REGULAR_FILE_MODE = "100644";
const MODE_NAMES: Readonly<Record<string, string>> = {
  [REGULAR_FILE_MODE]: "regular",
  "100755": "executable",
  "120000": "symbolic link",
  "160000": "submodule",
};

interface DiffViewerProps {
  readonly source: SourceLocation;
  /** The result of `operations.readDiffView` for `source`. */
  readonly view: DiffView;
}

export function DiffViewer({ source, view }: DiffViewerProps): JSX.Element {
  const { page, pageCount, comment } = view;
  return (
    <div class="diff">
      <div class="viewer card">
        <header class="viewer-header">
          <span>{formatLocalizedCount(view.fileCount, "changed file")}</span>
          <LineCounts {...view} />
          {pageCount > 1 && <span class="size">Page {page} of {pageCount}</span>}
        </header>
        {comment && (
          <pre class="diff-comment">
            {revealControlCharacters(comment.replaceAll("\r\n", "\n"))}
            {view.isCommentTruncated && <a class="whole-line" href={formatLineUrl(source, { unit: "lines" })}>All text</a>}
          </pre>
        )}
        <ChangeList source={source} view={view} />
      </div>
      <div id={PAGE_START_ID} class="diff">
        {view.sections.map((section) => <FileSection key={section.change.number} source={source} section={section} />)}
      </div>
      <RangePagination
        range={{ from: page - 1, size: 1, total: pageCount }}
        formatUrl={(index) => formatViewerUrl(source, { view: "diff", page: index + 1 }, PAGE_START_ID)}
      />
    </div>
  );
}

function formatChangeUrl(source: SourceLocation, change: number, anchor = `change-${change}`): string {
  return formatViewerUrl(source, { view: "diff", change }, anchor);
}

function ChangeList({ source, view: { listedChanges, sections, fileCount } }: DiffViewerProps): JSX.Element {
  const [first, last] = [listedChanges[0].number, listedChanges[listedChanges.length - 1].number];
  const numbersOnPage = new Set(sections.map(({ change }) => change.number));
  const renderListLink = (count: number, noun: string, change: number): Child =>
    count > 0 && <a class="rest" href={formatChangeUrl(source, change, "data")}>{formatLocalizedCount(count, noun)}</a>;
  return (
    <nav class="change-list" aria-label="Changed files">
      {renderListLink(first - 1, "earlier file", first - 1)}
      {listedChanges.map((change) => (
        <a
          key={change.number}
          href={formatChangeUrl(source, change.number)}
          aria-current={numbersOnPage.size < fileCount && numbersOnPage.has(change.number) ? "true" : undefined}
        >
          <ChangeSummary change={change} />
        </a>
      ))}
      {renderListLink(fileCount - last, "later file", last + 1)}
    </nav>
  );
}

function ChangeSummary({ change }: { change: FileChange }): JSX.Element {
  const { path, oldPath, status, isBinary } = change;
  return (
    <>
      <span class="change-path">
        {oldPath !== undefined && (
          <>
            <FileName name={oldPath} />
            {" → "}
          </>
        )}
        {path ? <FileName name={path} /> : <span class="quiet">Unnamed file</span>}
      </span>
      {[status !== "modified" && status, isBinary && "binary", formatModeChange(change)].map((label) =>
        label && <span key={label} class="change-label">{label}</span>
      )}
      <LineCounts {...change} />
    </>
  );
}

function formatModeChange({ oldMode, newMode }: FileChange): string | undefined {
  if (oldMode && newMode) return `mode ${MODE_NAMES[oldMode] ?? oldMode} → ${MODE_NAMES[newMode] ?? newMode}`;
  const mode = oldMode ?? newMode;
  return mode === undefined || mode === REGULAR_FILE_MODE ? undefined : MODE_NAMES[mode] ?? `mode ${mode}`;
}

export function LineCounts({ addedCount, removedCount }: Pick<FileChange, "addedCount" | "removedCount">): JSX.Element {
  return (
    <span class="line-counts">
      {addedCount > 0 && <ins>+{addedCount.toLocaleString("en")}</ins>}
      {removedCount > 0 && <del>−{removedCount.toLocaleString("en")}</del>}
    </span>
  );
}

function FileSection({ source, section }: { source: SourceLocation; section: DiffSection }): JSX.Element {
  const { change, part, partCount, rows } = section;
  return (
    <section id={`change-${change.number}`} class="viewer card">
      <header class="viewer-header">
        <a class="change-link" href={formatChangeUrl(source, change.number)}>
          <ChangeSummary change={change} />
        </a>
        {partCount > 1 && <span class="size">Part {part} of {partCount}</span>}
        <a class="size" href="#data">Files</a>
      </header>
      {rows.length > 0
        ? <table class="lines left-to-right">{rows.map((row) => renderRow(source, row))}</table>
        : <p class="viewer-note">{change.isBinary ? "Binary content is not shown." : "No lines changed."}</p>}
    </section>
  );
}

function renderRow(source: SourceLocation, { kind, text, length, oldLine, newLine, sourceLine }: DiffRow): Child {
  return (
    <tr class={kind}>
      <td class="line-number">{oldLine}</td>
      <td class="line-number">{newLine}</td>
      <td class="sign">{SIGNS[kind]}</td>
      <td class="line-text">
        {revealControlCharacters(text)}
        {text.length < length && (
          <>
            …<WholeLineLink href={formatLineUrl(source, { unit: "characters", line: sourceLine })} length={length} />
          </>
        )}
      </td>
    </tr>
  );
}
