import type { Payload } from "./payload.ts";

/**
 * The unparsed data of a large request. This object holds the only reference to the text, so a send that then waits for
 * its reply does not keep the text in memory.
 */
export class Upload {
  /** True if the data is an object or an array, and `text` is its JSON. Otherwise the data is a string. */
  readonly isContainer: boolean;
  #text: string;
  readonly #onReleased: () => void;

  constructor(text: string, isContainer: boolean, onReleased: () => void) {
    this.#text = text;
    this.isContainer = isContainer;
    this.#onReleased = onReleased;
  }

  /** Moves the text into a payload that `parse` creates. Can be called only once. */
  toPayload(parse: (text: string) => Payload): Payload {
    const payload: Payload = {
      ...parse(this.#text),
      release: () => {
        payload.text = "";
        this.#onReleased();
      },
    };
    this.#text = "";
    return payload;
  }
}
