/** Translates between a client's hook protocol and the mailbox's. */
import { type Environment, getHomeDirectory } from "../../util/environment.ts";
import { findBranch } from "../../util/git_repository.ts";
import { runWithTimeout } from "../../util/async.ts";
import type { HookResult } from "../../mail/commands/hooks/handle_tool_hook.ts";
import type { HookEvent } from "../../mail/model/hook_event.ts";
import type { InboxSummary } from "../../mail/views/inbox_summary.ts";
import { AppError, toAppError } from "../../util/app_error.ts";
import { claudeCodeAdapter } from "../adapters/claude_code/client_adapter.ts";
import type { HookAdapter, HookInput } from "../client_adapter.ts";
import { CLIENT_ADAPTERS } from "../client_adapters.ts";
import { NAMING_TOOLS } from "./common_protocol.ts";
import { listEditedFiles } from "./edited_files.ts";
import {
  formatEditConflictWarning,
  formatPendingMailContext,
  formatSessionStartContext,
  formatWakePrompt,
  isWakePrompt,
} from "./wake_prompts.ts";

/** The timeout of a hook's mailbox call. It is short because a hook blocks the client. */
const MAILBOX_TIMEOUT_MS = 3_000;

/** The values of `source` (start event) or `reason` (end event) with which the same chat continues. */
const CONTINUATION_REASONS: readonly unknown[] = ["clear", "compact"];

/** Matches the start of a `register_chat` result, and captures the name and the project. */
const REGISTRATION_RESULT_PATTERN = /^You are ([^\s;]+)(?:; \d+ unread)?\.(?: Your project is (\S+)\.)?(?=\s|$)/;
/** The same for the first line of a `send` or `inbox` result that assigned a name. */
const NAMING_RESULT_PATTERN = /^Your name is now (\S+)\.(?: Your project is (\S+)\.)?(?=\s|$)/;

export interface HookCall {
  readonly report: HookEvent;
  /** Returns the hook's stdout, or `undefined` for no output. */
  formatOutput(hookResult: HookResult | undefined): string | undefined;
}

export function applyHookTimeout<T>(work: Promise<T>): Promise<T> {
  const createTimeoutError = () =>
    new AppError("timeout", `No event or no answer from the mailbox in ${MAILBOX_TIMEOUT_MS / 1000} s.`);
  return runWithTimeout(work, MAILBOX_TIMEOUT_MS, createTimeoutError);
}

/** Formats `error` as a line for the hook's stderr. */
export function formatHookError(error: unknown): string {
  return `mcpmessage hook: ${toAppError(error).message} Run "mcpmessage doctor".`;
}

/** Tests Claude Code last, because other clients may inherit the environment variables that identify it. */
export function detectHookAdapter(input: HookInput, env: Environment): HookAdapter | undefined {
  return CLIENT_ADAPTERS.toSorted((a, b) => Number(a === claudeCodeAdapter) - Number(b === claudeCodeAdapter))
    .find(({ hooks }) => hooks?.matchesInput(input, env))?.hooks;
}

/** Returns `undefined` for an event that needs no mailbox call. */
export function parseHookCall(
  hookAdapter: HookAdapter,
  input: HookInput,
  env: Environment,
  wakeBudget: number | undefined,
  parent: number = Deno.ppid,
): HookCall | undefined {
  const eventName = hookAdapter.getEventName?.(input) ?? String(input.hook_event_name);
  const conversation = hookAdapter.getConversationId(input, env);
  if (!Object.hasOwn(hookAdapter.events, eventName) || typeof conversation !== "string" || !conversation) {
    return undefined;
  }
  const { events: { [eventName]: event }, queuesWakes, edits } = hookAdapter;
  const name = event === "registered" ? parseRegisteredName(input) : undefined;
  if (event === "registered" && !name) return undefined;
  const files = event === "edit" && isEditToolCall(hookAdapter, input) ? listEditedFiles(input, env) : undefined;
  if (event === "edit" && !files?.length) return undefined;
  const error = event === "failure" ? hookAdapter.getApiError?.(input) : undefined;
  if (event === "failure" && !error) return undefined;
  // The hooks around a tool call are frequent, so they do not read the branch.
  const directory = event === "edit" || event === "tool" ? undefined : getHookWorkingDirectory(input);
  const human = event === "prompt" && !isWakePrompt(String(input.prompt));
  const continues = CONTINUATION_REASONS.includes(input.source ?? input.reason);

  function formatEventContext(inboxSummary: InboxSummary | undefined): string | undefined {
    if (event === "start") return inboxSummary && formatSessionStartContext(inboxSummary);
    if (event === "tool") return inboxSummary && formatWakePrompt(inboxSummary);
    return human && inboxSummary ? formatPendingMailContext(inboxSummary) : undefined;
  }

  return {
    report: {
      event,
      conversation,
      clientProcess: hookAdapter.getClientProcessId?.(env, parent),
      continues,
      human,
      name,
      files,
      warnsLater: edits?.defersWarning,
      queuesWakes,
      error,
      branch: directory === undefined ? undefined : findBranch(directory, getHomeDirectory(env)) ?? null,
      omitsTurnStart: !Object.values(hookAdapter.events).some((type) => type === "prompt" || type === "tool"),
      wakeBudget,
    },
    formatOutput(hookResult) {
      const [inboxSummary, editConflict] = [hookResult?.name === undefined ? undefined : hookResult, hookResult?.clash];
      if (editConflict === "same directory") return edits?.formatDenial(formatEditConflictWarning(editConflict));
      if (event === "stop") return inboxSummary && hookAdapter.formatContinuation(formatWakePrompt(inboxSummary));
      const text = [editConflict && formatEditConflictWarning(editConflict), formatEventContext(inboxSummary)].filter(
        Boolean,
      ).join("\n");
      return text ? hookAdapter.formatContext(text, eventName) : undefined;
    },
  };
}

/** A hook that is configured without a matcher also receives calls of read-only tools. */
function isEditToolCall({ edits }: HookAdapter, { tool_name }: HookInput): boolean {
  return tool_name === undefined || new RegExp(`^(${edits?.toolMatcher})$`).test(String(tool_name));
}

/** Parses the name from the tool result, not the arguments, so that a failed registration yields no name. */
function parseRegisteredName({ tool_name, tool_response, tool_output }: HookInput): string | undefined {
  const tool = NAMING_TOOLS.find((name) => String(tool_name).endsWith(name));
  if (!tool) return undefined;
  const pattern = tool === "mcpmessage_register_chat" ? REGISTRATION_RESULT_PATTERN : NAMING_RESULT_PATTERN;
  const [, name, project] =
    extractStrings(tool_response ?? tool_output).map((text) => pattern.exec(text)).find(Boolean) ??
      [];
  return project ? `${project}/${name}` : name;
}

/**
 * Returns every string nested in `value`. Clients wrap a tool's text differently, and Cursor serializes the wrapper as
 * JSON.
 */
function extractStrings(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(extractStrings);
  if (typeof value !== "string") return [];
  return /^[[{]/.test(value) ? extractStrings(JSON.parse(value)) : [value];
}

/** Returns the client's working directory from the hook input. */
export function getHookWorkingDirectory({ cwd, workspace_roots, workspacePaths }: HookInput): string | undefined {
  const [directory] = [workspace_roots ?? workspacePaths ?? cwd].flat();
  return typeof directory === "string" ? directory : undefined;
}
