/** All user-visible limits. docs/security.md lists them. */

const KIB = 1024;
const MIB = 1024 * KIB;
const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

/** UTF-8 bytes of a message's text. */
export const MAX_TEXT_BYTES = 256 * KIB;
/** UTF-8 bytes of a message's data, an attached file or a document. */
export const MAX_DATA_BYTES = 16 * MIB;
/** Levels of nesting in JSON data. */
export const MAX_JSON_DEPTH = 128;
/** Bytes of one stdio or HTTP request: `MAX_DATA_BYTES` doubled by escaping, plus the other fields. */
export const MAX_REQUEST_BYTES = 34 * MIB;
export const MAX_RECIPIENTS = 200;
export const MAX_NAME_CHARS = 64;
export const MAX_PROJECT_CHARS = 40;
/** Characters of the handover note for the next session that acquires a name. */
export const MAX_NOTE_CHARS = 4_000;
export const MAX_DESCRIPTION_CHARS = 500;
export const MAX_GROUPS = 20;
/** Names that one session can hold concurrently. */
export const MAX_HELD_NAMES = 100;

/** Limits on edit tracking and conflict detection between chats. */
export const EDIT_LIMITS = {
  /** How long a recorded edit can cause a conflict. */
  recentMs: 30 * MINUTE_MS,
  /** Globs in `editing`, counted after brace expansion. */
  globs: 20,
  /** Characters of a glob or file path, relative to the worktree root. */
  pathChars: 300,
  /** Files per patch that are checked for conflicts. */
  files: 100,
  /**
   * Characters of one chat's edit record, so that it fits in one KV value: about 200 files with typical path lengths.
   */
  recordChars: 20_000,
  /** Glob comparison steps per call, which take about 10 ms. */
  steps: 1_000_000,
  /** Overlaps that a result lists per other chat, and chats that a registration result lists. */
  shownOverlaps: 5,
  shownChats: 10,
} as const;

/** Characters of one tool result. Every known client accepts 30,000 without truncation. */
export const MAX_RESULT_CHARS = 24_000;
/** Characters available for a result's body, after reserving 1,000 for the result's other lines. */
export const MAX_RESULT_BODY_CHARS = MAX_RESULT_CHARS - 1_000;
/**
 * Data up to this many characters of compact JSON is shown in full in a message; larger data is shown as an outline.
 */
export const MAX_SHOWN_DATA_CHARS = 12_000;
export const MAX_OUTLINE_CHARS = 2_000;
/** The default and maximum number of messages in one result. */
export const DEFAULT_PAGE_SIZE = 20;
export const MAX_PAGE_SIZE = 200;

/** The maximum wait of one operation, and a tool's default maximum. It is below 60 s, the shortest client timeout. */
export const MAX_WAIT_SECONDS = 50;
/** The maximum value of `--max-wait`. */
export const MAX_CONFIGURABLE_WAIT_SECONDS = 30 * 60;
/** Calls per second for one chat token on one instance. */
export const MAX_CALLS_PER_SECOND = 100;
/** The storage quota of one chat token. */
export const TOKEN_QUOTA = {
  /** Half of `MAX_RECIPIENTS`, so that one token cannot fill a group. */
  names: 100,
  /** How long after its last use a name counts against the quota. Equals `MEMBERSHIP_TTL_MS`. */
  nameInUseMs: 7 * 24 * 60 * 60_000,
  sessions: 400,
  /** The default value. The owner can override it per token. */
  storedBytes: 256 * MIB,
} as const;
/** JSON values in one HTTP request, excluding a send's data. */
export const MAX_REQUEST_VALUES = 100_000;
/** Concurrency and memory limits of one instance, which keep it within the 768 MB of a Deno Deploy app. */
export const IN_FLIGHT_LIMITS = {
  /** Open calls, long polls and streams: in total, per chat token, and reserved per token when the total is reached. */
  calls: 4_000,
  tokenCalls: 400,
  reservedCalls: 20,
  /** Concurrent store calls per chat token. A page of messages uses up to 13 MB before truncation. */
  tokenTransactions: 4,
  /** A request or payload up to this size bypasses the memory limits. */
  smallBytes: 16 * KIB,
  /**
   * A larger payload waits while this many bytes are in memory, in total or per token. One token cannot reach the
   * total.
   */
  bytes: 10 * MIB + MAX_REQUEST_BYTES,
  tokenBytes: 8 * MIB,
  /** The maximum queued bytes per token, and the queue timeout. An attempt by `--remote` times out after 30 s. */
  waitingBytes: 256 * MIB,
  waitMs: 20_000,
  /** The timeout for receiving a large request or sending a large response. */
  transferMs: 120_000,
} as const;
/**
 * The duration of background long polls where they may cost metered reads. The end of a watch is a heartbeat, so
 * `watch` must be well below `INACTIVITY_TIMEOUT_MS`.
 */
