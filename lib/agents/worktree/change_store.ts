/** Stores changes, and whether each was applied, in private files that depend on no repository. */
import { Buffer } from "node:buffer";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createPrivateDirectory } from "../../util/files.ts";
import type { Change } from "./change.ts";

/** Writing a receipt is the commit point of a transaction. */
export interface ApplyReceipt {
  readonly state: "applied" | "reverted";
  readonly transactionId: string;
}

export function saveChange(stateDirectory: string, id: string, change: Change): void {
  writeRecord(getRecordPath(stateDirectory, id, "change"), change);
}

export function loadChange(stateDirectory: string, id: string): Change | undefined {
  return readRecord(getRecordPath(stateDirectory, id, "change"));
}

/** Also deletes the record of whether the change was applied. */
export function deleteChange(stateDirectory: string, id: string): void {
  const paths = (["change", "receipt"] as const).map((kind) => getRecordPath(stateDirectory, id, kind));
  for (const path of [...paths, ...paths.map(getTemporaryPath)]) rmSync(path, { force: true });
}

export function listChangeIds(stateDirectory: string): string[] {
  const directory = join(stateDirectory, "changes");
  const names = existsSync(directory) ? readdirSync(directory) : [];
  return names.flatMap((name) => name.match(/.*(?=\.change$)/) ?? []).map(decodeURIComponent);
}

export function saveReceipt(stateDirectory: string, id: string, receipt: ApplyReceipt): void {
  writeRecord(getRecordPath(stateDirectory, id, "receipt"), receipt);
}

export function loadReceipt(stateDirectory: string, id: string): ApplyReceipt | undefined {
  return readRecord(getRecordPath(stateDirectory, id, "receipt"));
}

function getRecordPath(stateDirectory: string, id: string, kind: "change" | "receipt"): string {
  return join(stateDirectory, "changes", `${encodeURIComponent(id)}.${kind}`);
}

/** The name is fixed, so that the file of a killed writer is replaced or deleted later. A record has one writer. */
function getTemporaryPath(path: string): string {
  return `${path}.tmp`;
}

/** Replaces `path` atomically and durably. The format is one line of JSON, then the byte arrays that it refers to. */
export function writeRecord(path: string, record: object): void {
  const chunks: Uint8Array[] = [];
  let offset = 0;
  // `JSON.stringify` would expand a Buffer through `toJSON` before it calls a replacer.
  function extractBytes(value: unknown): unknown {
    if (value instanceof Uint8Array) {
      chunks.push(value);
      return { byteRange: [offset, offset += value.length] };
    }
    if (Array.isArray(value)) return value.map(extractBytes);
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, extractBytes(field)]));
  }
  const header = JSON.stringify(extractBytes(record));
  createPrivateDirectory(dirname(path));
  const temporaryPath = getTemporaryPath(path);
  try {
    writeFileSync(temporaryPath, Buffer.concat([Buffer.from(`${header}\n`), ...chunks]), { mode: 0o600, flush: true });
    Deno.renameSync(temporaryPath, path);
  } finally {
    rmSync(temporaryPath, { force: true });
  }
  if (Deno.build.os === "windows") return;
  using directory = Deno.openSync(dirname(path));
  directory.syncSync();
}

/** Returns undefined if `path` does not exist. */
export function readRecord<Value>(path: string): Value | undefined {
  if (!existsSync(path)) return undefined;
  const bytes = Deno.readFileSync(path);
  const bodyOffset = bytes.indexOf(0x0a) + 1;
  const body = bytes.subarray(bodyOffset);
  const header = new TextDecoder().decode(bytes.subarray(0, bodyOffset));
  return JSON.parse(header, (_key, value) => value?.byteRange ? body.subarray(...value.byteRange) : value);
}
