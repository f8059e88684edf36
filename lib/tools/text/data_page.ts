import type { DataPage } from "../../data/pagination.ts";
import { wrapInCodeFence } from "./common.ts";

export function formatDataPage({ text, note, cursor }: DataPage): string {
  return [
    note,
    note && text === "" ? "" : wrapInCodeFence(text),
    cursor && `More: repeat this call with cursor "${cursor}".`,
  ]
    .filter(Boolean).join("\n");
}

export function buildDataPageJson({ kind, text, note, cursor }: DataPage): object {
  return { ...kind === "json" ? { value: { $json: text } } : { text }, cursor, note };
}
