import type Anthropic from "@anthropic-ai/sdk";
import { unpackJson } from "../data/pack/unpack.ts";
import type { ModelExchange } from "./tool_loop.ts";

/** Matches a fenced data block in a tool result. The fence is longer than any run of backticks inside it. */
const FENCED_BLOCK_PATTERN = /(?<=^|\n)(`{3,})([^`\n]*)\n([^]*?)\n\1(?=\n|$)/g;
const CHARS_PER_TOKEN = 4;
/** A short timeout without retries, because the answer has already been printed when tokens are counted. */
const COUNT_OPTIONS = { maxRetries: 0, timeout: 10_000 };

export interface TokenSavings {
  readonly tokens: number;
  /** True if the token counting API failed and `tokens` was estimated from character counts. */
  readonly estimated: boolean;
}

/**
 * Returns how many more input tokens `exchanges` would have used with compact JSON instead of packed data. Each request
 * resends all earlier results, so a result counts once per request, as it does in `input_tokens`.
 */
export async function measureTokenSavings(
  claude: Anthropic,
  model: string,
  exchanges: readonly ModelExchange[],
): Promise<TokenSavings> {
  const pairs = exchanges.map(({ results }, index) => ({
    packed: results.join("\n"),
    plain: results.map(unpackFencedBlocks).join("\n"),
    requests: exchanges.length - index,
  })).filter(({ packed, plain }) => packed !== plain);

  async function sumSavedTokens(countTokens: (text: string) => number | Promise<number>): Promise<number> {
    let saved = 0;
    for (const { packed, plain, requests } of pairs) {
      saved += (await countTokens(plain) - await countTokens(packed)) * requests;
    }
    return saved;
  }

  async function countByApi(content: string): Promise<number> {
    const messages = [{ role: "user" as const, content }];
    return (await claude.messages.countTokens({ model, messages }, COUNT_OPTIONS)).input_tokens;
  }

  try {
    return { tokens: await sumSavedTokens(countByApi), estimated: false };
  } catch {
    return { tokens: await sumSavedTokens((text) => Math.round(text.length / CHARS_PER_TOKEN)), estimated: true };
  }
}

function unpackFencedBlocks(result: string): string {
  return result.replace(FENCED_BLOCK_PATTERN, (block, fence: string, label: string, data: string) => {
    try {
      return `${fence}${label}\n${unpackJson(data)}\n${fence}`;
    } catch {
      return block; // The block is an outline or plain text, which is not packed.
    }
  });
}
