/**
 * Renders JSON losslessly as a table or tree. The output is bounded by `DataViewLimits`; omitted values become links.
 */
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import {
  isArrayNode,
  isNumberNode,
  isObjectNode,
  isStringNode,
  type JsonNode,
  type JsonObjectNode,
  unquoteJsonString,
} from "../../data/json/tree.ts";
import { truncateText } from "../../mail/model/text.ts";
import { formatValueUrl, type ValueLocation } from "../viewers/viewer_urls.ts";
import { revealBidiOverrides, revealControlCharacters } from "../visible_text.ts";
import { formatLocalizedCount } from "./common.tsx";

export interface DataViewLimits {
  /** The maximum number of members of the root value (`rows`) and of each nested value (`innerRows`). */
  readonly rows: number;
  readonly innerRows: number;
  /** The number of a table's columns that are shown. Each row links to its other fields. */
  readonly columns: number;
  /** The total number of values after which nested containers become links. */
  readonly values: number;
  /** The maximum number of characters of one scalar. */
  readonly chars: number;
}

export const PREVIEW_VIEW_LIMITS: DataViewLimits = { rows: 5, innerRows: 4, columns: 8, values: 40, chars: 80 };
export const FULL_VIEW_LIMITS: DataViewLimits = { rows: 50, innerRows: 10, columns: 100, values: 1_200, chars: 160 };

/** The number of nesting levels that are initially expanded, and that are rendered. */
const DEPTH_LIMITS = { expanded: 1, rendered: 5 } as const;

/** The maximum length of a key as the label of a member, as a column header, and as a column's tooltip. */
const MAX_KEY_CHARS = { member: 240, column: 80, tooltip: 1_000 } as const;

type Container = Exclude<JsonNode, string>;

export function getContainerValues(tree: Container): readonly JsonNode[] {
  return isArrayNode(tree) ? tree : tree.values;
}

export function formatMemberLabel(tree: Container, index: number): string {
  return isArrayNode(tree) ? String(index) : formatKeyLabel(tree.keys[index], index, MAX_KEY_CHARS.member);
}

/** Shortens a key above `maxChars` to its start, end and position, since long keys often share a prefix. */
function formatKeyLabel(key: string, position: number, maxChars: number): string {
  const text = revealControlCharacters(unquoteJsonString(key));
  if (text.length <= maxChars) return text;
  const end = text.slice(truncateText(text, text.length - maxChars / 4).length);
  return `${truncateText(text, maxChars / 4)}…${end} (field ${position + 1})`;
}

function formatContainerSize(tree: Container): string {
  return formatLocalizedCount(getContainerValues(tree).length, isArrayNode(tree) ? "item" : "field");
}

function truncateWithEllipsis(text: string, chars: number): string {
  return text.length > chars ? `${truncateText(text, chars)}…` : text;
}

function getChildLocation(location: ValueLocation, ...indexes: number[]): ValueLocation {
  return { ...location, path: [...location.path ?? [], ...indexes] };
}

/** Returns all keys of `rows` if the rows are objects without duplicate keys that fill more than half of a table. */
function findTableColumns(rows: readonly JsonNode[]): string[] | undefined {
  if (!rows.every(isObjectNode) || rows.some(({ keys }) => new Set(keys).size < keys.length)) return undefined;
  const allKeys = [...new Set(rows.flatMap(({ keys }) => keys))];
  const cellCount = rows.reduce((sum, { keys }) => sum + keys.length, 0);
  return 2 * cellCount > allKeys.length * rows.length ? allKeys : undefined;
}

/** Renders a scalar of at most `maxChars`, or a link to an array or object. */
function renderLeaf(value: JsonNode, location: ValueLocation, maxChars: number): Child {
  if (typeof value !== "string") {
    if (getContainerValues(value).length > 0) {
      return <a class="size" href={formatValueUrl(location)}>{formatContainerSize(value)}</a>;
    }
    return <span class="literal">{isArrayNode(value) ? "[]" : "{}"}</span>;
  }
  const text = isStringNode(value) ? unquoteJsonString(value) : value;
  const kind = isStringNode(value) ? "string" : isNumberNode(value) ? "number" : "literal";
  const element = <bdi class={kind}>{revealBidiOverrides(truncateWithEllipsis(text, maxChars))}</bdi>;
  return text.length > maxChars ? <a href={formatValueUrl(location)}>{element}</a> : element;
}

interface JsonTableProps {
  readonly rows: readonly JsonObjectNode[];
  /** The keys of all columns, as JSON strings. */
  readonly columns: readonly string[];
  /** The index of `rows[0]` in the value at `location`. */
  readonly start: number;
  readonly formatRowLabel: (index: number) => string;
  readonly limits: DataViewLimits;
  readonly location: ValueLocation;
}