export const BACKGROUND_POLL_SECONDS = { watch: 20 * 60, keepAlive: 12 * 60 * 60 } as const;
/** The interval between keep-alive comments on a background long poll, since proxies close idle connections. */
export const KEEP_ALIVE_INTERVAL_MS = 20_000;
/**
 * The time that a `--remote` process has to reconnect after its request is disconnected, and after a server restart.
 */
export const RECONNECT_GRACE_MS = { request: 3_000, restart: 10_000 } as const;
/** Further notifications are suppressed for this long after one is shown, unless the user has read its message. */
export const NOTIFICATION_THROTTLE_MS = 30_000;
/** How long a sender waits for the notifier process, and the timeout after which that process is killed. */
export const NOTIFIER_TIMEOUT_MS = { wait: 2_000, kill: 60_000 } as const;
/** Turns that mail may start in a chat between two user prompts. */
export const DEFAULT_WAKE_BUDGET = 10;
/** The period after which the wake budget resets, for clients whose prompts cannot be observed. */
export const BUDGET_PERIOD_MS = 60 * MINUTE_MS;

/** After this long without a call, a chat is idle, and a session without a process lock counts as disconnected. */
export const INACTIVITY_TIMEOUT_MS = 30 * MINUTE_MS;
/** A chat that is inactive for this long receives no group mail until it is active again. */
export const MEMBERSHIP_TTL_MS = 7 * DAY_MS;
/** How long an idle session stays valid. A named session may be a chat that was left open over a weekend. */
export const IDLE_SESSION_TTL_MS = { named: 7 * DAY_MS, unnamed: DAY_MS, clientProcess: 30 * DAY_MS } as const;
/** The number of a chat's conversations, each started by clearing the previous one, that can be resumed. */
export const MAX_RESUMABLE_CONVERSATIONS = 8;
/** How long a send's `key` deduplicates retries. */
export const IDEMPOTENCY_KEY_TTL_MS = DAY_MS;
/** An unreferenced blob older than this was left by a crash, since no send takes this long. */
export const ORPHAN_BLOB_AGE_MS = 10 * MINUTE_MS;

export const MAX_SEARCH_CHARS = 500;
/** The time limit of a search, after which it returns the position that it reached. */
export const MAX_SEARCH_MS = 2_000;

export const MAX_QUERY_CHARS = 10_000;
export const MAX_QUERY_MS = 2_000;
/** The timeout for starting a query's process and parsing the data. */
export const MAX_PARSE_MS = 20_000;
/** Bytes that a query may allocate, including garbage. */
export const MAX_QUERY_ALLOCATED_BYTES = 192 * MIB;
/** The heap limit of a query's process, including the parsed data. */
export const MAX_QUERY_HEAP_MIB = 288;
/**
 * Data above this size is read by one call at a time, since parsed data uses at least 10 times the memory of its text.
 */
export const LARGE_DATA_BYTES = 1 * MIB;
/** A larger JSON file or table is parsed in a subprocess, since malicious input can take one second per MiB. */
export const MAX_IN_PROCESS_PARSE_BYTES = 64 * KIB;
/** Concurrent queries per process on data of at most `LARGE_DATA_BYTES`. */
export const MAX_SMALL_QUERIES = 2;
/** Queued queries and large reads: per chat token, and for all other callers combined. */
export const MAX_WAITING_QUERIES = 32;

/** Files per message. Their combined size is at most `MAX_DATA_BYTES`. */
export const MAX_FILES = 20;
export const MAX_FILE_NAME_BYTES = 200;
/** Combined characters of the file outlines in one message. */
export const MAX_FILE_OUTLINES_CHARS = 6_000;
/** Characters per page of `grep` matches. It is small because the first few matches are usually sufficient. */
export const MAX_MATCHES_CHARS = 4_000;
/** The largest image that every model API accepts: 5 MB as base64, and pixels per side. */
export const MAX_IMAGE_BYTES = 3_750_000;
export const MAX_IMAGE_PIXELS = 8_000;
/** The timeout for git to list files or produce a diff. */
export const MAX_GIT_MS = 20_000;

/** The lifetimes of the dashboard's one-time login link and of the resulting login. */
export const LOGIN_LINK_TTL_MINUTES = 10;
export const LOGIN_TTL_DAYS = 7;
/** Bytes of one dashboard form: `MAX_TEXT_BYTES` tripled by URL encoding, plus the recipients. */
export const MAX_FORM_BYTES = 4 * MAX_TEXT_BYTES;

/** The lifetimes of OAuth credentials. Each refresh issues a new refresh token with the full lifetime. */
export const OAUTH_TTL_MS = { code: 5 * MINUTE_MS, accessToken: 60 * MINUTE_MS, refreshToken: 90 * DAY_MS } as const;
export const OAUTH_LIMITS = {
  /** Per endpoint and instance: for each chat token, and for all requests that identify none. */
  requestsPerSecond: 20,
  /** Bytes of a request's body, and of its URL. */
  requestBytes: 16 * KIB,
  /** Characters of a client id, which encodes the client's name and redirect URIs. */
  clientIdChars: 2_000,
  clientNameChars: 80,
  grantsPerToken: 50,
  /** The most recent access tokens of a grant that stay valid until they expire. */
  accessTokensPerGrant: 4,
} as const;

