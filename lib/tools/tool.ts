import type * as z from "zod";
import type { AttachmentContext } from "../data/files/attach.ts";
import { type AppError, logInternalError, toAppError } from "../util/app_error.ts";
import { assertArgumentsAbsent, checkArguments, coerceArguments, findIgnoredArguments } from "./arguments.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import type { LongPollOptions } from "../operations/long_poll.ts";
import { quoteString } from "../util/format.ts";
import type { ConversationReader } from "./conversation_attachment.ts";
import { stringifyResult } from "./result_json.ts";

/** A connection's output format for tool results. */
export interface OutputStyle {
  readonly output: "text" | "json";
  /** Whether data in a text result is packed. */
  readonly packed: boolean;
}

export interface ToolContext extends OutputStyle {
  readonly mailboxClient: MailboxClient;
  readonly call: LongPollOptions;
  /** The directories from which files may be attached. Absent if the caller does not share this file system. */
  readonly files?: AttachmentContext;
  /** Absent if the caller does not share this file system. */
  readonly readConversation?: (exchangeCount: number, subagentId: string | undefined) => ReturnType<ConversationReader>;
  /** Throws if the caller may not attach the file at `path`. */
  readonly assertMayAttach?: (path: string, workspace: AttachmentContext) => Promise<void>;
}

export interface ToolImage {
  readonly mimeType: string;
  /** The base64-encoded image. */
  readonly data: string;
}

/** The definition of an MCP tool: its input schema, handler and result formatters. */
export interface Tool<Input extends z.ZodObject = z.ZodObject, Result = unknown> {
  readonly name: string;
  /** A tool without a description is callable, but is omitted from the tool list. */
  readonly description?: string | ((maxWait: number) => string);
  readonly input: Input;
  /** Error messages by name, for arguments outside `input` that must fail the call instead of being ignored. */
  readonly rejectedArguments?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, boolean>>;
  /** The `_meta` field of the tool's entry in the tool list. */
  readonly meta?: Readonly<Record<string, unknown>>;
  run(context: ToolContext, args: z.output<Input>): Promise<Result>;
  /** Returns the arguments that have no effect in combination with `args`. The result lists those that the call set. */
  listIgnoredArguments?(args: z.output<Input>): readonly string[];
  /** Formats `result` as text. If absent, the result is JSON in every output style. */
  formatText?(result: Result, style: OutputStyle): string | Promise<string>;
  /** Converts `result` for JSON output. Default: `result` unchanged. */
  formatJson?(result: Result): object;
  /** Returns the image that follows the result's text. */
  getImage?(result: Result): ToolImage | undefined;
  /** Formats an error. Default: its message in text output, and `{ error: { code, message } }` in JSON output. */
  formatError?(appError: AppError): string;
}

export const READ_ONLY_ANNOTATIONS = { readOnlyHint: true } as const;
/** MCP treats a tool that is not read-only as destructive unless `destructiveHint` is false. */
export const NON_DESTRUCTIVE_ANNOTATIONS = { destructiveHint: false } as const;

export function defineTool<Input extends z.ZodObject, Result>(definition: Tool<Input, Result>): Tool {
  return definition;
}

/** Coerces and validates `input`, then runs `tool`. Never throws: an error is returned with `isError`. */
export async function callTool(
  tool: Tool,
  context: ToolContext,
  input: Readonly<Record<string, unknown>>,
): Promise<{ text: string; image?: ToolImage; isError?: boolean }> {
  try {
    assertArgumentsAbsent(tool.rejectedArguments ?? {}, input);
    const args = checkArguments(tool.input, coerceArguments(tool.input, input));
    const result = await tool.run(context, args);
    const ignored = findIgnoredArguments(tool.input, input, tool.listIgnoredArguments?.(args) ?? []);
    const image = tool.getImage?.(result);
    if (context.output === "text" && tool.formatText) {
      const note = ignored && `\nIgnored arguments, which had no effect: ${ignored.map(quoteString).join(", ")}.`;
      return { text: await tool.formatText(result, context) + (note ?? ""), image };
    }
    return { text: stringifyResult({ ...tool.formatJson?.(result) ?? Object(result), ignored }), image };
  } catch (error) {
    const appError = toAppError(error);
    const { code, message } = appError;
    if (code === "internal") logInternalError(error);
    const text = tool.formatError?.(appError) ??
      (context.output === "text" ? message : stringifyResult({ error: { code, message } }));
    return { text, isError: true };
  }
}
