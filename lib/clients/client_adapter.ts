import type { Environment } from "../util/environment.ts";
import type { ApiError } from "../mail/model/chat_activity.ts";
import type { HookEvent } from "../mail/model/hook_event.ts";
import type { ShellKind } from "../util/shell.ts";

/** The name under which this server is registered in client settings. */
export const SERVER_NAME = "mcpmessage";

/** Starts a turn in an idle conversation of the client that runs this server. */
export interface ClientWaker {
  /** Whether the client may drop a wake prompt silently. If so, a pending wake must expire. */
  readonly mayDrop: boolean;
  wake(prompt: string, conversation: string | undefined): Promise<void>;
}

/** The properties of the client that started a stdio server. */
export interface ClientTraits {
  /** An id of the client process, which its server and its hooks compute identically. */
  readonly clientProcess?: string;
  /** The conversation id from the environment. An id that a hook reports takes precedence. */
  readonly conversation?: string;
  /** Whether one server serves several conversations, so that each call must identify its chat. */
  readonly isSharedServer: boolean;
  readonly waker?: ClientWaker;
  /** For a shared server: returns the conversation id of `call`, and the call's arguments without that id. */
  parseCall?(call: ToolCall): { readonly conversation: unknown; readonly args?: ToolCall["arguments"] };
  /** The mcpmessage plugin in the client, which forwards hook events to the server and delivers wakes. */
  readonly plugin?: { readonly socket: string; readonly hooks: HookAdapter };
  /** Whether a hook records the client's working directory before each call that can name the chat. */
  readonly recordsWorkingDirectory?: boolean;
}

/** A tool call as the client sends it. */
export interface ToolCall {
  readonly name: string;
  readonly arguments?: Readonly<Record<string, unknown>>;
  readonly _meta?: Readonly<Record<string, unknown>>;
}

/** The JSON object that a client writes to a hook's stdin. */
export type HookInput = Readonly<Record<string, unknown>>;

/** The hook protocol of one client. */
export interface HookAdapter {
  /** Maps the client's event names to `HookEvent` types. Other events are ignored. */
  readonly events: Readonly<Record<string, HookEvent["event"]>>;
  /** Returns the event name, for a client that does not send `hook_event_name`. */
  getEventName?(input: HookInput): string;
  /** Whether the client queues a wake until the turn ends, and delivers the wake even if the mail has been read. */
  readonly queuesWakes?: boolean;
  /** Whether `input` comes from this client. Used by a hook that was installed without `--client`. */
  matchesInput(input: HookInput, env: Environment): boolean;
  /** Returns the conversation id, or `undefined` if the event must be ignored. */
  getConversationId(input: HookInput, env: Environment): unknown;
  /** For a `failure` event: returns the class of the error, or `undefined` if the error did not end the turn. */
  getApiError?(input: HookInput): ApiError | undefined;
  /** Returns the path of the conversation's transcript. Default: the field `transcript_path`. */
  getTranscriptPath?(input: HookInput, settingsDirectory?: string): unknown;
  /** `parent` is the pid of the process that started the hook or the hook's shell. */
  getClientProcessId?(env: Environment, parent: number): string;
  /** The shell that runs the client's hooks on Windows. Default: PowerShell. */
  readonly windowsShell?: ShellKind;
  /**
   * For a client that passes its working directory only to hooks: returns the key under which to record the directory,
   * if `input` precedes a call that can name the chat.
   */
  getDirectoryRecordKey?(input: HookInput): string | undefined;
  /** Returns the hook output that adds `text` to the model's context. */
  formatContext(text: string, event: string): string;
  /** Returns the stop hook output that continues the turn with `text`. */
  formatContinuation(text: string): string;
  /** Set if the client supports the edit check. */
  readonly edits?: EditHookAdapter;
  /** The no-op output, for a client that requires output from every hook. */
  readonly emptyOutput?: string;
}

export interface EditHookAdapter {
  /** A matcher for the tools that change files. */
  readonly toolMatcher: string;
  /** Returns the hook output that denies a tool call, with `text` as the reason. */
  formatDenial(text: string): string;
  /** Whether to defer the warning, because the client drops context that a hook adds before a tool call. */
  readonly defersWarning?: boolean;
}