/** Dependencies per request, requests per wait, and supervised requests per requester. */
export const MAX_DEPENDENCIES = 50;
export const MAX_AWAITED_REQUESTS = 200;
/** Stall reports per worker and request. They do not count against any quota. */
export const MAX_STALL_REPORTS = 10;
/** Group members that can claim or reject one job. */
export const MAX_JOB_ASSIGNEES = 30;
/** Jobs at the head of a queue that a claim skips because the claiming chat sent or rejected them. */
export const MAX_SKIPPED_JOBS = 1_000;
/** Characters of dependency results shown with a request. The requester's notes have the same limit. */
export const MAX_ASSIGNMENT_CONTEXT_CHARS = 4_000;
/**
 * How long a worker must be stalled before the stall ends a wait or starts a turn. `remoteElapsed` is the part that has
 * already elapsed when a remote worker's stall is detected.
 */
export const STALL_GRACE_MS = { endsWait: 3_000, wakes: 10_000, remoteElapsed: 2_000 } as const;
/** The requester is notified if live chats neither start a request nor make any call for this long. */
export const START_TIMEOUT_MS = 10 * 60_000;
/**
 * How long a job is reserved for members in a long poll before it wakes a member, and the delay before it wakes the
 * next.
 */
export const JOB_WAKE_DELAY_MS = { first: 500, next: 60_000 } as const;

/** The overview's history window, the maximum completions that it counts, and its rows per stage. */
export const OVERVIEW_HISTORY_DAYS = 3;
export const MAX_OVERVIEW_COMPLETIONS = 200;
export const OVERVIEW_ROWS_PER_STAGE = 5;

export const MAX_AGENTS = 100;
/**
 * User-configurable defaults: concurrent runs and runs per hour on one machine, and the maximum depth of an agent
 * chain.
 */
export const DEFAULT_AGENT_LIMITS = { maxRuns: 4, maxPerHour: 30, maxDepth: 2 } as const;
/** The default number of concurrent runs per agent, and the default timeout of a run. */
export const DEFAULT_MAX_PARALLEL = 2;
export const DEFAULT_RUN_SECONDS = 30 * 60;
export const MAX_RUN_SECONDS = 24 * 60 * 60;
/** The longest timer for the end of a pause, because a timer does not advance while the machine sleeps. */
export const PAUSE_RECHECK_INTERVAL_MS = MINUTE_MS;
/** How long an idle supervisor waits for more work while the process that launched it is running. */
export const SUPERVISOR_IDLE_TIMEOUT_MS = 10 * MINUTE_MS;
/** The timeouts for a client to exit after its turn, and to respond to a query such as `--version`. */
export const CLIENT_EXIT_TIMEOUT_MS = 5_000;
export const CLIENT_QUERY_TIMEOUT_MS = 60_000;
/** Timeouts and restart delays for a run whose model requests fail. */
export const OUTAGE_TIMING_MS = {
  /** A request that fails this long after the first failure ends the run. */
  tolerated: 65_000,
  /** How long a client may produce no output after it has announced a retry. */
  silentRetry: 5 * MINUTE_MS,
  /** The minimum and maximum delay before restarting a client that has exhausted its retries. */
  minRestartDelay: 2_000,
  maxRestartDelay: 15_000,
} as const;
/**
 * A longer answer would be truncated in a result, so it is attached as a file, and the reply contains its start and
 * end.
 */
export const INLINE_ANSWER_LIMITS = { maxChars: 22_000, maxBytes: 54_000, startChars: 3_000, endChars: 5_000 } as const;
/** Bytes of each instruction file that are passed to an agent. */
export const MAX_INSTRUCTION_FILE_BYTES = 256 * KIB;
/** Untracked files that are scanned for private keys before a run, shallowest paths first. */
export const MAX_KEY_SEARCH_FILES = 2_000;
/** Links in an editing agent's directory, for clients that need a deny rule per link. */
export const MAX_GUARDED_LINKS = 500;
/** Runs retained in the run log. A follow-up can resume only the conversation of a retained run. */
export const MAX_LOGGED_RUNS = 1_000;
/** Characters of the line that says what a run is doing. */
export const MAX_ACTIVITY_CHARS = 160;
/** Bytes of one run's activity log, and the bytes and files of all of them on one machine. */
export const ACTIVITY_LOG_LIMITS = { runBytes: 256 * KIB, totalBytes: 16 * MIB, files: 1_000 } as const;
/** Runs that one `status --since` reads. */
export const MAX_TOTALLED_RUNS = 20_000;
