import { raw } from "hono/html";
import type { JSX } from "hono/jsx/jsx-runtime";
import { parseJsonTree } from "../../data/json/tree.ts";
import { isDiffFile } from "../../data/views/diff_detection.ts";
import type { MessageView } from "../../mail/views/message_view.ts";
import { formatDiffHtml } from "../markdown.ts";
import { formatValueUrl } from "../viewers/viewer_urls.ts";
import { revealBidiOverrides } from "../visible_text.ts";
import { getTextPreview } from "./excerpt.tsx";
import { Icon } from "./icons.tsx";
import { JsonTreeView, PREVIEW_VIEW_LIMITS } from "./json_tree_view.tsx";

/** Renders the start of a message's data or only file, with a link to its viewer. */
export function DataPreview(
  { message: { id, data, data_outline, files } }: { message: MessageView },
): JSX.Element | null {
  const content = data ?? data_outline;
  if (content === undefined) return null;
  const isDiff = typeof content === "string" && isDiffFile(files?.find(({ is_data }) => is_data)?.name, content);
  return (
    <div class="data">
      {typeof content === "object"
        ? <JsonTreeView tree={parseJsonTree(content.$json)} limits={PREVIEW_VIEW_LIMITS} location={{ id }} />
        : isDiff
        ? <pre class="diff-text">{raw(formatDiffHtml(formatTextPreview(content)))}</pre>
        : <pre>{revealBidiOverrides(formatTextPreview(content))}</pre>}
      <a class="data-footer" href={formatValueUrl({ id })}>
        <Icon name="data" /> Open the {isDiff ? "diff" : "data"}
      </a>
    </div>
  );
}

function formatTextPreview(text: string): string {
  return getTextPreview(text) === text ? text : `${getTextPreview(text)} …`;
}
