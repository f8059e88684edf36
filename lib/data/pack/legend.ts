/** The prefix that identifies packed text. No valid JSON starts with it. */
export const LEGEND_PREFIX = "Packed JSON";

/** The legend's sentence for each feature of the format. A legend includes only the features that its text uses. */
const FEATURE_DESCRIPTIONS = {
  table: "Under N rows: columns, each line is an object.",
  marked: "Cells skip marked columns.",
  constant: "a=x: in all rows.",
  heading: "#a: see # line above.",
  subheading: "##a: see ## line above.",
  named: "a?: named if present.",
  nested: "a.b: nested.",
  empty: "Empty cell: absent.",
  irregular: "=x: whole item.",
} as const;

export type PackFeature = keyof typeof FEATURE_DESCRIPTIONS;

/** Returns the first line of packed text, which describes `usedFeatures`. */
export function formatLegend(usedFeatures: ReadonlySet<string>): string {
  const sentences = Object.entries(FEATURE_DESCRIPTIONS).filter(([feature]) => usedFeatures.has(feature)).map((
    [, sentence],
  ) => sentence);
  return [`${LEGEND_PREFIX}, quotes optional.`, ...sentences].join(" ");
}
