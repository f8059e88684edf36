// The comparison chart. It has its own background, so that it is legible in any page colour scheme.
import { formatNumber } from "./metrics.ts";

/** The figures that are drawn, by name, with a note on how to read each. */
const PANELS = {
  "Send to noticed, p50": "lower is better",
  "Start to initialized": "lower is better",
  "Sends by one chat": "higher is better",
  "Sends by 8 processes": "higher is better",
  "Best concurrent rate": "higher is better; ours over HTTP, peers over stdio",
  "Memory for 3 chats, PSS alone": "lower is better",
};

const MARGIN = 24;
const PANEL_WIDTH = 420;
const LABEL_WIDTH = 190;
const BAR_WIDTH = 160;
const HEADING_HEIGHT = 44;
const ROW_HEIGHT = 24;

const STYLE = `
  text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
  .heading { font-size: 15px; font-weight: 600 }
  .note { font-size: 12px; fill: #59636e }
  text.ours { font-weight: 600 }
  rect { fill: #9aa4af }
  rect.ours { fill: #0969da }
  rect.card { fill: #ffffff; stroke: #d1d9e0 }
  @media (prefers-color-scheme: dark) {
    text { fill: #f0f6fc }
    .note { fill: #9198a1 }
    rect { fill: #656c76 }
    rect.ours { fill: #4493f8 }
    rect.card { fill: #0d1117; stroke: #3d444d }
  }
`;

/** An SVG with a panel of bars for each compared figure that the run has, or undefined if it has none. */
export function renderChart(figures) {
  const rows = Object.keys(PANELS)
    .map((name) => figures.filter((figure) => figure.name === name && figure.column))
    .filter((row) => row.length > 0);
  if (rows.length === 0) return undefined;

  const panelHeight = HEADING_HEIGHT + Math.max(...rows.map((row) => row.length)) * ROW_HEIGHT + MARGIN;
  const width = 2 * (MARGIN + PANEL_WIDTH);
  const height = MARGIN + Math.ceil(rows.length / 2) * panelHeight;
  const formatPanelPosition = (index) =>
    `${MARGIN + index % 2 * PANEL_WIDTH} ${MARGIN + Math.floor(index / 2) * panelHeight}`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    `<title>mcpmessage side by side</title>`,
    `<style>${STYLE}</style>`,
    `<rect class="card" x="0.5" y="0.5" width="${width - 1}" height="${height - 1}" rx="8"/>`,
    ...rows.flatMap((
      row,
      index,
    ) => [`<g transform="translate(${formatPanelPosition(index)})">`, ...renderPanel(row), "</g>"]),
    "</svg>\n",
  ].join("\n");
}

function renderPanel(row) {
  const [{ name, unit }] = row;
  const longest = Math.max(...row.map(({ value }) => value));
  const bars = row.flatMap(({ column, value }, index) => {
    const y = HEADING_HEIGHT + index * ROW_HEIGHT;
    const length = Math.max(1, Math.round(value / longest * BAR_WIDTH));
    const style = column.startsWith("mcpmessage") ? ` class="ours"` : "";
    return [
      `<text${style} y="${y + 13}">${column}</text>`,
      `<rect${style} x="${LABEL_WIDTH}" y="${y}" width="${length}" height="16" rx="2"/>`,
      `<text${style} x="${LABEL_WIDTH + length + 6}" y="${y + 13}">${formatNumber(value)}</text>`,
    ];
  });
  return [
    `<text class="heading" y="14">${name}</text>`,
    `<text class="note" y="32">${unit}, ${PANELS[name]}</text>`,
    ...bars,
  ];
}
