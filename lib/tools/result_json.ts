/** `JSON.stringify` for results, which writes `{ $json: text }` as that text, unchanged. */
export function stringifyResult(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if ("$json" in value) return String(value.$json);
  if (Array.isArray(value)) return `[${value.map(stringifyResult).join(",")}]`;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${stringifyResult(field)}`).join(",")}}`;
}
