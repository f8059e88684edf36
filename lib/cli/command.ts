import type { ParseArgsOptionsConfig } from "node:util";
import type { Environment } from "../util/environment.ts";
import { AppError } from "../util/app_error.ts";

/** The parsed arguments and the environment of one command execution. */
export interface CommandInvocation {
  /** Options that take a value, by their long name. */
  readonly values: Readonly<Record<string, string | undefined>>;
  /** Options that may be repeated, with their values in order. */
  readonly lists: Readonly<Record<string, readonly string[] | undefined>>;
  /** Options without a value that were given, by their long name, such as `json` or `no-wake`. */
  readonly switches: ReadonlySet<string>;
  readonly positionals: readonly string[];
  readonly env: Environment;
}

/** The interface that each module in commands/ exports as `command`. */
export interface CliCommand {
  /** The text of `--help`: usage, options and an example. */
  readonly help: string;
  readonly options: ParseArgsOptionsConfig;
  /** The value that an option takes when it is passed without one, by option name. */
  readonly implicitValues?: Readonly<Record<string, string>>;
  /** Resolves to the exit code (default 0). A thrown `AppError` exits with 1. The process exits when this settles. */
  run(invocation: CommandInvocation): Promise<number | void>;
}

/** Creates an error for invalid usage, which exits with code 2. */
export function createUsageError(message: string): AppError {
  return new AppError("usage", message);
}

/** Returns the value of `option` as a non-negative integer, or undefined if the option is absent. */
export function parseIntegerOption({ values }: CommandInvocation, option: string): number | undefined {
  const value = values[option];
  if (value === undefined) return undefined;
  if (!/^\d{1,15}$/.test(value)) {
    throw createUsageError(`--${option} takes a whole number, not ${JSON.stringify(value)}.`);
  }
  return Number(value);
}

/** Like `parseIntegerOption`, but throws unless the value is between 1 and `maximum`. */
export function parsePositiveIntegerOption(
  invocation: CommandInvocation,
  option: string,
  maximum: number = Infinity,
): number | undefined {
  const value = parseIntegerOption(invocation, option);
  if (value === undefined || (value >= 1 && value <= maximum)) return value;
  throw createUsageError(`--${option} is at least 1${maximum < Infinity ? ` and at most ${maximum}` : ""}.`);
}

/** Parses a message id written as `12` or `#12`. */
export function parseMessageIdArgument(input: string | undefined): number {
  const digits = input?.match(/^#?(\d{1,15})$/)?.[1];
  if (digits === undefined) throw createUsageError("Expected a message id, such as 12.");
  return Number(digits);
}

/** Parses a comma-separated list of message ids. */
export function parseMessageIdList(input: string): number[] {
  return input.split(",").map((id) => parseMessageIdArgument(id.trim()));
}

/** Throws a usage error if there are more than `maximum` positional arguments. */
export function assertMaxArguments({ positionals }: CommandInvocation, maximum: number): void {
  if (positionals.length > maximum) {
    throw createUsageError(`Unexpected argument ${JSON.stringify(positionals[maximum])}.`);
  }
}

/** Throws a usage error if any of `options` was passed. `condition` completes "--x has no effect". */
export function rejectOptions(
  { values, switches }: CommandInvocation,
  options: readonly string[],
  condition: string,
): void {
  const passedOption = options.find((option) => values[option] !== undefined || switches.has(option));
  if (passedOption) throw createUsageError(`--${passedOption} has no effect ${condition}.`);
}

/** Returns the single FILE argument, or undefined for stdin. */
export function getInputFileArgument(invocation: CommandInvocation): string | undefined {
  assertMaxArguments(invocation, 1);
  const { positionals } = invocation;
  if (positionals.length === 0 && Deno.stdin.isTerminal()) throw createUsageError("Name a file, or pipe the data in.");
  return positionals[0] === "-" ? undefined : positionals[0];
}
