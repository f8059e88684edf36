/** The data of a message, a file or a document. */
export interface Payload {
  kind: "json" | "text";
  /** For `json`: compact and well-formed. Long integers, `1.0`, `-0` and key order are preserved from the input. */
  text: string;
  /** Frees `text` after it has been stored. Defined only if a server tracks the payload's memory. */
  release?(): void;
}
