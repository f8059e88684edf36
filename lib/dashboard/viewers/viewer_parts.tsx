/** Components that the viewers share. */
import type { JSX } from "hono/jsx/jsx-runtime";
import type { PageRange } from "../../data/views/line_view.ts";
import { formatLocalizedCount, Pagination } from "../components/common.tsx";

/** Formats a range as `51 to 100 of 600 items`, or as `40 items` if there is only one page. */
export function formatPageRange({ from, size, total }: PageRange, noun: string): string {
  const [first, last] = [from + 1, Math.min(total, from + size)].map((number) => number.toLocaleString("en"));
  return `${from > 0 || total > size ? `${first} to ${last} of ` : ""}${formatLocalizedCount(total, noun)}`;
}

/** Renders the links to the other pages of `range`. `formatUrl` receives the index at which a page starts. */
export function RangePagination(
  { range: { from, size, total }, formatUrl }: { range: PageRange; formatUrl: (from: number) => string },
): JSX.Element {
  const hasNext = from + size < total;
  return (
    <Pagination
      links={{
        First: from > size && formatUrl(0),
        Previous: from > 0 && formatUrl(Math.max(0, from - size)),
        Next: hasNext && formatUrl(from + size),
        Last: hasNext && formatUrl(Math.floor((total - 1) / size) * size),
      }}
    />
  );
}

/** Follows a shortened line, and links to all `length` characters of it. */
export function WholeLineLink({ href, length }: { href: string; length: number }): JSX.Element {
  return <a class="whole-line" href={href}>All {formatLocalizedCount(length, "character")}</a>;
}
