import { parseArgs, type ParseArgsOptionsConfig } from "node:util";
import type { Environment } from "../util/environment.ts";
import { logInternalError, toAppError } from "../util/app_error.ts";
import { VERSION } from "../version.ts";
import { type CliCommand, type CommandInvocation, createUsageError } from "./command.ts";
import { COMMAND_GROUPS, COMMAND_SUMMARIES, loadCommand } from "./command_registry.ts";
import { EXIT_CODES } from "./exit_codes.ts";
import { escapeControlCharacters, printLine } from "./output/terminal.ts";

/** Options that may precede the command name. They are declared so that their values are not parsed as that name. */
const GLOBAL_OPTIONS = { db: { type: "string" }, remote: { type: "string" } } as const;

/** Runs a command line and returns its exit code. */
export async function runCli(input: string[], env: Environment): Promise<number> {
  const args = input[0] === "help" ? [...input.slice(1), "--help"] : input;
  const commandMatch = findCommand(args);
  const name = commandMatch?.name ?? "serve";
  try {
    if (!Object.hasOwn(COMMAND_SUMMARIES, name)) throw createUsageError(`There is no command ${JSON.stringify(name)}.`);
    const command = await loadCommand(name);
    const invocation = parseInvocation(command, commandMatch?.rest ?? args, env);
    if (invocation.switches.has("version")) printLine(`mcpmessage ${VERSION}`);
    else if (invocation.switches.has("help")) {
      printLine(commandMatch ? command.help : formatGeneralHelp());
    } else return await command.run(invocation) ?? 0;
    return 0;
  } catch (error) {
    if (error instanceof Deno.errors.BrokenPipe) return 0;
    const { code, message } = toAppError(error);
    const help = commandMatch && Object.hasOwn(COMMAND_SUMMARIES, name)
      ? `mcpmessage ${name} --help`
      : `mcpmessage ${commandMatch ? "" : "serve "}--help`;
    if (args.includes("--json")) printLine(escapeControlCharacters(JSON.stringify({ error: { code, message } })));
    console.error("%s", escapeControlCharacters(`mcpmessage: ${message}${code === "usage" ? ` See "${help}".` : ""}`));
    if (code === "internal") logInternalError(error);
    // A hook must exit with 0, because clients interpret exit code 2 as "block this prompt".
    return name === "hook" ? 0 : code === "usage" ? EXIT_CODES.usage : EXIT_CODES.error;
  }
}

function findCommand(args: string[]): { name: string; rest: string[] } | undefined {
  const { tokens } = parseArgs({ args, options: GLOBAL_OPTIONS, strict: false, tokens: true });
  const first = tokens.find((token) => token.kind !== "option" || !Object.hasOwn(GLOBAL_OPTIONS, token.name));
  return first?.kind === "positional" ? { name: first.value, rest: args.toSpliced(first.index, 1) } : undefined;
}

function parseInvocation(command: CliCommand, args: string[], env: Environment): CommandInvocation {
  const options: ParseArgsOptionsConfig = {
    ...command.options,
    help: { type: "boolean", short: "h" },
    version: { type: "boolean", short: "V" },
  };
  try {
    const joined = joinOptionValues(args, options, command.implicitValues);
    const parsed = parseArgs({ args: joined, options, allowPositionals: true, tokens: true });
    const valueOptionNames = parsed.tokens.flatMap((token) =>
      token.kind === "option" && token.value !== undefined ? [token.name] : []
    );
    const repeatedOption = valueOptionNames.find((option, i) =>
      valueOptionNames.indexOf(option) < i && !options[option].multiple
    );
    if (repeatedOption) throw new Error(`--${repeatedOption} was given twice, and takes one value`);
    const input: [string, unknown][] = Object.entries(parsed.values);
    return {
      values: Object.fromEntries(input.filter((entry): entry is [string, string] => typeof entry[1] === "string")),
      lists: Object.fromEntries(input.filter((entry): entry is [string, string[]] => Array.isArray(entry[1]))),
      switches: new Set(input.filter(([, value]) => value === true).map(([option]) => option)),
      positionals: parsed.positionals,
      env,
    };
  } catch (error) {
    throw createUsageError(`${toAppError(error).message.split(/\.\s/)[0]}.`);
  }
}

/** Rewrites options as `--name=value`, because `parseArgs` rejects both `--lines -50` and `--diff` without a value. */
function joinOptionValues(
  args: string[],
  options: ParseArgsOptionsConfig,
  implicitValues: CliCommand["implicitValues"] = {},
): string[] {
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true });
  for (const token of tokens) {
    if (token.kind !== "option" || token.inlineValue || options[token.name]?.type !== "string") continue;
    const { name, value, index } = token;
    if (value !== undefined && !/^-./.test(value)) continue;
    const isNegative = /^-\d/.test(value ?? "");
    const effectiveValue = isNegative ? value : implicitValues[name];
    if (effectiveValue === undefined) {
      throw new Error(`--${name} needs a value${value ? `; one that starts with a dash goes as --${name}=VALUE` : ""}`);
    }
    return joinOptionValues(
      args.toSpliced(index, isNegative ? 2 : 1, `--${name}=${effectiveValue}`),
      options,
      implicitValues,
    );
  }
  return args;
}

function formatGeneralHelp(): string {
  const groups = Object.entries(COMMAND_GROUPS).map(([title, summaries]) =>
    [`${title}:`, ...Object.entries(summaries).map(([name, summary]) => `  ${name.padEnd(8)} ${summary}`)].join("\n")
  );
  return [
    `mcpmessage ${VERSION}: mail between AI chats`,
    "Usage: mcpmessage COMMAND [options]",
    ...groups,
    'Each command has --help. Without a command, mcpmessage serves MCP: "mcpmessage serve --help" lists those options.',
  ].join("\n\n");
}
