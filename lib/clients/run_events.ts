/** The client-independent events of a run. Each run adapter parses its client's output into them. */

/** The cause of a failed model request or run. For `unknown`, the failure is classified by its error message. */
export type FailureCause =
  | "authentication"
  | "billing"
  | "network"
  | "provider_unavailable"
  | "sandbox_unavailable"
  | "unsupported_version"
  | "conversation_not_found"
  | "unknown";

export interface StartedEvent {
  readonly type: "started";
  /** The id with which the client resumes this conversation. */
  readonly conversationId: string;
}

/** Assistant text. The answer is all such text of a run, in order. */
export interface TextEvent {
  readonly type: "text";
  readonly text: string;
  /** Appends `text` to the previous text without a separator: a stream delta, or output after the token limit. */
  readonly isContinuation?: boolean;
}

export interface ToolCallEvent {
  readonly type: "tool_call";
  /** The client's name for the tool. */
  readonly tool: string;
  readonly kind: "read" | "search" | "edit" | "command" | "mail" | "other";
  /** The path, pattern or command line. Never file contents. */
  readonly target?: string;
}

export interface UsageEvent {
  readonly type: "usage";
  /** The scope of the usage counts: one model request, this run cumulatively, or all runs of the conversation. */
  readonly scope: "request" | "run" | "conversation";
  readonly tokens?: number;
  readonly costUsd?: number;
}

/** A model request was rejected because of the account's rate limit or usage limit. */
export interface RateLimitedEvent {
  readonly type: "rate_limited";
  readonly message: string;
  /** Epoch milliseconds at which the limit resets, if the client reports it. */
  readonly resetsAt?: number;
  /** Set if a plan quota or daily quota is exhausted, so that an immediate retry would also fail. */
  readonly isQuotaExhausted?: boolean;
  /** Set if the client retries the request automatically. Otherwise the run has terminated. */
  readonly willRetry?: boolean;
}

export interface FailedEvent {
  readonly type: "failed";
  readonly cause: FailureCause;
  /** The client's error text. */
  readonly message: string;
  /** The remediation text, if the adapter has a more specific one than the default for `cause`. */
  readonly remediation?: string;
  /** Set if the client retries the request automatically. Otherwise the run has failed, regardless of its exit code. */
  readonly willRetry?: boolean;
}

/** The model's turn has ended, so the reply can be sent before the client exits. Follows the final usage event. */
export interface CompletedEvent {
  readonly type: "completed";
  /** The reason that the model's answer is incomplete, such as "it reached its output token limit". */
  readonly incompleteReason?: string;
}

export type RunEvent =
  | StartedEvent
  | TextEvent
  | ToolCallEvent
  | UsageEvent
  | RateLimitedEvent
  | FailedEvent
  | CompletedEvent;

/** Holds the parsing state of one client process. */
export interface RunOutputParser<Output = never> {
  /** Parses one JSON line of stdout. */
  parseOutput(output: Output): RunEvent[];
  /** Parses one line of stderr, or one non-JSON line of stdout. */
  parseLogLine?(line: string): RunEvent[];
  /** Called once the process has exited without a `completed` event. */
  parseExit?(exitCode: number): RunEvent[];
}
