/** Renders JSON, a query's result or a table, with breadcrumbs and pagination. */
import type { Child, PropsWithChildren } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { isArrayNode, isStringNode, type JsonNode, parseJsonTree, unquoteJsonString } from "../../data/json/tree.ts";
import { alignOffset, MAX_LINE_CHARS } from "../../data/views/line_excerpts.ts";
import type { PageRange } from "../../data/views/line_view.ts";
import type { MailboxClient } from "../../operations/mailbox_client.ts";
import { operations } from "../../operations/operations.ts";
import { AppError } from "../../util/app_error.ts";
import { FileName } from "../components/file_name.tsx";
import {
  formatMemberLabel,
  FULL_VIEW_LIMITS,
  getContainerValues,
  JsonTable,
  JsonTreeView,
} from "../components/json_tree_view.tsx";
import { revealBidiOverrides } from "../visible_text.ts";
import { formatPageRange, RangePagination } from "./viewer_parts.tsx";
import { formatValueUrl, type ValueLocation } from "./viewer_urls.ts";

interface ViewerFrameProps {
  readonly location: ValueLocation;
  /** The label of each step of `location.path`. */
  readonly labels: readonly string[];
  readonly range: PageRange;
  /** The unit of `range`. */
  readonly noun: string;
  readonly note?: string;
}

/** Renders the value at `location`, from the member or character `from`. */
export async function renderJsonViewer(client: MailboxClient, location: ValueLocation, from: number): Promise<Child> {
  const { id, file, query } = location;
  const { kind, text, note } = await client.call(operations.readMessageData, { id, file, query });
  return renderValue(location, parseJsonTree(kind === "json" ? text : JSON.stringify(text)), [], from, note);
}

/** Renders a table's rows from the index `from`, or the row or cell at `location.path`. */
export async function renderTableViewer(client: MailboxClient, location: ValueLocation, from: number): Promise<Child> {
  const { id, file, path = [] } = location;
  const rowIndex = path.at(0);
  const { keys, rows, range, note } = await client.call(operations.readTableView, {
    id,
    file,
    from: rowIndex === undefined ? from : rowIndex || 0,
    rowLimit: rowIndex === undefined ? FULL_VIEW_LIMITS.rows : 1,
  });
  if (rowIndex !== undefined) {
    if (rowIndex !== range.from || rows.length === 0) throw createUnknownPathError(path);
    return renderValue(location, { keys, values: rows[0] }, [String(rowIndex)], from, note);
  }
  return (
    <ViewerFrame location={location} labels={[]} range={range} noun="row" note={note}>
      {rows.length === 0 ? <p class="viewer-note">The table has no rows.</p> : (
        <JsonTable
          rows={rows.map((values) => ({ keys, values }))}
          columns={keys}
          start={range.from}
          formatRowLabel={String}
          limits={FULL_VIEW_LIMITS}
          location={location}
        />
      )}
    </ViewerFrame>
  );
}

/** `root` is the value after the first `rootLabels.length` steps of `location.path`. */
function renderValue(
  location: ValueLocation,
  root: JsonNode,
  rootLabels: readonly string[],
  from: number,
  note: string | undefined,
): Child {
  const { path = [] } = location;
  const labels = [...rootLabels];
  let value = root;
  for (const index of path.slice(rootLabels.length)) {
    if (typeof value === "string" || getContainerValues(value)[index] === undefined) throw createUnknownPathError(path);
    labels.push(formatMemberLabel(value, index));
    value = getContainerValues(value)[index];
  }
  const frame = { location, labels, note };
  if (typeof value === "string") {
    const text = isStringNode(value) ? unquoteJsonString(value) : value;
    return (
      <ViewerFrame {...frame} range={{ from, size: MAX_LINE_CHARS, total: text.length }} noun="character">
        <pre>{revealBidiOverrides(text.slice(alignOffset(text, from), alignOffset(text, from + MAX_LINE_CHARS)))}</pre>
      </ViewerFrame>
    );
  }
  const range = { from, size: FULL_VIEW_LIMITS.rows, total: getContainerValues(value).length };
  return (
    <ViewerFrame {...frame} range={range} noun={isArrayNode(value) ? "item" : "field"}>
      <JsonTreeView tree={value} limits={FULL_VIEW_LIMITS} location={location} from={from} />
    </ViewerFrame>
  );
}

function ViewerFrame(
  { location, labels, range, noun, note, children }: PropsWithChildren<ViewerFrameProps>,
): JSX.Element {
  const { query, file = "data", path = [] } = location;
  const formatAncestorUrl = (depth: number): string => formatValueUrl({ ...location, path: path.slice(0, depth) });
  return (
    <>
      {note && <p class="quiet">{revealBidiOverrides(note)}</p>}
      <div class="data card">
        <nav class="trail" aria-label="Path">
          <a href={formatAncestorUrl(0)}>
            <FileName name={query ? "result" : file} />
          </a>
          {labels.map((label, index) => (
            <a key={index} href={formatAncestorUrl(index + 1)}>
              <bdi>{label}</bdi>
            </a>
          ))}
          <span class="size">{formatPageRange(range, noun)}</span>
        </nav>
        {children}
      </div>
      <RangePagination range={range} formatUrl={(from) => formatValueUrl(location, from)} />
    </>
  );
}

function createUnknownPathError(path: readonly number[]): AppError {
  return new AppError("not_found", `The data has no such part: path "${path.join(".")}" does not exist.`);
}
