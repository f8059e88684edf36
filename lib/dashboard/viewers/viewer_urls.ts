import { formatPageUrl, type QueryParameters } from "../urls.ts";

/** Identifies a message's data, or one of its files. */
export interface SourceLocation {
  readonly id: number;
  readonly file?: string;
}

/** Identifies a value by its source or query result, and by the `path` of member indexes from the root. */
export interface ValueLocation extends SourceLocation {
  readonly query?: string;
  readonly path?: readonly number[];
}

/** The element id of the selected line, to which a link scrolls. */
export const SELECTED_LINE_ID = "selected";

/** Returns the URL of the message page that shows the source with `parameters`, scrolled to the element `anchor`. */
export function formatViewerUrl({ id, file }: SourceLocation, parameters: QueryParameters, anchor = "data"): string {
  return `${formatPageUrl("message", { id, file, ...parameters })}#${anchor}`;
}

export function formatValueUrl(location: ValueLocation, from?: number): string {
  return formatViewerUrl(location, { query: location.query, path: location.path?.join("."), from });
}
