import { WILDCARD_TOPIC } from "../../types.ts";
import { openPrivateFile } from "../../../util/files.ts";
import type { DatabasePaths } from "./database_paths.ts";

/** The number of channels that topics are hashed to. A collision only causes a spurious wake-up. */
const CHANNEL_COUNT = 128;
/** Above this number of channels, a process watches only `ALL_COMMITS_CHANNEL`. */
const MAX_WATCHED_CHANNELS = 8;
const ALL_COMMITS_CHANNEL = "all";
const NOTIFICATION_BYTE = new Uint8Array(1);

/**
 * `matchesTopic` tests whether a topic maps to the notified channel. It is omitted when watching `ALL_COMMITS_CHANNEL`.
 */
type ChannelListener = (matchesTopic?: (topic: string) => boolean) => void;

/** Notifies other processes of a commit by writing one byte to a channel file that they watch. */
export class FileChangeNotifier {
  readonly #paths: DatabasePaths;
  readonly #directory: string;
  readonly #onNotification: ChannelListener;
  readonly #watchers = new Map<string, Deno.FsWatcher>();

  constructor(paths: DatabasePaths, onNotification: ChannelListener) {
    this.#paths = paths;
    this.#directory = `${paths.runtimeDirectory}/bells`;
    this.#onNotification = onNotification;
  }

  notifyTopics(topics: Iterable<string>): void {
    const channels = new Set<string>();
    for (const topic of topics) channels.add(getTopicChannel(topic));
    for (const channel of channels.add(ALL_COMMITS_CHANNEL)) {
      try {
        this.#notifyChannel(channel);
      } catch { /* The commit succeeded, and the listener's periodic poll detects it. */ }
    }
  }

  watchTopic(topic: string): void {
    if (this.#watchers.has(ALL_COMMITS_CHANNEL)) return;
    const topicChannel = topic === WILDCARD_TOPIC ? ALL_COMMITS_CHANNEL : getTopicChannel(topic);
    if (this.#watchers.has(topicChannel)) return;
    const channel = this.#watchers.size < MAX_WATCHED_CHANNELS ? topicChannel : ALL_COMMITS_CHANNEL;
    try {
      // Watch the directory, because a watch on a file is lost when the file is recreated.
      const watcher = Deno.watchFs(this.#createChannelDirectory(channel), { recursive: false });
      // Close redundant watchers: Deno matches each event against every watcher, at about 12 system calls each.
      const replacesWatchers = channel === ALL_COMMITS_CHANNEL && this.#watchers.size > 0;
      if (replacesWatchers) this.unwatchAll();
      this.#watchers.set(channel, watcher);
      this.#consumeEvents(channel, watcher);
      // An event may have been pending on a closed watcher.
      if (replacesWatchers) this.#onNotification();
    } catch { /* The periodic poll detects changes and retries the watch. */ }
  }

  unwatchAll(): void {
    for (const watcher of this.#watchers.values()) watcher.close();
    this.#watchers.clear();
  }

  async #consumeEvents(channel: string, watcher: Deno.FsWatcher): Promise<void> {
    try {
      for await (const { kind } of watcher) {
        if (kind === "remove" || kind === "rename") break;
        if (kind !== "access") {
          this.#onNotification(
            this.#watchers.has(ALL_COMMITS_CHANNEL) ? undefined : (topic) => getTopicChannel(topic) === channel,
          );
        }
      }
    } catch { /* The next `watchTopic` call recreates the watcher. */ }
    if (this.#watchers.get(channel) === watcher) this.#watchers.delete(channel);
  }

  #createChannelDirectory(channel: string): string {
    const directory = `${this.#directory}/${channel}`;
    this.#paths.createDirectory(directory);
    return directory;
  }

  /** Closes the file after each write, because macOS and Windows report a write only on close. */
  #notifyChannel(channel: string): void {
    using file = this.#openChannelFile(channel);
    file.writeSync(NOTIFICATION_BYTE);
  }

  /** Creates the channel file even if it has no watcher, because a failed open costs more than a write. */
  #openChannelFile(channel: string): Deno.FsFile {
    try {
      return openPrivateFile(`${this.#directory}/${channel}/bell`);
    } catch {
      return openPrivateFile(`${this.#createChannelDirectory(channel)}/bell`);
    }
  }
}

function getTopicChannel(topic: string): string {
  let hash = 0;
  for (let i = 0; i < topic.length; i++) hash = (hash * 31 + topic.charCodeAt(i)) % CHANNEL_COUNT;
  return String(hash);
}
