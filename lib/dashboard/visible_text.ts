/** Makes visible the characters that could hide or reorder untrusted text. */

const CONTROL_PICTURES_OFFSET = 0x2400;

function formatControlCharacter(character: string): string {
  const code = character.charCodeAt(0);
  return code < 0x20
    ? String.fromCharCode(CONTROL_PICTURES_OFFSET + code)
    : `⟨U+${code.toString(16).toUpperCase().padStart(4, "0")}⟩`;
}

/** For names and code: replaces each bidirectional or other control character, except tab and LF, with a symbol. */
export function revealControlCharacters(text: string): string {
  return text.replace(/[\p{Bidi_Control}\u2028\u2029]|[^\P{Cc}\t\n]/gu, formatControlCharacter);
}

/** For prose, which needs the other directional marks: replaces only the overrides, which reverse letters. */
export function revealBidiOverrides(text: string): string {
  return text.replace(/[\u202d\u202e]/g, formatControlCharacter);
}
