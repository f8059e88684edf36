import type { JSX } from "hono/jsx/jsx-runtime";

/** SVG stroke paths for a 24x24 view box. */
const ICON_PATHS = {
  overview: "M4 4h7v9H4zM14 4h6v5h-6zM14 12h6v8h-6zM4 16h7v4H4z",
  timeline: "M3 12h4l3-7 4 14 3-7h4",
  inbox: "M4 13 6.5 5h11l2.5 8v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  request: "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17zM12 7.5V12l3 2",
  runs: "M7 4.5v15L19.5 12z",
  chats: "M3 4.5h13v9H8l-3 3v-3H3zM19 9h2v9h-2v2.5L16 18h-6v-1.5",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  reply: "M9 6 4 11l5 5M4 11h10a6 6 0 0 1 6 6v1",
  check: "m5 12.5 4.5 4.5L19 7.5",
  data: "M4 5h16v14H4zM4 10h16M10 10v9",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  bell: "M6 16.5V11a6 6 0 0 1 12 0v5.5l1.5 1.5h-15zM10 21h4",
  alert: "M12 4 3 19.5h18zM12 10v4.5M12 17v.1",
} as const;

export type IconName = keyof typeof ICON_PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={ICON_PATHS[name]} />
    </svg>
  );
}
