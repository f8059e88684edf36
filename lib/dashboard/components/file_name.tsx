import type { JSX } from "hono/jsx/jsx-runtime";
import { revealControlCharacters } from "../visible_text.ts";

/** Renders a path from left to right. Each segment is isolated, so that the extension is last in any script. */
export function FileName({ name }: { name: string }): JSX.Element {
  const segments = revealControlCharacters(name).split(/([/.])/);
  return (
    <bdi class="file-name" dir="ltr">
      {segments.map((segment, index) => /[^ -~]/.test(segment) ? <bdi key={index} dir="ltr">{segment}</bdi> : segment)}
    </bdi>
  );
}
