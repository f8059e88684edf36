import { ENTRY_POINTS, getEntryPointUrl } from "../program.ts";

/** Loads the reader on first use, because most chats never read data. */
export function loadDataReader(): Promise<typeof import("./reader.ts")> {
  return import(getEntryPointUrl(ENTRY_POINTS.reader));
}
