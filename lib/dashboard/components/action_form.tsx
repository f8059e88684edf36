import type { PropsWithChildren } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { formatPageUrl, type QueryParameters } from "../urls.ts";

/** Renders a button that posts `fields` to the form handler `name`. */
export function ActionForm(
  { name, fields, children }: PropsWithChildren<{ name: string; fields: QueryParameters }>,
): JSX.Element {
  return (
    <form method="post" action={formatPageUrl(name)}>
      {Object.entries(fields).map(([field, value]) => <input key={field} type="hidden" name={field} value={value} />)}
      <button class="button" type="submit">{children}</button>
    </form>
  );
}
