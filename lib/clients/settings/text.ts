import type { SettingsFormat } from "./format.ts";

/** The format of a fully managed file, such as a plugin. The field `text` holds the whole content. */
export const TEXT_FORMAT: SettingsFormat = {
  parse: (text) => text ? { text } : {},
  set: (_text, _path, value) => String(value ?? ""),
};