export function JsonTable({ rows, columns, start, formatRowLabel, limits, location }: JsonTableProps): JSX.Element {
  const shownColumns = columns.slice(0, limits.columns);
  const hiddenCount = columns.length - shownColumns.length;
  const alignments = shownColumns.map((key) =>
    rows.some(({ keys, values }) => keys.includes(key) && isNumberNode(values[keys.indexOf(key)])) ? "right" : undefined
  );
  return (
    <div class="scroll" tabindex={0}>
      <table>
        <tr>
          <td />
          {shownColumns.map((key, i) => (
            <th key={key} scope="col" class={alignments[i]}>
              <bdi
                class="header-label"
                title={key.length > MAX_KEY_CHARS.column ? formatKeyLabel(key, i, MAX_KEY_CHARS.tooltip) : undefined}
              >
                {formatKeyLabel(key, i, MAX_KEY_CHARS.column)}
              </bdi>
            </th>
          ))}
          {hiddenCount > 0 && <td class="quiet">{formatLocalizedCount(hiddenCount, "more column")}</td>}
        </tr>
        {rows.map(({ keys, values }, row) => (
          <tr key={row}>
            <th scope="row">
              <bdi class="header-label">{formatRowLabel(start + row)}</bdi>
            </th>
            {shownColumns.map((key) => keys.indexOf(key)).map((index, i) => (
              <td key={i} class={alignments[i]}>
                {index >= 0 && renderLeaf(values[index], getChildLocation(location, start + row, index), limits.chars)}
              </td>
            ))}
            {hiddenCount > 0 && <td>{renderLeaf(rows[row], getChildLocation(location, start + row), limits.chars)}</td>}
          </tr>
        ))}
      </table>
    </div>
  );
}

/** Renders the members of `tree`, starting at the index `from`. */
export function JsonTreeView(
  { tree, limits, location, from = 0 }: {
    tree: JsonNode;
    limits: DataViewLimits;
    location: ValueLocation;
    from?: number;
  },
): JSX.Element {
  let remainingValues = limits.values;

  function renderMember(label: string, value: JsonNode, valueLocation: ValueLocation, depth: number): Child {
    const key = <bdi class="key">{label}</bdi>;
    if (
      typeof value === "string" || getContainerValues(value).length === 0 || remainingValues <= 0 ||
      depth >= DEPTH_LIMITS.rendered
    ) {
      return <li class="leaf">{key} {renderLeaf(value, valueLocation, limits.chars)}</li>;
    }
    return (
      <li>
        <details open={depth < DEPTH_LIMITS.expanded}>
          <summary>
            {key} <span class="size">{formatContainerSize(value)}</span>
          </summary>
          {renderContainer(value, valueLocation, 0, limits.innerRows, depth + 1)}
        </details>
      </li>
    );
  }

  function renderContainer(
    value: Container,
    valueLocation: ValueLocation,
    start: number,
    limit: number,
    depth: number,
  ): Child {
    const rows = getContainerValues(value).slice(start, start + limit);
    const remainingCount = getContainerValues(value).length - start - rows.length;
    const columns = isArrayNode(value) || rows.length > 1 ? findTableColumns(rows) : undefined;
    remainingValues -= rows.length * (1 + Math.min(columns?.length ?? 0, limits.columns));
    return (
      <>
        {columns
          ? (
            <JsonTable
              rows={rows.filter(isObjectNode)}
              columns={columns}
              start={start}
              formatRowLabel={(index) => formatMemberLabel(value, index)}
              limits={limits}
              location={valueLocation}
            />
          )
          : (
            <ul>
              {rows.map((row, i) =>
                renderMember(
                  formatMemberLabel(value, start + i),
                  row,
                  getChildLocation(valueLocation, start + i),
                  depth,
                )
              )}
            </ul>
          )}
        {remainingCount > 0 && (
          <a
            class="rest"
            href={formatValueUrl(
              valueLocation,
              depth > 0 || limits === PREVIEW_VIEW_LIMITS ? undefined : start + limit,
            )}
          >
            {remainingCount.toLocaleString("en")} more
          </a>
        )}
      </>
    );
  }

  const isLeaf = typeof tree === "string" || getContainerValues(tree).length === 0;
  return (
    <div class="tree">
      {isLeaf
        ? <p>{renderLeaf(tree, location, limits.chars)}</p>
        : renderContainer(tree, location, from, limits.rows, 0)}
    </div>
  );
}
