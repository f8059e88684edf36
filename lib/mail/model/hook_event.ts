import type { ApiError } from "./chat_activity.ts";
import type { EditedFile } from "./edits/chat_edits.ts";

/** The events that only update a chat's activity. `failure` is the end of a turn by an API error. */
export const ACTIVITY_EVENTS = ["busy", "idle", "failure"] as const;
export const HOOK_EVENTS = [
  "start",
  "prompt",
  "edit",
  "tool",
  "stop",
  "end",
  "registered",
  ...ACTIVITY_EVENTS,
] as const;

export interface HookEvent {
  readonly event: typeof HOOK_EVENTS[number];
  readonly conversation: string;
  /** The id of the client process, by which the client's server looks up the conversation. */
  readonly clientProcess?: string;
  /** Whether clearing or compacting caused this `start` or `end` event. The chat then keeps its name. */
  readonly continues?: boolean;
  /** Whether the user wrote the prompt, as opposed to a wake. */
  readonly human?: boolean;
  /** For `registered`: the name in the registration result, as `project/name` if the chat has a project. */
  readonly name?: string;
  /** For `edit`: the files that the pending edit modifies. */
  readonly files?: readonly EditedFile[];
  /** Whether the client accepts an edit warning only after the edit. */
  readonly warnsLater?: boolean;
  /** Whether the client queues a wake until the turn ends. If so, no wake is sent during a turn. */
  readonly queuesWakes?: boolean;
  /** For `failure`: the class of the error. */
  readonly error?: ApiError;
  /** The git branch of the client's working directory: `null` if there is none, absent if the directory is unknown. */
  readonly branch?: string | null;
  /** Set if no hook of the client reports the start of a turn, so that the chat's activity is unknown. */
  readonly omitsTurnStart?: boolean;
  /** The wake budget. Set only if the hook may continue a turn. */
  readonly wakeBudget?: number;
}
