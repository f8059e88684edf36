import { SCAN_PAGE_SIZE } from "../../kv/pagination.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { indexUpTo } from "../storage/bulk_indexes.ts";
import type { Mailbox } from "../storage/mailbox.ts";
import { createBadExportError } from "./fields.ts";
import {
  createEmptyCounts,
  type ExportLine,
  getKindName,
  parseHeader,
  parseLine,
  type RecordCounts,
} from "./format.ts";
import { ImportLock } from "./import_lock.ts";
import type { ProgressCallback, RestoreStep } from "./kind.ts";
import { type KindName, listRecordKinds } from "./kinds.ts";
import { readLines } from "./lines.ts";

export interface ImportResult extends RecordCounts {
  readonly last_id: number;
}

/** The error codes that indicate invalid line content, and not a store failure. */
const LINE_ERROR_CODES = ["bad_export", "invalid_json", "too_deep", "too_large", "value_too_large"];

/** Imports `source` into an empty mailbox. On failure, deletes all imported records. */
export async function importMailbox(
  mailbox: Mailbox,
  source: AsyncIterable<Uint8Array>,
  onProgress?: ProgressCallback,
): Promise<ImportResult> {
  using lock = new ImportLock(mailbox);
  await lock.acquire();
  let imported: ImportResult;
  try {
    await lock.clear();
    imported = await new ExportLoader(mailbox, lock, onProgress).load(readLines(source));
    await indexUpTo(lock.guardedMailbox, imported.last_id);
  } catch (error) {
    const { code, message } = toAppError(error);
    if (code === "import_replaced") throw error;
    const outcome = await lock.clear().then(() => lock.finish(0)).then(
      () => "Nothing was imported, and the mailbox is empty.",
      () => 'The mailbox cannot be used until "import" has run again.',
    );
    throw new AppError(code, `${message} ${outcome}`);
  }
  await lock.finish(imported.last_id);
  return imported;
}

/** Validates the order and counts of the lines, and stores them in batches of `SCAN_PAGE_SIZE`. */
class ExportLoader {
  readonly #mailbox: Mailbox;
  readonly #lock: ImportLock;
  readonly #onProgress: ProgressCallback | undefined;
  readonly #counts = createEmptyCounts();
  readonly #pendingSteps: { readonly number: number; readonly restore: RestoreStep }[] = [];
  readonly #importers = new Map<KindName, (line: ExportLine) => RestoreStep | Promise<RestoreStep>>();
  #lastId: number | undefined;
  #hasEndLine = false;

  constructor(mailbox: Mailbox, lock: ImportLock, onProgress: ProgressCallback | undefined) {
    this.#mailbox = mailbox;
    this.#lock = lock;
    this.#onProgress = onProgress;
  }

  async load(lines: AsyncIterable<string>): Promise<ImportResult> {
    let number = 0;
    for await (const text of lines) {
      number++;
      if (text.trim() === "") continue;
      const restore = await this.#read(text).catch(createLineErrorHandler(number));
      if (restore && this.#pendingSteps.push({ number, restore }) === SCAN_PAGE_SIZE) await this.#flush();
    }
    if (this.#lastId === undefined) throw createBadExportError("The file is empty.");
    if (!this.#hasEndLine) {
      throw createBadExportError('The export was cut short: it lacks its "end" line. Use a complete copy.');
    }
    await this.#flush();
    return { ...this.#counts, last_id: this.#lastId };
  }

  async #read(text: string): Promise<RestoreStep | undefined> {
    if (this.#hasEndLine) throw createBadExportError('It comes after the "end" line. Import one export alone.');
    if (this.#lastId !== undefined) return await this.#prepareRestoreStep(parseLine(text), this.#lastId);
    const { format, last_id } = parseHeader(text);
    this.#lastId = last_id;
    const transfer = { mailbox: this.#mailbox, format, lastId: last_id, onProgress: this.#onProgress };
    for (const [name, kind] of listRecordKinds()) this.#importers.set(name, kind.import(transfer));
  }

  #prepareRestoreStep(line: ExportLine, lastId: number): RestoreStep | Promise<RestoreStep> | undefined {
    if ("id" in line && line.id > lastId) {
      throw createBadExportError(`#${line.id} is past the export's last id, ${lastId}.`);
    }
    if (line.type === "mcpmessage") throw createBadExportError("A second export starts here. Import one export alone.");
    if (line.type !== "end") {
      this.#counts[getKindName(line)]++;
      return this.#importers.get(getKindName(line))?.(line);
    }
    for (const [kind] of listRecordKinds()) {
      if (line[kind] === this.#counts[kind]) continue;
      throw createBadExportError(`It counts ${line[kind]} ${kind}, but the file has ${this.#counts[kind]}.`);
    }
    this.#hasEndLine = true;
  }

  /** The writer runs transactions in the order in which they were started, and commits them together. */
  async #flush(): Promise<void> {
    const running = this.#pendingSteps.splice(0).map(({ number, restore }) =>
      this.#lock.run(restore).catch(createLineErrorHandler(number))
    );
    for (const outcome of await Promise.allSettled(running)) if (outcome.status === "rejected") throw outcome.reason;
  }
}

function createLineErrorHandler(number: number): (error: unknown) => never {
  return (error) => {
    const { code, message } = toAppError(error);
    throw LINE_ERROR_CODES.includes(code) ? createBadExportError(`Line ${number}: ${message}`) : error;
  };
}
