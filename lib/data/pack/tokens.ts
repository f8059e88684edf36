const OTHER = 0, LETTER = 1, DIGIT = 2, SPACE = 3;
/** Characters per token, by character class. The value for punctuation is high, which biases towards plain JSON. */
const CHARS_PER_TOKEN = [6, 8, 3, 8];

/** Estimates the token count of `text`, accurately enough to compare two encodings of the same data. */
export function estimateTokens(text: string): number {
  let tokens = 0;
  let kind = -1;
  let runLength = 0;
  for (let offset = 0; offset < text.length; offset++) {
    const code = text.charCodeAt(offset);
    const next = classifyCharacter(code);
    // A space shares a token with the word or punctuation that follows it.
    if (next !== kind ? kind !== SPACE || next === DIGIT : runLength % CHARS_PER_TOKEN[kind] === 0) tokens++;
    runLength = next === kind ? runLength + 1 : 1;
    kind = next;
  }
  return tokens;
}

function classifyCharacter(code: number): number {
  if (code >= 48 && code <= 57) return DIGIT;
  if (code === 32) return SPACE;
  return code > 127 || code === 95 || ((code | 32) >= 97 && (code | 32) <= 122) ? LETTER : OTHER;
}