/** The commands and options that `setup` installs in one client. */
export interface InstallationConfig {
  /** The server's program and arguments. */
  readonly server: readonly string[];
  /** The hook's command line, and the shell that it is quoted for. */
  readonly hook: string;
  readonly shell: ShellKind;
  /** The wake budget, or `undefined` if waking is disabled. */
  readonly wakeBudget?: number;
  /** Whether hooks check each edit for conflicts with other chats' edits. */
  readonly checksEdits: boolean;
  /** Whether `file` has hooks that `setup` does not manage. */
  hasUserHooks(file: string): boolean;
  /** The names of the tools to approve, by category. */
  readonly tools: Readonly<Record<ApprovalCategory, readonly string[]>>;
}

export type ApprovalCategory = "reading" | "sending";

/** One entry that `setup` manages in a client's settings file. */
export interface ClientSetting {
  readonly file: string;
  readonly purpose: "server" | "hooks" | "plugin" | "quitting" | ApprovalCategory;
  readonly keyPath: readonly string[];
  /**
   * An array holds managed items of a list that may also have the user's items. An object holds the managed fields of a
   * managed object. A bigint is a default, written only if the key has no value.
   */
  readonly value: readonly unknown[] | Readonly<Record<string, unknown>> | bigint;
}

/** A predicate on the value at `keyPath` in a user's settings file. */
export interface SettingCondition {
  readonly file: string;
  /** A key that ends in `*` matches every key with that prefix. */
  readonly keyPath: readonly string[];
  matchesValue(value: unknown): boolean;
}

/** A user setting that disables `blockedFeature`. */
export interface BlockingSetting extends SettingCondition {
  readonly blockedFeature: "server" | "serverThere" | "tools" | "hooks" | "hooksAtTimes" | "waking";
}

/** The identity that a client sends to the server and the hooks of one conversation, which `doctor` imitates. */
export interface ClientHandshake {
  /** The client's `clientInfo.name`. */
  readonly name: string;
  readonly env?: Readonly<Record<string, string>>;
  /** The `_meta` field of the client's tool calls. */
  readonly meta?: Readonly<Record<string, unknown>>;
  /** The shell that runs the client's hooks on macOS and Linux. Default: /bin/sh. */
  readonly shell?: string;
}

/** The integration with one AI client. Servers and hooks load every adapter, so adapters avoid slow imports. */
export interface ClientAdapter {
  /** The client's name in command-line arguments. */
  readonly id: string;
  readonly title: string;
  /** Matches the `clientInfo.name` that the client sends in `initialize`. */
  readonly mcpName: RegExp;
  /** The name of the client's executable, if it has one on the PATH. */
  readonly program?: string;
  /** Whether mail can start a turn in an idle chat: always, never, or only with the mcpmessage plugin. */
  readonly wakes: boolean | "with the plugin";
  /** The executable that the server runs to wake the client, if any. */
  readonly wakeProgram?: string;
  readonly hooks?: HookAdapter;
  /** The field of the server entry that sets the tool call timeout, and its units per second. */
  readonly timeout?: { readonly field: string; readonly perSecond: number };
  /** The instruction that `setup` prints for the user when it finishes. */
  readonly nextStep: string;
  getTraits(env: Environment): ClientTraits;
  /** Returns the client's settings directory, which exists after the client's first run. */
  getSettingsDirectory(home: string, env: Environment): string;
  /**
   * Entries of the settings directory that only this client creates. Set if other programs also create the directory.
   */
  readonly markerFiles?: readonly string[];
  /** Returns the managed settings. The first element is the server entry. */
  buildSettings(installation: InstallationConfig, home: string, env: Environment): ClientSetting[];
  createHandshake(conversation: string, env: Environment): ClientHandshake;
  /** `project` is a directory whose project-level settings are also checked. */
  listBlockingSettings?(home: string, env: Environment, project: string): BlockingSetting[];
  /** Lists the settings that approve all of the server's tools with a single rule. */
  listBlanketApprovals?(home: string, env: Environment): SettingCondition[];
  /** Whether the client stores tool approvals where `setup` can neither read nor write them. */
  readonly hidesApprovals?: boolean;
  /** For a client that runs only hooks that the user has trusted: the location of its trust records. */
  readonly hookTrust?: {
    getTableLocation(home: string, env: Environment): Pick<ClientSetting, "file" | "keyPath">;
    /** Returns the suffix of a trust record's key. `indexes` is the hook's index path in the list for `event`. */
    formatKeySuffix(file: string, event: string, indexes: readonly number[]): string;
  };
}
