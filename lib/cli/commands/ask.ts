import { fileURLToPath } from "node:url";
import { findApiKey } from "../../ask/api_key.ts";
import { createAnthropicClient } from "../../ask/anthropic_client.ts";
import { runToolLoop, type ToolLoopOptions } from "../../ask/tool_loop.ts";
import { measureTokenSavings } from "../../ask/token_savings.ts";
import { connectStdioServer, type ServerLaunchOptions } from "../../mcp/client.ts";
import { type CliCommand, type CommandInvocation, createUsageError, parseIntegerOption } from "../command.ts";
import { getSelfCommand } from "../self_command.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

const DEFAULT_MODEL = "claude-haiku-5-5";
const DEFAULT_MAX_TOKENS = 4096;
const DEFAULT_MAX_EXCHANGES = 20;

export const command: CliCommand = {
  help: `Usage: mcpmessage ask "QUESTION" [options]

Queries a directory of JSON documents through the Claude API, then prints the answer and the tokens that it took.
It starts no agent and sends no mail. To give an agent a task, use "mcpmessage send AGENT TEXT --request".
Needs ANTHROPIC_API_KEY, in the environment or in .env. What Claude reads is sent to the API.

  --documents DIR    The directory (default: the three example documents)
  --no-compression   Give Claude compact JSON instead of packed data
  --model NAME       Default: ${DEFAULT_MODEL}
  --max-tokens N     Output tokens of one response (default: ${DEFAULT_MAX_TOKENS})
  --max-turns N      Requests to the model (default: ${DEFAULT_MAX_EXCHANGES})
  --json             Print the answer and the counts as one JSON object

Example: mcpmessage ask "Which category did we spend most on?" --documents examples/documents`,
  options: {
    documents: { type: "string" },
    "no-compression": { type: "boolean" },
    model: { type: "string" },
    "max-tokens": { type: "string" },
    "max-turns": { type: "string" },
    json: { type: "boolean" },
  },

  async run(invocation) {
    const { env, switches } = invocation;
    const question = readQuestion(invocation);
    const claude = createAnthropicClient(await findApiKey(env.ANTHROPIC_API_KEY), env.ANTHROPIC_BASE_URL);
    const server = await connectStdioServer(createServerLaunch(invocation));
    const { answer, exchanges, failure } = await runToolLoop(claude, server, question).finally(server.close);
    if (failure && exchanges.length === 0) throw failure;

    const json = switches.has("json");
    if (answer && !json) printLine(`${escapeControlCharacters(answer)}\n`);
    const { tokens, estimated } = await measureTokenSavings(
      claude,
      question.model,
      switches.has("no-compression") ? [] : exchanges,
    );
    const counts = {
      input_tokens: exchanges.reduce((sum, { usage }) => sum + usage.input_tokens, 0),
      output_tokens: exchanges.reduce((sum, { usage }) => sum + usage.output_tokens, 0),
      tokens_saved_by_compression: tokens,
    };
    if (json) {
      const error = failure && { code: failure.code, message: failure.message };
      printLine(escapeControlCharacters(JSON.stringify({ answer, ...counts, estimated, error })));
      return failure ? 1 : 0;
    }
    const lines = Object.entries(counts).map(([name, count]) => `${name}: ${count}`);
    printLine(lines.join("\n") + (estimated ? " (estimate)" : ""));
    if (failure) throw failure;
  },
};

function readQuestion(invocation: CommandInvocation): ToolLoopOptions {
  const text = invocation.positionals.join(" ").trim();
  if (!text) throw createUsageError("Give a question to ask.");
  const maxTokens = parseIntegerOption(invocation, "max-tokens") ?? DEFAULT_MAX_TOKENS;
  const maxExchanges = parseIntegerOption(invocation, "max-turns") ?? DEFAULT_MAX_EXCHANGES;
  if (maxTokens === 0 || maxExchanges === 0) throw createUsageError("--max-tokens and --max-turns must be at least 1.");
  return { text, model: invocation.values.model ?? DEFAULT_MODEL, maxTokens, maxExchanges };
}

/** Returns the documents server's launch options, without the API credentials and mailbox variables. */
function createServerLaunch({ values, switches, env }: CommandInvocation): ServerLaunchOptions {
  const command = [
    ...getSelfCommand(),
    "--toolsets",
    "documents",
    `--documents=${values.documents ?? getExampleDirectory()}`,
  ];
  if (switches.has("no-compression")) command.push("--no-compression");
  const inheritedEntries = Object.entries(env).filter((entry): entry is [string, string] =>
    entry[1] !== undefined && !/^(ANTHROPIC|MCPMESSAGE)_/i.test(entry[0])
  );
  return { command, env: Object.fromEntries(inheritedEntries) };
}

function getExampleDirectory(): string {
  console.error("Asking about the example documents. Give --documents DIR for your own.");
  return fileURLToPath(new URL("examples/documents", Deno.mainModule));
}
