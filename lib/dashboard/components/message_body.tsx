import { raw } from "hono/html";
import type { JSX } from "hono/jsx/jsx-runtime";
import { formatPageUrl } from "../urls.ts";
import { renderMarkdown } from "../markdown.ts";
import { containsDiff } from "../bare_diffs.ts";
import { revealBidiOverrides } from "../visible_text.ts";
import { getTextPreview } from "./excerpt.tsx";

interface MessageBodyProps {
  readonly message: { readonly id: number; readonly text: string; readonly text_chars?: number };
  /** Whether to render all of `message.text` instead of its first lines. */
  readonly isExpanded?: boolean;
}

/** Renders a message's text as Markdown, with links to the complete text and to its source. */
export function MessageBody({ message: { id, text, text_chars }, isExpanded }: MessageBodyProps): JSX.Element {
  const visibleText = isExpanded ? text : getTextPreview(text);
  const isTruncated = visibleText.length < (text_chars ?? text.length);
  const html = renderMarkdown(visibleText);
  return (
    <>
      {html
        ? <div class="text markdown">{raw(html)}</div>
        : visibleText && <p class="text">{revealBidiOverrides(visibleText)}{isTruncated && " …"}</p>}
      {(isTruncated || html) && (
        <p class="more">
          {isTruncated && <a href={formatPageUrl("message", { id })}>Read all of it</a>}
          {html && <a class="quiet" href={formatPageUrl("message", { id, source: 1 })}>Source</a>}
        </p>
      )}
    </>
  );
}

/** Returns the classes for showing `text` unformatted. A text with a diff runs left to right, like the diff's signs. */
export function getTextClass(text: string): string {
  return containsDiff(text) ? "text left-to-right" : "text";
}
