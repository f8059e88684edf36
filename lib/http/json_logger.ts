const FLUSH_DELAY_MS = 100;
/** Further lines are dropped while stderr is not being read, so that a full pipe cannot block mail delivery. */
const MAX_BUFFERED_LINES = 10_000;

/** Writes JSON lines to stderr. Callers must not pass message bodies or tokens. */
export class JsonLogger {
  #lines: string[] = [];
  #writing: Promise<void> = Promise.resolve();

  write(fields: Readonly<Record<string, unknown>>): void {
    if (this.#lines.length >= MAX_BUFFERED_LINES) return;
    this.#lines.push(JSON.stringify({ time: new Date(), ...fields }));
    if (this.#lines.length === 1) setTimeout(() => this.flush(), FLUSH_DELAY_MS);
  }

  flush(): Promise<void> {
    return this.#writing = this.#writing.then(async () => {
      const bytes = new TextEncoder().encode(this.#lines.splice(0).map((line) => `${line}\n`).join(""));
      for (let written = 0; written < bytes.length;) written += await Deno.stderr.write(bytes.subarray(written));
    }).catch(() => {});
  }
}
