import { openPrivateFile } from "../../../util/files.ts";
import { encodeUtf8 } from "../../../util/utf8.ts";
import type { CommitBatch } from "../../commit_batch.ts";
import { parseHead } from "../../head_record.ts";
import type { ReadCache } from "../../read_cache.ts";

/**
 * The log is truncated at `file` bytes. Above `backlog` unread bytes or `line` bytes per entry, reading KV is faster.
 */
const MAX_LOG_BYTES = { file: 256 * 1024, backlog: 48 * 1024, line: 8 * 1024 } as const;
/** An entry that matches no cache versionstamp, which makes readers reload from KV. */
const GAP_MARKER = "\n";

const decoder = new TextDecoder();

/**
 * A commit log that updates the caches of the processes that share a database file, saving each a read before its
 * commit. Each line is one commit, tab-separated: the head's old and new versionstamps, the head, and each key with its
 * value. The log is best-effort, since KV still checks the head's versionstamp. Requires the file lock.
 */
export class CacheUpdateLog {
  readonly #path: string;
  #file: Deno.FsFile;
  #endOffset = 0;

  constructor(path: string) {
    this.#path = path;
    this.#file = openPrivateFile(path);
  }

  /** Reopens `#path`, after the file has been deleted or replaced. */
  reopen(): void {
    const file = openPrivateFile(this.#path);
    this.#file.close();
    [this.#file, this.#endOffset] = [file, 0];
  }

  clear(): void {
    this.#file.truncateSync();
    this.#endOffset = this.#file.seekSync(0, Deno.SeekMode.Start);
  }

  /**
   * Applies the entries appended since the last call to `cache`. Returns false unless they form a chain from its
   * versionstamp.
   */
  replayEntries(cache: ReadCache | undefined): boolean {
    const start = this.#endOffset;
    const length = (this.#endOffset = this.#file.seekSync(0, Deno.SeekMode.End)) - start;
    if (!cache || length < 0 || length > MAX_LOG_BYTES.backlog) return false;
    if (length === 0) return true;
    const bytes = new Uint8Array(length);
    this.#file.seekSync(start, Deno.SeekMode.Start);
    this.#file.readSync(bytes);
    const lines = decoder.decode(bytes).split("\n");
    if (lines.pop() !== "") return false;
    const commits = lines.map((line) => line.split("\t"));
    const [, after, head] = commits[commits.length - 1];
    const isChain = commits.every(([before], i) => before === (i > 0 ? commits[i - 1][1] : cache.versionstamp));
    // A line truncated by a kill or a full disk is merged with the next line. If its head is intact, the versionstamp
    // check detects the stale cache.
    if (!isChain || !head?.endsWith("}")) return false;
    for (const fields of commits) {
      for (let i = 3; i < fields.length; i += 2) cache.update(fields[i], fields[i + 1] || undefined);
    }
    cache.versionstamp = after;
    cache.head = parseHead(head);
    return true;
  }

  appendEntry(before: string | null, after: string, head: string, { writes }: CommitBatch): void {
    let line = `${before}\t${after}\t${head}`;
    for (const [id, { text = "" }] of writes) if ((line += `\t${id}\t${text}`).length > MAX_LOG_BYTES.line) break;
    try {
      if (this.#endOffset > MAX_LOG_BYTES.file) this.clear();
      this.#endOffset += this.#file.writeSync(encodeUtf8(line.length > MAX_LOG_BYTES.line ? GAP_MARKER : `${line}\n`));
    } catch { /* The commit succeeded, and the next writer's versionstamp check detects it. */ }
  }

  close(): void {
    this.#file.close();
  }
}
