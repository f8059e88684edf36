import { runWithTimeout } from "../util/async.ts";
import { decodeUtf8 } from "../util/utf8.ts";
import { FileBackend } from "./backends/file/file_backend.ts";
import { openSharedFile } from "./backends/file/open_shared_file.ts";
import type { SharedDatabaseFile } from "./backends/file/shared_database_file.ts";
import { RemoteBackend } from "./backends/remote/remote_backend.ts";
import { connectRemoteDatabase } from "./backends/remote/remote_connection.ts";
import type { StorageBackend } from "./backends/storage_backend.ts";
import { BatchingReader } from "./batching_reader.ts";
import { ChangeFeed } from "./change_feed.ts";
import { CommitPrecondition } from "./commit_precondition.ts";
import { createDirectConnection, type KvConnection } from "./connection.ts";
import { createReadTimeoutError } from "./errors.ts";
import { GroupCommitWriter } from "./group_commit_writer.ts";
import { HEAD_KEY, parseHead } from "./head_record.ts";
import { STORE_TIMEOUT_MS } from "./limits.ts";
import type { Store } from "./types.ts";

/** Whether a location names a file, rather than `:memory:` or a KV Connect URL. */
export function isFileLocation(location: string): boolean {
  return location !== ":memory:" && !/^https?:\/\//i.test(location);
}

/**
 * Opens `location`: an absolute path, `:memory:`, a KV Connect URL, or `undefined` for the hosting platform's database.
 */
export async function openStore(location: string | undefined): Promise<Store> {
  if (location === ":memory:") return createStore(createDirectConnection(await Deno.openKv(location)));
  if (location === undefined || !isFileLocation(location)) return createStore(await connectRemoteDatabase(location));
  const file = await openSharedFile(location);
  return createStore(createDirectConnection(file.kv), file);
}

export function createStore(connection: KvConnection, file?: SharedDatabaseFile): Store {
  const reader = new BatchingReader(connection);
  const changeFeed = new ChangeFeed(connection, file);
  const backend: StorageBackend = file
    ? new FileBackend(file, reader, changeFeed)
    : new RemoteBackend(connection, reader, changeFeed);
  const writer = new GroupCommitWriter(backend, reader, changeFeed);

  async function readWithTimeout<T>(pendingRead: Promise<T>): Promise<T> {
    try {
      return await runWithTimeout(pendingRead, STORE_TIMEOUT_MS, () => createReadTimeoutError(backend.timeoutMessage));
    } finally {
      file?.paths.assertNotReplaced();
    }
  }

  return {
    transact: (work) => writer.transact(work),
    read: (work) => readWithTimeout(backend.read(work)),
    getBytes: (keys) => readWithTimeout(Promise.all(keys.map((key) => reader.get(key)))),
    listBytes: (prefix, range) => readWithTimeout(reader.list(prefix, range)),
    getLastId: async () => parseHead(decodeUtf8(await readWithTimeout(reader.get(HEAD_KEY)))).lastId,
    isEmpty: async () =>
      (await readWithTimeout(connection.execute("read", (kv) => kv.list({ prefix: [] }, { limit: 1 }).next()))).done ===
        true,
    setPrecondition: (key, value, createError) =>
      readWithTimeout((writer.precondition = new CommitPrecondition(connection, key, value, createError)).refresh()),
    listen: (topic, listener, options) => changeFeed.listen(topic, listener, options),
    async checkHealth(): Promise<void> {
      // Publishing a topic is the smallest change that causes a commit.
      await (writer.isFailing
        ? writer.transact((tx) => tx.publishTopic("health"))
        : readWithTimeout(reader.get(HEAD_KEY)));
    },
    liveness: file?.liveness,
    async deleteAndCompact(deleteRecords, options) {
      if (!file) return await deleteRecords();
      return await (await import("./backends/file/compaction.ts")).deleteAndCompact(file, deleteRecords, options);
    },
    close(): void {
      writer.close();
      changeFeed.close();
      (file ?? connection).close();
    },
  };
}
