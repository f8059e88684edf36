/** Deno KV's limits, minus the capacity reserved for the head record, and the store's timeouts and intervals. */

export const MAX_VALUE_BYTES = 65_536;
export const MAX_KEY_BYTES = 2_048;
export const MAX_KEYS_PER_GET = 10;
export const MAX_LIST_BATCH = 1_000;
export const COMMIT_LIMITS = { mutations: 990, bytes: 780_000, keyBytes: 78_000 } as const;

/** The timeout of a store call. Only a suspended process or a lost connection reaches it. */
export const STORE_TIMEOUT_MS = 8_000;
/** The interval at which the head is polled, in case a change notification is lost. */
export const RECHECK_INTERVAL_MS = 3_000;
/** The poll interval on a hosted database while there are only background listeners. */
export const IDLE_RECHECK_INTERVAL_MS = 120_000;
/** The timeout after which a call to a hosted database is resent. */
export const RESEND_TIMEOUT_MS = 3_000;
/** The timeout for acquiring the file lock when closing the database. */
export const CLOSE_LOCK_TIMEOUT_MS = 400;
/** The maximum number of topics in the head. A process that has missed more calls all of its listeners. */
export const MAX_RECENT_TOPICS = 128;
/** The maximum number of writers whose latest commit the head of a hosted database records. */
export const MAX_RECENT_WRITERS = 32;
/** The maximum number of keys to prefetch for a batch. */
export const MAX_PREFETCH_KEYS = 400;
/** How long after its last use a key is prefetched from a hosted database, which bills each read. */
export const PREFETCH_TTL_MS = 60_000;
/** The capacity in characters of each of the read cache's two generations. */
export const CACHE_GENERATION_CHARS = 1_000_000;
/** How long opening a file waits for a rewrite. Less than `STORE_TIMEOUT_MS`, so that the error names the rewrite. */
export const REWRITE_TIMEOUT_MS = 7_000;

export const COMPACTION_LIMITS = {
  /** The number of free pages that one step removes. The step's WAL must fit in the space reserve. */
  pagesPerStep: 512,
  scrubMsPerStep: 20,
  /** The pause between steps, in which other writers get the lock. */
  pauseMs: 10,
  /** The number of consecutive blocked steps after which compaction stops. */
  blockedSteps: 20,
  /** Up to this size of kept records, a file is rewritten in one transaction while other processes wait. */
  sharedRewriteBytes: 64 * 2 ** 20,
} as const;

/** The reserve has room to checkpoint a full WAL, which is about 5 MB. A database under `minDatabaseBytes` has none. */
export const SPACE_RESERVE = { bytes: 8 * 2 ** 20, minDatabaseBytes: 2 * 2 ** 20 } as const;
