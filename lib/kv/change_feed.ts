import { decodeUtf8 } from "../util/utf8.ts";
import { FileChangeNotifier } from "./backends/file/file_change_notifier.ts";
import type { SharedDatabaseFile } from "./backends/file/shared_database_file.ts";
import { HeadWatcher } from "./backends/remote/head_watcher.ts";
import type { KvConnection } from "./connection.ts";
import { HEAD_KEY, type HeadRecord, parseHead } from "./head_record.ts";
import { RECHECK_INTERVAL_MS } from "./limits.ts";
import { type ListenOptions, WILDCARD_TOPIC } from "./types.ts";

/**
 * Dispatches head changes to this process's listeners. The source is one `kv.watch` stream or, for a file, where
 * `kv.watch` misses other processes' commits, a `FileChangeNotifier`.
 */
export class ChangeFeed {
  /** The number of the latest commit that was dispatched to listeners. */
  lastSeenCommit = 0;
  readonly #connection: KvConnection;
  readonly #file: SharedDatabaseFile | undefined;
  readonly #fileNotifier: FileChangeNotifier | undefined;
  readonly #listeners = new Map<string, Set<() => void>>();
  /** The unsubscribe functions of the foreground listeners. */
  readonly #foregroundListeners = new Set<() => void>();
  readonly #closed = new AbortController();
  #headWatcher: HeadWatcher | undefined;
  #recheckTimer: ReturnType<typeof setInterval> | undefined;
  #isPolling = false;
  #isPollRequested = false;

  constructor(connection: KvConnection, file: SharedDatabaseFile | undefined) {
    this.#connection = connection;
    this.#file = file;
    this.#fileNotifier = file &&
      new FileChangeNotifier(file.paths, (matchesTopic) => this.#onFileNotification(matchesTopic));
  }

  listen(topic: string, listener: () => void, { background }: ListenOptions = {}): () => void {
    const listeners = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, listeners.add(listener));
    this.#fileNotifier?.watchTopic(topic);
    if (this.#recheckTimer === undefined) {
      this.#recheckTimer = setInterval(() => this.#recheckHead(), RECHECK_INTERVAL_MS);
      if (!this.#file) {
        this.#headWatcher = new HeadWatcher(this.#connection, (head) => this.#observeHead(head), this.#closed.signal);
      }
    }
    const removeListener = (): void => {
      this.#foregroundListeners.delete(removeListener);
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(topic);
    };
    if (!background) this.#foregroundListeners.add(removeListener);
    return removeListener;
  }

  /** Notifies the listeners in all processes of a commit by this process. */
  publishTopics(head: HeadRecord, topics: ReadonlySet<string>): void {
    this.#fileNotifier?.notifyTopics(topics);
    this.#observeHead(head);
  }

  close(): void {
    this.#closed.abort();
    clearInterval(this.#recheckTimer);
    this.#fileNotifier?.unwatchAll();
  }

  #observeHead(head: HeadRecord): void {
    const previousCommit = this.lastSeenCommit;
    if (head.commits <= previousCommit) return;
    this.lastSeenCommit = head.commits;
    if (this.#listeners.size === 0) return;
    if (head.forgotten > previousCommit) return this.#callListeners([...this.#listeners.keys()]);
    this.#callListeners([
      WILDCARD_TOPIC,
      ...head.recent.filter(([, commit]) => commit > previousCommit).map(([topic]) => topic),
    ]);
  }

  #callListeners(topics: readonly string[]): void {
    for (const topic of topics) for (const listener of [...this.#listeners.get(topic) ?? []]) listener();
  }

  /** Channels stay watched between long polls, until a notification arrives while there are no listeners. */
  #onFileNotification(matchesTopic: ((topic: string) => boolean) | undefined): void {
    if (this.#listeners.size === 0) return this.#fileNotifier?.unwatchAll();
    if (!matchesTopic) return void this.#pollHead();
    // Channel collisions are rare, so call the matching listeners without reading the head.
    this.#callListeners([...this.#listeners.keys()].filter(matchesTopic));
  }

  #recheckHead(): void {
    if (this.#listeners.size === 0) return;
    for (const topic of this.#listeners.keys()) this.#fileNotifier?.watchTopic(topic);
    if (this.#headWatcher?.checkProgress(this.lastSeenCommit, this.#foregroundListeners.size > 0) ?? true) {
      this.#pollHead();
    }
  }

  async #pollHead(): Promise<void> {
    this.#isPollRequested = true;
    if (this.#isPolling) return;
    this.#isPolling = true;
    try {
      while (this.#isPollRequested && !this.#closed.signal.aborted) {
        this.#isPollRequested = false;
        this.#observeHead(
          parseHead(decodeUtf8((await this.#connection.execute("read", (kv) => kv.get(HEAD_KEY))).value)),
        );
        this.#file?.paths.assertNotReplaced();
      }
    } catch {
      // Call every listener, so that its own read encounters the error and can report it.
      if (!this.#closed.signal.aborted) this.#callListeners([...this.#listeners.keys()]);
    } finally {
      this.#isPolling = false;
    }
  }
}
