import { dirname, extname } from "node:path";
import { AppError, toAppError } from "../../util/app_error.ts";
import { getValueAtPath, isRecord, type KeyPath, type SettingsFormat } from "./format.ts";
import { JSON_FORMAT } from "./json.ts";
import { TEXT_FORMAT } from "./text.ts";
import { TOML_FORMAT } from "./toml.ts";

const BYTE_ORDER_MARK = "\ufeff";
const FORMATS_BY_EXTENSION: Readonly<Record<string, SettingsFormat>> = { ".toml": TOML_FORMAT, ".js": TEXT_FORMAT };

/** A client's settings file, edited in memory until `save` is called. A missing file is treated as empty. */
export class SettingsFile {
  readonly path: string;
  readonly #format: SettingsFormat;
  readonly #byteOrderMark: string;
  readonly #original: string;
  #text: string;
  #tree: unknown;

  /** `content`, if set, is used instead of the file's content on disk. */
  constructor(path: string, content?: string) {
    this.path = path;
    this.#format = FORMATS_BY_EXTENSION[extname(path)] ?? JSON_FORMAT;
    const text = content ?? this.#wrapErrors(() => readText(path));
    this.#byteOrderMark = text.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : "";
    this.#original = this.#text = text.slice(this.#byteOrderMark.length);
    this.#tree = this.#wrapErrors(() => this.#format.parse(this.#text));
    if (!isRecord(this.#tree)) throw this.createError("it does not hold an object");
  }

  get isModified(): boolean {
    return this.#text !== this.#original;
  }

  get text(): string {
    return this.#text;
  }

  get(path: KeyPath): unknown {
    return getValueAtPath(this.#tree, path);
  }

  /** Sets `value` at `path`, or removes the entry if `value` is `undefined`. */
  set(path: KeyPath, value: unknown): void {
    this.#wrapErrors(() => {
      this.#text = this.#format.set(this.#text, path, value);
      this.#tree = this.#format.parse(this.#text);
    });
  }

  /** Replaces the file atomically, or deletes it if the edits have left it empty. */
  save(): void {
    if (!this.isModified) return;
    this.#wrapErrors(() => {
      if (readText(this.path) !== this.#byteOrderMark + this.#original) {
        throw new Error("another program has just changed it");
      }
      this.#write(this.#text, /^(\{\})?$/.test(this.#text.trim()));
    });
  }

  /** Restores the content that the file had before `save`. */
  restore(): void {
    this.#wrapErrors(() => this.#write(this.#original, this.#original === ""));
  }

  #write(text: string, isEmpty: boolean): void {
    if (isEmpty && !Deno.lstatSync(this.path).isSymlink) Deno.removeSync(this.path);
    else writeFileAtomically(this.path, this.#byteOrderMark + text);
  }

  createError(cause: string): AppError {
    return new AppError("bad_settings", `Cannot use ${this.path}: ${cause}. Fix the file and run "mcpmessage setup".`);
  }

  #wrapErrors<T>(step: () => T): T {
    try {
      return step();
    } catch (error) {
      throw this.createError(toAppError(error).message);
    }
  }
}

function readText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(Deno.readFileSync(path));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return "";
    throw error instanceof TypeError ? new Error("it is not saved as UTF-8") : error;
  }
}

/**
 * Writes a temporary file and renames it to `path`. Follows a symlink and preserves the mode; a new file is private.
 */
export function writeFileAtomically(path: string, text: string, mode?: number): void {
  Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  Deno.openSync(path, { append: true, create: true, mode: 0o600 }).close();
  const target = Deno.realPathSync(path);
  const draft = `${target}.${crypto.randomUUID()}.tmp`;
  using file = Deno.openSync(draft, { write: true, createNew: true, mode: 0o600 });
  try {
    Deno.writeTextFileSync(draft, text, { mode: mode ?? Deno.statSync(target).mode ?? undefined });
    file.syncSync();
    Deno.renameSync(draft, target);
  } catch (error) {
    Deno.removeSync(draft);
    throw error;
  }
}
