/** Renders a page of a text's numbered lines, or of the lines that match a pattern. */
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { LineRow, LineSelector, LineView } from "../../data/views/line_view.ts";
import { formatLocalizedCount } from "../components/common.tsx";
import { FileName } from "../components/file_name.tsx";
import { revealControlCharacters } from "../visible_text.ts";
import { formatPageRange, RangePagination, WholeLineLink } from "./viewer_parts.tsx";
import { formatViewerUrl, SELECTED_LINE_ID, type SourceLocation } from "./viewer_urls.ts";

const UNIT_NOUNS = { lines: "line", matches: "matching line", characters: "character" } as const;

interface LineViewerProps {
  readonly source: SourceLocation;
  readonly selector: LineSelector;
  readonly view: LineView;
}

/** Returns the URL of the page that `selector` selects in `source`. */
export function formatLineUrl(source: SourceLocation, { unit, grep, line, from }: LineSelector): string {
  const anchor = unit === "lines" && line !== undefined ? SELECTED_LINE_ID : undefined;
  return formatViewerUrl(source, { view: unit, grep, line, from }, anchor);
}

export function LineViewer(props: LineViewerProps): JSX.Element {
  const { source, selector: { unit, grep, line }, view: { rows, range, lineCount, isDiff } } = props;
  return (
    <>
      {line !== undefined && line > lineCount && (
        <p class="problem" role="alert">
          There is no line {line.toLocaleString("en")}: the text has {formatLocalizedCount(lineCount, "line")}.
        </p>
      )}
      <div class="viewer card">
        <header class="viewer-header">
          <FileName name={source.file ?? "data"} />
          <span class="size">{formatPageRange(range, UNIT_NOUNS[unit])}</span>
          {unit !== "matches" && <MatchNavigation {...props} />}
        </header>
        {rows.length === 0
          ? (
            <p class="viewer-note">
              {lineCount === 0 ? "The text is empty." : `No match in ${formatLocalizedCount(lineCount, "line")}.`}
            </p>
          )
          : (
            <table class={isDiff ? "lines left-to-right" : "lines"}>
              {rows.map((row, index) => renderRow(props, row, index > 0 && rows[index - 1].number < row.number - 1))}
            </table>
          )}
      </div>
      <RangePagination
        range={range}
        formatUrl={(from) =>
          formatLineUrl(source, { unit, grep, from, line: unit === "characters" ? line : undefined })}
      />
    </>
  );
}

function MatchNavigation({ source, selector: { grep }, view: { matches } }: LineViewerProps): JSX.Element | null {
  if (!matches) return null;
  const renderLink = (label: string, line: number | undefined): Child =>
    line !== undefined && <a href={formatLineUrl(source, { unit: "lines", grep, line })}>{label}</a>;
  return (
    <nav class="more" aria-label="Matches">
      {renderLink("Previous match", matches.previousLine)}
      {renderLink("Next match", matches.nextLine)}
      <a href={formatLineUrl(source, { unit: "matches", grep })}>
        {formatLocalizedCount(matches.count, UNIT_NOUNS.matches)}
      </a>
    </nav>
  );
}

function renderRow(
  { source, selector: { unit, grep }, view }: LineViewerProps,
  row: LineRow,
  isAfterGap: boolean,
): Child {
  const { number: line, parts, start, end, length } = row;
  const href = formatLineUrl(source, { unit: "lines", grep, line });
  const renderMatch = (text: string): Child =>
    unit === "matches"
      ? (
        <a href={href} tabindex={-1}>
          <mark>{text}</mark>
        </a>
      )
      : <mark>{text}</mark>;
  const isSelected = unit === "lines" && line === view.selectedLine;
  return (
    <tr id={isSelected ? SELECTED_LINE_ID : undefined} class={isAfterGap ? "after-gap" : undefined}>
      <td class="line-number">
        <a href={href}>{line}</a>
      </td>
      <td class="line-text">
        {start > 0 && "…"}
        {parts.map(revealControlCharacters).map((text, index) => index % 2 === 1 ? renderMatch(text) : text)}
        {end < length && "…"}
        {end - start < length && unit !== "characters" && (
          <WholeLineLink
            href={formatLineUrl(source, { unit: "characters", grep, line, from: start || undefined })}
            length={length}
          />
        )}
      </td>
    </tr>
  );
}
