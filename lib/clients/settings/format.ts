/** A path of object keys and array indexes from the root of a document. */
export type KeyPath = readonly (string | number)[];

/** A settings file format. Both methods throw an error whose message states the cause. */
export interface SettingsFormat {
  parse(text: string): unknown;
  /** Sets `value` at `path`, or removes the entry if `value` is `undefined`. Preserves all other text. */
  set(text: string, path: KeyPath, value: unknown): string;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function getValueAtPath(tree: unknown, path: KeyPath): unknown {
  return path.reduce((node, key) => (node as Record<string | number, unknown> | undefined)?.[key], tree);
}

export function detectLineEnding(text: string): string {
  return text.includes("\r\n") ? "\r\n" : "\n";
}
