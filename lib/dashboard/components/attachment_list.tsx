import type { JSX } from "hono/jsx/jsx-runtime";
import { isReadableFile } from "../../mail/model/file_kind.ts";
import type { FileView } from "../../mail/views/message_view.ts";
import { formatByteSize } from "../../util/format.ts";
import { formatPageUrl } from "../urls.ts";
import { formatValueUrl } from "../viewers/viewer_urls.ts";
import { revealControlCharacters } from "../visible_text.ts";
import { FileName } from "./file_name.tsx";

/** Renders a link for each of `files`, images inline, and the cause of each parse failure. */
export function AttachmentList({ id, files }: { id: number; files: readonly FileView[] }): JSX.Element {
  return (
    <>
      <ul class="files" aria-label="Files">
        {files.map(({ name: file, bytes, kind }) => (
          <li key={file}>
            <a href={isReadableFile({ kind }) ? formatValueUrl({ id, file }) : formatPageUrl("file", { id, file })}>
              {kind === "image" && <img src={formatPageUrl("file", { id, file })} alt="" loading="lazy" />}
              <FileName name={file} /> <span class="quiet">{formatByteSize(bytes)}</span>
            </a>
            {kind === "image" && <a class="download" href={formatPageUrl("download", { id, file })}>Download</a>}
          </li>
        ))}
      </ul>
      {files.map(({ name, kind, note }) =>
        // The note of a table describes a successful parse, and the table viewer shows it.
        note && kind !== "table" && (
          <p key={name} class="parse-error">
            <FileName name={name} /> could not be parsed. {revealControlCharacters(note)}
          </p>
        )
      )}
    </>
  );
}
