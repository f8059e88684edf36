/** The part of the message page that shows its data or a file: selects the viewer, and renders its toolbar. */
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { QUERY_HELP } from "../../data/query/help.ts";
import type { DataSourceFormat } from "../../data/source.ts";
import { isDiffFile } from "../../data/views/diff_detection.ts";
import type { LineSelector } from "../../data/views/line_view.ts";
import { operations } from "../../operations/operations.ts";
import { toAppError } from "../../util/app_error.ts";
import { Icon, type IconName } from "../components/icons.tsx";
import { type PageContext, parseIntegerParameter } from "../page_context.ts";
import { formatPageUrl } from "../urls.ts";
import { revealControlCharacters } from "../visible_text.ts";
import { DiffViewer } from "./diff_viewer.tsx";
import { renderJsonViewer, renderTableViewer } from "./json_viewer.tsx";
import { formatLineUrl, LineViewer } from "./line_viewer.tsx";
import { formatViewerUrl, SELECTED_LINE_ID, type SourceLocation } from "./viewer_urls.ts";

const LINE_UNITS = ["lines", "matches", "characters"] as const;
const FORMAT_LABELS = { json: "Data", table: "Table", diff: "Diff" } as const;

const FIELDS = {
  query: {
    icon: "data",
    input: {
      placeholder: "Query, such as .rows | filter(.amount > 100)",
      "aria-label": "Query the data",
      title: QUERY_HELP,
    },
  },
  grep: { icon: "search", input: { placeholder: "Find lines, such as error|fail", "aria-label": "Find lines" } },
  line: { input: { placeholder: "Go to line", "aria-label": "Go to line", type: "number", min: 1, required: true } },
} satisfies Record<string, { icon?: IconName; input: object }>;

interface DataSectionProps {
  readonly source: SourceLocation;
  readonly kind: DataSourceFormat["kind"];
  /** Rendered above the toolbar, so that a link to the section shows it too. */
  readonly header?: Child;
}

interface RenderedViewer {
  readonly content: Child;
  /** The source's format. It is `text` if no other viewer applies. */
  readonly format: DataSourceFormat["kind"] | "diff";
}

/** Renders the viewer that the URL selects. An error replaces only the viewer, so that its fields stay editable. */
export async function renderDataSection(pageContext: PageContext, props: DataSectionProps): Promise<Child> {
  const { source, kind, header } = props;
  const { grep } = pageContext.query;
  const query = pageContext.query.query?.trim();
  const unit = query ? undefined : getLineUnit(pageContext.query);
  const { content, format } = await renderViewer(pageContext, props, query, unit).catch((error): RenderedViewer => ({
    content: <Problem>{toAppError(error).message}</Problem>,
    format: kind,
  }));
  const isText = unit !== undefined || (format === "text" && !query);
  // A message's JSON data is stored as one line, so only a file has a text view.
  const hasTextView = source.file !== undefined || kind === "text" || isText;
  return (
    <section id="data" aria-label="Data">
      {header}
      <div class="tools">
        {format !== "text" && hasTextView && (
          <nav class="choices" aria-label="View">
            <a href={formatViewerUrl(source, {})} aria-current={isText ? undefined : "page"}>{FORMAT_LABELS[format]}</a>
            <a href={formatLineUrl(source, { unit: "lines" })} aria-current={isText ? "page" : undefined}>Text</a>
          </nav>
        )}
        {(query || (kind !== "text" && !isText)) && <ToolField source={source} name="query" value={query} />}
        {hasTextView && <ToolField source={source} name="grep" value={grep} />}
        {isText && <ToolField source={source} name="line" grep={grep} />}
        {query && <a class="button" href={formatPageUrl("download", { ...source, query })}>Download the result</a>}
        <a class="button" href={formatPageUrl("download", { ...source })}>{query ? "Download all" : "Download"}</a>
      </div>
      {content}
    </section>
  );
}

/** Returns the unit of the line viewer, or `undefined` if the URL does not select that viewer. */
function getLineUnit({ view, line, grep }: PageContext["query"]): LineSelector["unit"] | undefined {
  const unit = LINE_UNITS.find((unit) => unit === view) ??
    (line ? "lines" : grep === undefined ? undefined : "matches");
  return unit === "matches" && !grep ? "lines" : unit;
}

async function renderViewer(
  pageContext: PageContext,
  { source, kind }: DataSectionProps,
  query: string | undefined,
  unit: LineSelector["unit"] | undefined,
): Promise<RenderedViewer> {
  const { mailboxClient, query: parameters } = pageContext;
  const getInteger = (name: string): number | undefined => parseIntegerParameter(parameters, name);
  if (query || (kind !== "text" && !unit)) {
    const location = { ...source, query, path: parameters.path ? parameters.path.split(".").map(Number) : [] };
    const render = kind === "table" && !query ? renderTableViewer : renderJsonViewer;
    return { content: await render(mailboxClient, location, getInteger("from") ?? 0), format: kind };
  }

  async function renderLines(): Promise<RenderedViewer> {
    const selector = {
      unit: unit ?? "lines",
      grep: parameters.grep,
      line: getInteger("line"),
      from: getInteger("from"),
    };
    const view = await mailboxClient.call(operations.readLineView, { ...source, ...selector });
    const format = kind === "text" && view.isDiff ? "diff" : kind;
    return { content: <LineViewer source={source} selector={selector} view={view} />, format };
  }

  // Without a diff's extension, only the content shows whether the source is a diff.
  const lines = unit || (parameters.view !== "diff" && !isDiffFile(source.file)) ? await renderLines() : undefined;
  if (lines && (unit || lines.format !== "diff")) return lines;
  const view = await mailboxClient.call(operations.readDiffView, {
    ...source,
    page: getInteger("page"),
    change: getInteger("change"),
  });
  if (!("parseError" in view)) {
    return { content: <DiffViewer source={source} view={view} />, format: "diff" };
  }
  const { content } = lines ?? await renderLines();
  return {
    content: (
      <>
        <Problem>{`${view.parseError} It is shown as text.`}</Problem>
        {content}
      </>
    ),
    format: "text",
  };
}

function Problem({ children }: { children: string }): JSX.Element {
  return <p class="problem" role="alert">{revealControlCharacters(children)}</p>;
}

/** A form with the one field `name`. `grep` is submitted with it, so that the matches stay highlighted. */
function ToolField(
  { source, name, value, grep }: { source: SourceLocation; name: keyof typeof FIELDS; value?: string; grep?: string },
): JSX.Element {
  const field = FIELDS[name];
  return (
    <form
      class="field"
      data-field={name}
      action={`${formatPageUrl("message")}#${name === "line" ? SELECTED_LINE_ID : "data"}`}
    >
      {"icon" in field && <Icon name={field.icon} />}
      {Object.entries({ ...source, grep }).map(([name, value]) =>
        value ? <input key={name} type="hidden" name={name} value={value} /> : null
      )}
      <input {...field.input} name={name} value={value} autocapitalize="off" spellcheck={false} />
    </form>
  );
}
