/** Keeps the end of a stream's text, in bounded memory. */
export class OutputTail {
  readonly #maxChars: number;
  #text = "";
  #totalChars = 0;

  constructor(maxChars: number) {
    this.#maxChars = maxChars;
  }

  /** Resolves when `stream` has ended or `signal` has aborted. */
  async readStream(stream: ReadableStream<BufferSource>, signal: AbortSignal): Promise<void> {
    const sink = new WritableStream<string>({
      write: (chunk) => {
        this.#totalChars += chunk.length;
        this.#text = (this.#text + chunk).slice(-this.#maxChars);
      },
    });
    await stream.pipeThrough(new TextDecoderStream()).pipeTo(sink, { signal }).catch(() => {});
  }

  /** Returns the retained text, after a line with the number of omitted characters if there are any. */
  getText(): string {
    const omittedChars = this.#totalChars - this.#text.length;
    return (omittedChars > 0 ? `[${omittedChars} earlier characters omitted]\n` : "") + this.#text.toWellFormed();
  }
}
